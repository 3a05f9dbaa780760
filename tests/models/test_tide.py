import torch
from torch.nn import functional as F

from foretick.models.protocol import Shape
from foretick.models.registry import build_model
from foretick.models.tide import JoinedLinear


def test_a_joined_map_equals_one_map_of_the_concatenated_inputs():
    joined = JoinedLinear([3, 2], 4)
    own, shared = torch.randn(5, 7, 3), torch.randn(5, 1, 2)
    weight = torch.cat([each.weight for each in joined.maps], dim=1)
    wanted = F.linear(torch.cat([own, shared.expand(5, 7, 2)], dim=2), weight)
    torch.testing.assert_close(joined(own, shared), wanted)


def test_a_future_covariate_is_learned_which_the_linear_skip_alone_could_not_do():
    model = build_model("tide", Shape(16, 4, 1, covariates=1), {"dropout": 0.0})
    optimiser = torch.optim.Adam(model.parameters(), 1e-2, fused=True)
    times = torch.zeros(32, 20, dtype=torch.int64)
    for _ in range(120):
        covariates = torch.randn(32, 20, 1)
        forecast = model(torch.randn(32, 16, 1), times, covariates).forecast
        loss = F.mse_loss(forecast, covariates[:, 16:])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert loss < 0.25
