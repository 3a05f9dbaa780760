"""The costs that are assumed where the user gives none. docs/costs.md has their calibration."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretick.market.symbols import Symbol
from foretick.market.timeframes import DAY, HOUR, MINUTE

_MINUTES_A_DAY = DAY // MINUTE


class Usual(NamedTuple):
    """The assumed costs of one kind of symbol. Widenings are multiples of the usual spread."""

    spread_bp: float
    yearly_swap: tuple[float, float]  # Percent of the price, paid by a long and by a short.
    widening: tuple[tuple[int, int, float], ...] = ()  # From and to, in minutes after the rollover.
    weekly_open: float = 1.0
    daily_open: float = 1.0  # For bars of a day or longer.


_AROUND_THE_BREAK = ((-10, 65, 2.0),)
USUAL = {
    "forex": Usual(1.6, (1.0, 1.0), ((-20, 0, 1.5), (0, 35, 6.0), (35, 61, 3.0)), 15.0, 3.0),
    "metal": Usual(2.5, (5.0, 1.0), ((-10, 65, 3.0),), 5.0, 2.0),
    "index": Usual(1.5, (5.0, 2.0), _AROUND_THE_BREAK, 3.0, 1.5),
    "energy": Usual(5.0, (5.0, 5.0), _AROUND_THE_BREAK, 3.0, 1.5),
    "crypto": Usual(20.0, (15.0, 15.0)),
    "generic": Usual(5.0, (5.0, 2.0)),
    "synthetic": Usual(0.0, (0.0, 0.0)),
}
# Percent a year, on top, for owing one of these currencies: their slide is no free profit.
_HIGH_INTEREST = {"TRY": 30, "RUB": 10, "BRL": 8, "MXN": 6, "ZAR": 5, "HUF": 4, "INR": 4}


def yearly_swap_percent(symbol: Symbol, side: str) -> float:
    percent = USUAL[symbol.kind].yearly_swap[side == "short"]
    owed = symbol.currency_profit if side == "long" else symbol.currency_base
    return percent + (_HIGH_INTEREST.get(owed, 0) if symbol.kind == "forex" else 0)


@cache
def widenings(usual: Usual, length: int) -> NDArray[np.float64]:
    """The multiple at the open, inside and at the close of a bar, by the minute that it opens."""
    if length >= DAY:
        return np.tile([usual.daily_open, 1.0, 1.0], (_MINUTES_A_DAY, 1))
    at_open = np.ones(_MINUTES_A_DAY)
    for start, stop, multiple in usual.widening:
        at_open[np.arange(start, stop)] = multiple
    minutes = max(1, length // MINUTE)
    during = np.lib.stride_tricks.sliding_window_view(np.tile(at_open, 2), minutes)[:_MINUTES_A_DAY]
    # A short bar's low is often the dip of its widest moment. A long bar's seldom is.
    inside = during.max(axis=1) if length <= HOUR else during.mean(axis=1)
    return np.column_stack([at_open, inside, during[:, -1]])


def describe_widening(usual: Usual, length: int) -> str:
    if not usual.widening:
        return ""
    if length >= DAY:
        return f", times {usual.daily_open:g} at the day's open"
    widest = max(multiple for _, _, multiple in usual.widening)
    return f", times {widest:g} at the rollover and {usual.weekly_open:g} at the weekly open"
