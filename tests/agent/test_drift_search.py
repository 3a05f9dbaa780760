import pytest
import torch

from foretick.agent.basis import Basis
from foretick.agent.drift_search import Block, search_drift
from foretick.agent.summaries import LAGS

ROWS = 8000
DRIFTS = {
    "one input": lambda inputs, lags, hour: inputs[:, 1],
    "a product": lambda inputs, lags, hour: inputs[:, 0].sign() * inputs[:, 4],
    "a stretch of lags": lambda inputs, lags, hour: lags[:, -40:-36].sum(1) / 2,
    "a cycle": lambda inputs, lags, hour: lags @ torch.cos((LAGS - torch.arange(LAGS)) * 0.27) / 11,
    "hours": lambda inputs, lags, hour: 2.0 * ((hour >= 8) & (hour < 14)),
}


def found_and_true(drift_of, strength):
    random = torch.Generator().manual_seed(0)
    inputs, lags = (torch.randn(ROWS, width, generator=random) for width in (5, LAGS))
    week_hour = (torch.arange(ROWS) % 120).float()
    basis = Basis(moves=3, states=2)
    basis.fit(inputs)
    true = strength * drift_of(inputs, lags, week_hour % 24)
    target = true + torch.randn(ROWS, generator=random)
    block = Block(basis(inputs, week_hour), lags, torch.ones(ROWS), target)
    return block.forecast(search_drift([block], basis)), true


@pytest.mark.parametrize("name", DRIFTS)
def test_a_faint_drift_is_recovered_at_about_its_size(name):
    found, true = found_and_true(DRIFTS[name], 0.15)
    assert (found - true).square().mean() < 0.2 * true.square().mean()


def test_noise_is_shrunk_to_almost_nothing():
    found, _ = found_and_true(DRIFTS["one input"], 0)
    assert found.std() < 0.015
