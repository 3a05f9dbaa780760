"""What a trader really pays on each bar: spread, swap and commission."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray

from foretick.market.clock import Clock
from foretick.market.cost_model import USUAL, describe_widening, widenings, yearly_swap_percent
from foretick.market.digits import file_digits
from foretick.market.symbols import Symbol
from foretick.market.timeframes import DAY, HOUR, MINUTE, bar_seconds, weekday
from foretick.settings import NonNegative, Settings

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_SWAP_DAYS_A_YEAR = 360
_WEEKEND = 36 * HOUR
_WEEKLY_OPEN_LASTS = 5 * MINUTE


class CostSettings(Settings, frozen=True):
    """The user's own costs. None leaves a cost to the symbol's file, or else to the model."""

    spread: NonNegative | None = None  # Points, fixed.
    commission: NonNegative | None = None  # Account money per lot and side.
    swap_long: float | None = None  # Points a night; negative costs.
    swap_short: float | None = None


@dataclass(frozen=True)
class Costs:
    """Each bar's costs, in price units. Arrays may be shared: do not write to them."""

    seconds: Integers  # The bars' stamps on the clock whose midnight is the rollover.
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
    # One block, of which only the rows in use are touched: fresh pages cost more than the sums.
    block = np.empty((9, len(bars)))
    seconds = clock.server_seconds(bars.index, out=block[0].view(np.int64))
    nights, prices = block[1:3]
    _count_nights(nights, seconds, _night_weights(symbol.swap_rollover3days))
    # The price known before each open. The first bar has only its own.
    prices[0], prices[1:] = bars["open"].iat[0], bars["close"].to_numpy()[:-1]
    long, long_line = _swap(block[3], "long", settings.swap_long, symbol, prices)
    short, short_line = _swap(block[4], "short", settings.swap_short, symbol, prices)
    if settings.spread is None:
        spreads, spread_line = _modelled_spreads(block[5:], bars, symbol, seconds, prices)
    else:
        spreads = [np.broadcast_to(settings.spread * symbol.point, len(bars))] * 4
        spread_line = f"Spread: {settings.spread:g} points, fixed (supplied)"
    commission = symbol.commission if settings.commission is None else settings.commission
    commission_line = (
        "Commission: none apart from the spread (assumed)"
        if commission is None
        else f"Commission: {commission:g} per lot and side (supplied)"
    )
    quoted, at_open, inside, at_close = spreads
    lines = spread_line, commission_line, long_line, short_line
    return Costs(
        seconds, quoted, at_open, inside, at_close, long, short, nights, commission or 0.0, lines
    )


def _modelled_spreads(
    out: Floats, bars: pd.DataFrame, symbol: Symbol, seconds: Integers, prices: Floats
) -> tuple[list[Floats], str]:
    usual, length = USUAL[symbol.kind], bar_seconds(bars)
    column = bars["spread"].to_numpy()
    if symbol.kind == "synthetic":
        true_spread = np.where(column > 0, column, symbol.usual_spread or 0) * symbol.point
        quoted = np.r_[true_spread[:1], true_spread[:-1]]
        paid = np.maximum(quoted, true_spread)
        line = "Spread: the synthetic market's own (assumed)"
        return [quoted, paid, true_spread, true_spread], line
    if symbol.usual_spread is not None:
        floor_points, floor_share = float(symbol.usual_spread), 0.0
        floor = f"{floor_points:g} points"
    else:
        basis_points = usual.spread_bp if symbol.usual_spread_bp is None else symbol.usual_spread_bp
        floor_points, floor_share = 0.0, basis_points * 1e-4 / symbol.point
        floor = f"{basis_points / 100:g}% of the price"
    digits = file_digits(bars, symbol.digits, symbol.kind == "forex")
    _fill_spreads(
        out,
        seconds,
        prices,
        column,
        10.0 ** (symbol.digits - digits),
        floor_points,
        floor_share,
        widenings(usual, length),
        usual.weekly_open if length < DAY else 1.0,
        length,
        symbol.point,
    )
    line = f"Spread: the file's, but at least {floor}{describe_widening(usual, length)} (assumed)"
    return list(out), line


@njit(cache=True)
def _fill_spreads(
    out: Floats,
    seconds: Integers,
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


def _swap(
    out: Floats, side: str, points: float | None, symbol: Symbol, prices: Floats
) -> tuple[Floats, str]:
    points = getattr(symbol, f"swap_{side}") if points is None else points
    if points is not None:
        line = f"Swap, {side}: {points:g} points a night (supplied)"
        return np.broadcast_to(points * symbol.point, len(prices)), line
    percent = yearly_swap_percent(symbol, side)
    cost = f"costs {percent:g}% of the price a year" if percent else "none"
    np.multiply(prices, -percent / 100 / _SWAP_DAYS_A_YEAR, out=out)
    return out, f"Swap, {side}: {cost} (assumed)"


def _night_weights(triple_day: int) -> Floats:
    """How often the night after each day counts, by days since 1970, modulo 7."""
    leaving = weekday(np.arange(7))
    # Saturday's and Sunday's nights are free, and the triple night makes up for them.
    is_charged = (triple_day == 7) | ((leaving != 0) & (leaving != 6))
    return np.where(leaving == triple_day, 3.0, is_charged)


@njit(cache=True)
def _count_nights(out: Floats, seconds: Integers, weights: Floats) -> None:
    day = seconds[0] // DAY
    for bar in range(len(seconds)):
        nights = 0.0
        while (day + 1) * DAY <= seconds[bar]:
            nights += weights[day % 7]
            day += 1
        out[bar] = nights
