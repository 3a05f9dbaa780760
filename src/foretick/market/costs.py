"""What a trader really pays on each bar: spread, swap and commission. See docs/costs.md."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray

from foretick.market.clock import Clock
from foretick.market.digits import file_digits
from foretick.market.symbols import Symbol
from foretick.market.timeframes import DAY, HOUR, MINUTE, bar_seconds, weekday
from foretick.settings import NonNegative, Settings

Floats = NDArray[np.float64]

_MINUTES_A_DAY = DAY // MINUTE
_SWAP_DAYS_A_YEAR = 360
_WEEKEND = 36 * HOUR
_WEEKLY_OPEN_LASTS = 5 * MINUTE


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


class CostSettings(Settings, frozen=True):
    """The user's own costs. None leaves a cost to the symbol's file, or else to the model."""

    spread: NonNegative | None = None  # Points, fixed.
    commission: NonNegative | None = None  # Account money per lot and side.
    swap_long: float | None = None  # Points a night; negative costs.
    swap_short: float | None = None


@dataclass(frozen=True)
class Costs:
    """Each bar's costs, in price units. Arrays may be shared: do not write to them."""

    quoted: Floats  # The spread known at the open, from earlier bars and the clock alone.
    open: Floats  # The spread paid at the open.
    inside: Floats  # The spread at which a short's levels are reached.
    close: Floats
    swap_long: Floats  # For one night that ends before this bar's open; negative costs.
    swap_short: Floats
    nights: Floats  # Nights charged between the previous bar's open and this one's.
    commission: float
    lines: tuple[str, ...]

    def describe(self) -> list[str]:
        return list(self.lines)


def build_costs(bars: pd.DataFrame, symbol: Symbol, clock: Clock, settings: CostSettings) -> Costs:
    """The costs of `bars`. None of a bar's costs depends on a later bar."""
    seconds = clock.server_seconds(bars.index)
    # The price known before each open. The first bar has only its own.
    prices = np.concatenate([bars["open"].to_numpy()[:1], bars["close"].to_numpy()[:-1]])
    if settings.spread is None:
        spreads, spread_line = _modelled_spreads(bars, symbol, seconds, prices)
    else:
        spreads = [np.full(len(bars), settings.spread * symbol.point)] * 4
        spread_line = f"Spread: {settings.spread:g} points, fixed (supplied)"
    long, long_line = _swap("long", _given(settings.swap_long, symbol.swap_long), symbol, prices)
    short, short_line = _swap(
        "short", _given(settings.swap_short, symbol.swap_short), symbol, prices
    )
    commission = _given(settings.commission, symbol.commission)
    commission_line = (
        "Commission: none apart from the spread (assumed)"
        if commission is None
        else f"Commission: {commission:g} per lot and side (supplied)"
    )
    quoted, at_open, inside, at_close = spreads
    return Costs(
        quoted=quoted,
        open=at_open,
        inside=inside,
        close=at_close,
        swap_long=long,
        swap_short=short,
        nights=_nights(seconds, symbol.swap_rollover3days),
        commission=commission or 0.0,
        lines=(spread_line, commission_line, long_line, short_line),
    )


def _given(flag: float | None, in_symbol: float | None) -> float | None:
    return in_symbol if flag is None else flag


def _modelled_spreads(
    bars: pd.DataFrame, symbol: Symbol, seconds: NDArray[np.int64], prices: Floats
) -> tuple[list[Floats], str]:
    usual, length = USUAL[symbol.kind], bar_seconds(bars)
    column = bars["spread"].to_numpy()
    if symbol.kind == "synthetic" and column.any():
        line = "Spread: the synthetic market's own (assumed)"
        return [column * symbol.point] * 4, line
    if symbol.usual_spread is not None:
        floor_points, floor_share = symbol.usual_spread, 0.0
        floor = f"{floor_points:g} points"
    else:
        basis_points = _given(symbol.usual_spread_bp, usual.spread_bp) or 0.0
        floor_points, floor_share = 0.0, basis_points * 1e-4 / symbol.point
        floor = f"{basis_points / 100:g}% of the price"
    digits = file_digits(bars, symbol.digits, symbol.kind == "forex")
    spreads = np.empty((4, len(bars)))
    _fill_spreads(
        spreads,
        seconds,
        prices,
        column,
        10.0 ** (symbol.digits - digits),
        floor_points,
        floor_share,
        _multiples(usual, length),
        usual.weekly_open if length < DAY else 1.0,
        length,
        symbol.point,
    )
    line = f"Spread: the file's, but at least {floor}"
    if length >= DAY and usual.daily_open > 1:
        line += f", times {usual.daily_open:g} at the day's open"
    elif length < DAY and usual.widening:
        widest = max(multiple for _, _, multiple in usual.widening)
        line += f", times {widest:g} at the rollover and {usual.weekly_open:g} at the weekly open"
    return list(spreads), f"{line} (assumed)"


def _multiples(usual: Usual, length: int) -> Floats:
    """Widening at the open, inside and at the close of a bar, by the minute that it opens."""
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


@njit(cache=True)
def _fill_spreads(
    out: Floats,
    seconds: NDArray[np.int64],
    prices: Floats,
    column: Floats,
    column_scale: float,
    floor_points: float,
    floor_share: float,
    multiples: Floats,
    weekly_open: float,
    length: int,
    point: float,
) -> None:
    """Write the quoted, open, inside and close spreads into the rows of `out`."""
    earlier = 0.0
    week_opened = seconds[0] - _WEEKEND
    for bar in range(len(seconds)):
        if bar and seconds[bar] - seconds[bar - 1] >= _WEEKEND:
            week_opened = seconds[bar]
        floor = max(floor_points + floor_share * prices[bar], 1.0)
        minute = seconds[bar] % DAY // MINUTE
        at_open, inside, at_close = multiples[minute, 0], multiples[minute, 1], multiples[minute, 2]
        if seconds[bar] - week_opened < _WEEKLY_OPEN_LASTS:
            at_open = max(at_open, weekly_open)
            if length <= _WEEKLY_OPEN_LASTS:
                inside = at_close = at_open
        own = column[bar] * column_scale
        quoted = max(floor * at_open, earlier)
        out[0, bar] = np.rint(quoted) * point
        out[1, bar] = np.rint(max(quoted, own)) * point
        out[2, bar] = np.rint(max(floor * inside, own)) * point
        out[3, bar] = np.rint(max(floor * at_close, own)) * point
        earlier = own


def _swap(side: str, points: float | None, symbol: Symbol, prices: Floats) -> tuple[Floats, str]:
    if points is not None:
        line = f"Swap, {side}: {points:g} points a night (supplied)"
        return np.full(len(prices), points * symbol.point), line
    percent = USUAL[symbol.kind].yearly_swap[side == "short"]
    if symbol.kind == "forex":
        owed = symbol.currency_profit if side == "long" else symbol.currency_base
        percent += _HIGH_INTEREST.get(owed, 0)
    cost = f"costs {percent:g}% of the price a year" if percent else "none"
    return prices * (-percent / 100 / _SWAP_DAYS_A_YEAR), f"Swap, {side}: {cost} (assumed)"


def _nights(seconds: NDArray[np.int64], triple_day: int) -> Floats:
    """Saturday's and Sunday's nights are free, and the triple night makes up for them."""
    days = seconds // DAY
    first = days.min()
    leaving = weekday(np.arange(first, days.max() + 1))
    is_charged = (triple_day == 7) | ((leaving != 0) & (leaving != 6))
    weights = np.where(leaving == triple_day, 3.0, is_charged)
    before = np.cumsum(weights) - weights
    return np.diff(before[days - first], prepend=before[days[0] - first])
