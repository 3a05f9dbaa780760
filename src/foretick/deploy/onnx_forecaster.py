"""A forecaster as an ONNX file, checked against torch."""

import json
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from foretick.deploy.onnx_graph import ExportError, Feed, load, trace
from foretick.forecasting.forecaster import Forecaster
from foretick.forecasting.predictor import Predictor
from foretick.market.timeframes import HOUR

CHECKED_WINDOWS = 32
# In standard deviations of a column. One window may miss it, where rounding tips a threshold.
_TOLERANCE = 1e-3


class _OneWindow(nn.Module):
    """`names` are those of the predictor's arguments that the graph takes, in order."""

    def __init__(self, predictor: Predictor, names: list[str]) -> None:
        super().__init__()
        self.predictor, self.names = predictor, names

    def forward(self, *arguments: Tensor) -> tuple[Tensor]:
        batch = {name: each[None] for name, each in zip(self.names, arguments, strict=True)}
        return (torch.stack(self.predictor(**batch), dim=3)[0],)


@torch.no_grad()
def forecaster_graph(forecaster: Forecaster) -> onnx.ModelProto:
    """Raises `ExportError` unless ONNX Runtime forecasts as torch does."""
    description, predictor = forecaster.description, deepcopy(forecaster.predictor).cpu()
    feeds = list(_random_feeds(predictor, takes_units=not description.columns))
    module = _OneWindow(predictor, list(feeds[0])).eval()
    model = trace(module, feeds[0], ["forecast"])
    onnx.helper.set_model_props(model, {"columns": json.dumps(description.columns)})

    forecast, misses = load(model.SerializeToString()), 0
    for feed in feeds:
        (expected,) = module(*map(torch.tensor, feed.values()))
        scale = feed.get("units", predictor.units.numpy())[1, : predictor.shape.channels, None]
        misses += not (np.abs(forecast(feed)[0] - expected.numpy()) <= _TOLERANCE * scale).all()
    if misses > 1:
        raise ExportError(
            f"ONNX Runtime and PyTorch disagree on {misses} of {len(feeds)} forecasts, "
            "so nothing was exported. Upgrade onnxruntime, or fit another --model."
        )
    return model


def _random_feeds(predictor: Predictor, takes_units: bool) -> Iterator[Feed]:
    """Noisy random walks in the fitted units: a forecaster keeps none of its rows."""
    shape, random = predictor.shape, np.random.default_rng(0)
    steps, units = shape.lookback + shape.horizon, predictor.units.numpy()
    for _ in range(CHECKED_WINDOWS):
        if takes_units:
            units = np.stack([*random.uniform(1, 100, units[:2].shape), units[2]])
        walk, noise = random.normal(size=(2, steps, units.shape[1]))
        rows = units[0] + units[1] * (walk.cumsum(0) / steps**0.5 + noise / 2)
        hours = random.integers(400_000, 500_000) + np.arange(steps, dtype=np.int64)
        feed = {"window": rows[: shape.lookback, : shape.channels], "times": hours * HOUR}
        if shape.covariates:
            feed["covariates"] = rows[:, shape.channels :]
        yield feed | {"units": units} if takes_units else feed
