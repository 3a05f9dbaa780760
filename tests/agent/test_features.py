import numpy as np
import pandas as pd
import pytest
import torch

from foretick.agent.features import WARM_UP, bar_features, bar_tensor, indicators
from foretick.agent.summaries import MOVE_NAMES, STATE_NAMES, SUMMARY_BARS, summarise
from tests.helpers import quick_bars


@pytest.fixture(scope="module")
def bars():
    return quick_bars(700)


def terminal_indicators(bars):
    """MetaTrader's recursions, run from the first bar."""
    close, change = bars["close"], bars["close"].diff()

    def wilder(values):
        values = values.copy()
        values.iloc[14] = values.iloc[1:15].mean()
        return values.iloc[14:].ewm(alpha=1 / 14, adjust=False).mean()

    typical = bars[["high", "low", "close"]].mean(axis=1)
    deviation = typical.rolling(14).apply(lambda run: np.abs(run - run.mean()).mean(), raw=True)
    true_range = np.maximum(bars["high"], close.shift()) - np.minimum(bars["low"], close.shift())
    macd = close.ewm(span=12, adjust=False).mean() - close.ewm(span=26, adjust=False).mean()
    columns = {
        "rsi": 100 - 100 / (1 + wilder(change.clip(lower=0)) / wilder(-change.clip(upper=0))),
        "cci": (typical - typical.rolling(14).mean()) / (0.015 * deviation),
        "atr": true_range.rolling(14).mean(),
        "macd": macd,
        "signal": macd.rolling(9).mean(),
    }
    return pd.DataFrame(columns).iloc[WARM_UP:]


def summaries_of(bars):
    raw, times = bar_tensor(bars), torch.tensor(bars.index.as_unit("s").asi8)
    return summarise(times, raw, bar_features(raw), 3600)


@pytest.mark.parametrize("name", ["rsi", "cci", "atr", "macd", "signal"])
def test_finite_filters_give_the_terminals_indicators(bars, name):
    expected = terminal_indicators(bars)[name]
    found = getattr(indicators(bar_tensor(bars)), name)
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.std())


def test_features_do_not_depend_on_the_scale_of_prices(bars):
    gold_like = bar_tensor(bars) * torch.tensor([2000.0, 2000, 2000, 2000, 1])
    expected = bar_features(bar_tensor(bars)).values
    torch.testing.assert_close(bar_features(gold_like).values, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("stop", [SUMMARY_BARS, 500, 700])
def test_a_row_of_summaries_needs_only_its_own_closed_bars(bars, stop):
    alone = summaries_of(bars.iloc[stop - SUMMARY_BARS : stop])
    for whole, single in zip(summaries_of(bars), alone, strict=True):
        torch.testing.assert_close(single[0], whole[stop - SUMMARY_BARS], atol=1e-4, rtol=1e-4)


def test_moves_change_sign_with_the_chart_and_states_do_not(bars):
    mirrored = bars.copy()
    mirrored[["open", "high", "low", "close"]] = 3 - bars[["open", "low", "high", "close"]].values
    plain, turned = summaries_of(bars), summaries_of(mirrored)
    assert (plain.moves.shape[1], plain.states.shape[1]) == (len(MOVE_NAMES), len(STATE_NAMES))
    torch.testing.assert_close(turned.moves, -plain.moves, atol=1e-3, rtol=0)
    torch.testing.assert_close(turned.states[:, :-1], plain.states[:, :-1], atol=1e-3, rtol=0)


def test_flat_bars_without_volume_give_finite_inputs(bars):
    flat = bars.assign(open=1.0, high=1.0, low=1.0, close=1.0, tick_volume=0.0)
    assert bar_features(bar_tensor(flat)).values.isfinite().all()
    assert all(field.isfinite().all() for field in summaries_of(flat))
