import pytest
import torch
from torch.nn import functional as F

from foretick.models.protocol import Shape
from foretick.models.registry import build_model


@pytest.mark.parametrize(
    ("layers", "horizon", "published"),
    [(1, 96, 52_416), (1, 720, 372_528), (3, 96, 58_752), (3, 336, 181_872)],
)
def test_parameter_counts_are_the_papers(layers, horizon, published):
    model = build_model("psformer", Shape(512, horizon, 7), {"layers": layers})
    assert sum(weights.numel() for weights in model.parameters()) == published


def test_the_forecast_follows_the_papers_equations():
    model = build_model("psformer", Shape(20, 3, 2), {"segments": 5})
    window, layer = torch.randn(1, 20, 2), model.layers[0]
    mean, deviation = window[0].mean(0), (window[0].var(0, correction=0) + 1e-5).sqrt()
    normal = (window[0] - mean) / deviation
    x = torch.stack([normal[offset::4, channel] for channel in (0, 1) for offset in range(4)])

    def shared(x):
        return layer.third(layer.second(F.gelu(layer.first(x))) + x)

    def attend(x):
        return (shared(x) @ shared(x).T / 5**0.5).softmax(1) @ shared(x)

    x = shared(attend(attend(x).relu()) + x)
    series = torch.stack([x[:4].T.flatten(), x[4:].T.flatten()])
    wanted = model.head(series).T * deviation + mean
    torch.testing.assert_close(model(window, None).forecast[0], wanted)
