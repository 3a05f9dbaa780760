"""The articles' nine features, with MetaTrader's formulas, from closed bars."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from foretick.agent.filters import ages, filtered, moving_mean, windows

BAR_COLUMNS = ["open", "high", "low", "close", "tick_volume"]
FEATURE_NAMES = ("body", "high", "low", "volume", "RSI", "CCI", "ATR", "MACD", "MACD signal")
# RSI and the EMAs are cut off here, where the weight left is under a billionth.
WARM_UP = 300
PERIOD = 14
# Volume and ATR are compared with their means over this many bars.
USUAL_BARS = 100
# A feature further out than this is a gap or a bad tick, and would swamp a network.
FEATURE_LIMIT = 10.0


class Indicators(NamedTuple):
    """As the terminal shows them. Row i belongs to bar i + WARM_UP."""

    rsi: Tensor
    cci: Tensor
    atr: Tensor
    macd: Tensor
    signal: Tensor


class Features(NamedTuple):
    """Free of the price's scale. Row i belongs to bar i + WARM_UP."""

    values: Float[Tensor, "rows 9"]
    atr: Float[Tensor, " rows"]


def _kernels() -> tuple[Tensor, Tensor]:
    """Weights on the last WARM_UP changes of the close: Wilder's mean; MACD and its signal."""
    age = ages(WARM_UP)
    wilder = (1 - 1 / PERIOD) ** age / PERIOD

    def macd(bars_ago: int) -> Tensor:
        # The close less its EMA is the sum of past changes, each decayed once per bar.
        decays = age - bars_ago + 1
        return ((1 - 2 / 27) ** decays - (1 - 2 / 13) ** decays) * (decays > 0)

    signal = torch.stack([macd(bars_ago) for bars_ago in range(9)]).mean(0)
    return wilder.float(), torch.stack([macd(0), signal], dim=1).float()


_WILDER, _MACD = _kernels()


def bar_tensor(bars: pd.DataFrame) -> Float[Tensor, "bars 5"]:
    return torch.from_numpy(np.array(bars[BAR_COLUMNS], dtype=np.float64, order="C"))


def true_range(bars: Float[Tensor, "bars 5"]) -> Float[Tensor, " bars-1"]:
    previous = bars[:-1, 3]
    return torch.maximum(bars[1:, 1], previous) - torch.minimum(bars[1:, 2], previous)


def indicators(bars: Float[Tensor, "bars 5"]) -> Indicators:
    rows = bars.shape[0] - WARM_UP
    # Differences are taken in float64: float32 keeps too few digits of a price.
    changes = (bars[1:, 3] - bars[:-1, 3]).float()
    gain = filtered(changes.relu(), _WILDER)
    loss = filtered((-changes).relu(), _WILDER)
    rsi = 50 + 50 * (gain - loss) / (gain + loss).clamp_min(1e-30)
    macd, signal = filtered(changes, _MACD).unbind(1)

    typical = windows((bars[:, 1] + bars[:, 2] + bars[:, 3]) / 3, PERIOD)[-rows:]
    behind = (typical - typical[:, -1:]).float()
    centred = behind - behind.mean(1, keepdim=True)
    cci = centred[:, -1] / (0.015 * centred.abs().mean(1)).clamp_min(1e-30)

    atr = moving_mean(true_range(bars), PERIOD)[-rows:]
    return Indicators(rsi, cci, atr, macd, signal)


def bar_features(bars: Float[Tensor, "bars 5"]) -> Features:
    """`bars` holds BAR_COLUMNS in float64."""
    shown = indicators(bars)
    rows = bars.shape[0] - WARM_UP
    opens, highs, lows, closes, volumes = bars[WARM_UP:].unbind(1)
    # The floors keep a run of flat bars from dividing by zero.
    usual_range = torch.maximum(moving_mean(true_range(bars), USUAL_BARS)[-rows:], closes * 1e-7)
    atr = torch.maximum(shown.atr, usual_range / 10)
    usual_volume = moving_mean(bars[:, 4], USUAL_BARS)[-rows:]
    columns = [
        (closes - opens) / atr,
        (highs - opens) / atr,
        (lows - opens) / atr,
        ((volumes + 1) / (usual_volume + 1)).float().log(),
        (shown.rsi - 50) / 25,
        shown.cci / 150,
        (atr / usual_range).float().log(),
        shown.macd / atr.float(),
        shown.signal / atr.float(),
    ]
    values = torch.stack([column.float() for column in columns], dim=1)
    return Features(values.clamp(-FEATURE_LIMIT, FEATURE_LIMIT), atr)
