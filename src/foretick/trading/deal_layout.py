"""A history's positions laid on bars, as the decisions that would have held them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foretick.errors import DataError, SettingsError
from foretick.market.catalogue import known_specification
from foretick.market.timeframes import HOUR, bar_seconds, epoch_seconds
from foretick.storage import PathLike
from foretick.trading.deal_history import History, read_history
from foretick.trading.terms import Floats, Integers
from foretick.trading.venue import Venue

SERVER = "server"
LEAST_FIT = 0.7
CLEARLY_BETTER = 0.1
# An exit this early in a bar was decided at its open.
PROMPT_SHARE = 0.05
_SHIFTS = sorted(np.arange(-14, 14.5, 0.5).tolist(), key=lambda hours: (hours % 1, abs(hours)))

Shift = float | str


@dataclass(frozen=True)
class LaidDeals:
    start: int
    stop: int
    decisions: Floats  # For each of those bars: signed lots, stop distance, take distance.
    used: int
    left_out: int
    note: str


def lay_deals(
    path: PathLike, venue: Venue, start: int, stop: int, shift: Shift | None = None
) -> LaidDeals:
    """The positions in the venue's symbol that lie wholly within bars `start` up to `stop`.

    `shift` is the hours to add to the history's times, or "server" for a history on the usual
    broker's clock beside bars on another. No bar from `stop` on is looked at.
    """
    history = read_history(path)
    own = _of_symbol(history, venue)
    bars = _Bars(venue, start, stop)
    shift = _parse_shift(shift)
    _check_fit(own, bars, shift, history.source)
    firsts, ends, is_inside = bars.spans(own, shift)
    held, firsts, ends = own[is_inside], firsts[is_inside], ends[is_inside]
    first, end = int(firsts.min()), int(ends.max())
    decisions = _decisions(held, firsts - first, ends - first, bars, slice(first, end))
    others, outside = len(history.positions) - len(own), len(own) - len(held)
    note = (
        f"{history.source}: {len(held):,} positions laid on the bars; left out {outside:,} that "
        f"reach outside the training period and {others:,} in other symbols."
    )
    return LaidDeals(start + first, start + end, decisions, len(held), others + outside, note)


class _Bars:
    def __init__(self, venue: Venue, start: int, stop: int) -> None:
        self.frame, self.symbol = venue.bars.iloc[start:stop], venue.symbol.name
        self.opens, self.spread = self.frame["open"].to_numpy(), venue.costs.open[start:stop]
        self._length = bar_seconds(venue.bars)
        self._own = epoch_seconds(self.frame.index)
        self._server = np.maximum.accumulate(venue.server_seconds[start:stop])

    def spans(self, positions: pd.DataFrame, shift: Shift) -> tuple[Integers, Integers, np.ndarray]:
        """Each position's first bar, the bar after its last, and whether it lies within these."""
        stamps, opened, closed = self._times(positions, shift)
        firsts = np.searchsorted(stamps, opened, "right") - 1
        ends = np.searchsorted(stamps, closed - PROMPT_SHARE * self._length)
        is_inside = (firsts >= 0) & (closed < stamps[-1] + self._length)
        return firsts, np.maximum(ends, firsts + 1), is_inside

    def fit(self, positions: pd.DataFrame, shift: Shift) -> tuple[float, int]:
        """The share of entries and exits that are priced inside their bars, and their number."""
        stamps, *times = self._times(positions, shift)
        is_inside = np.tile(self.spans(positions, shift)[2], 2)
        bar = np.searchsorted(stamps, np.concatenate(times)[is_inside], "right") - 1
        price = np.r_[positions["open_price"], positions["close_price"]][is_inside]
        low, high = (self.frame[name].to_numpy()[bar] for name in ("low", "high"))
        # Brokers' quotes differ a little, and buys are filled above the bid.
        slack = 0.1 * (high - low) + self.spread[bar]
        fits = (price >= low - slack) & (price <= high + slack + self.spread[bar])
        return (float(fits.mean()) if len(fits) else 0.0), len(fits)

    def _times(self, positions: pd.DataFrame, shift: Shift) -> tuple[Integers, Integers, Integers]:
        stamps = self._server if isinstance(shift, str) else self._own - round(shift * HOUR)
        opened, closed = (pd.DatetimeIndex(positions[f"{end}_time"]) for end in ("open", "close"))
        return stamps, epoch_seconds(opened), epoch_seconds(closed)


def _parse_shift(shift: Shift | None) -> Shift:
    if str(shift).lower() == SERVER:
        return SERVER
    try:
        hours = float(shift or 0)
    except ValueError:
        hours = math.nan
    if not abs(hours) <= 24:
        raise SettingsError(f"--deals-shift is {shift!r}. Give hours from -24 to 24, or {SERVER}.")
    return hours


def _of_symbol(history: History, venue: Venue) -> pd.DataFrame:
    def plain(name: str) -> str:
        known = known_specification(name, 1.0)
        return known["name"] if known else name.upper().strip("#").split(".")[0]

    positions = history.positions
    if positions.empty:
        raise DataError(f"{history.source} holds no position that was both opened and closed.")
    names = list(positions["symbol"].unique())
    matching = [name for name in names if plain(name) == plain(venue.symbol.name)]
    # Under a name that nobody knows, a lone symbol is left to the test of its prices.
    if not matching and (
        len(names) > 1
        or all(known_specification(name, 1.0) for name in (*names, venue.symbol.name))
    ):
        raise DataError(
            f"{history.source} holds no deal in {venue.symbol.name}, only in "
            f"{', '.join(names[:8])}. Give bars of one of those, or name the bars with --symbol."
        )
    return positions[positions["symbol"].isin(matching or names)]


def _check_fit(positions: pd.DataFrame, bars: _Bars, shift: Shift, source: str) -> None:
    fit, prices = bars.fit(positions, shift)
    if not prices:
        raise DataError(
            f"The {bars.symbol} deals in {source} run from {positions['open_time'].min()} to "
            f"{positions['close_time'].max()}, and none lies within the training period, "
            f"{bars.frame.index[0]} to {bars.frame.index[-1]}. Give bars that cover them, or "
            "start the test later."
        )
    shifts: list[Shift] = [*_SHIFTS, SERVER]
    tried = {other: bars.fit(positions, other) for other in shifts}
    # A shift must not fit by pushing most of the deals off the bars.
    fits = {other: share * (count >= prices / 2) for other, (share, count) in tried.items()}
    best = max(fits, key=fits.__getitem__)
    # A few prices can fit another hour by chance.
    is_better = fits[best] >= max(LEAST_FIT, fit + max(CLEARLY_BETTER, 2 / prices))
    if fit >= LEAST_FIT and not is_better:
        return
    found = f"Only {fit:.0%} of the prices in {source} lie inside their {bars.symbol} bars"
    if fits[best] < LEAST_FIT:
        raise DataError(
            f"{found}, and no shift of the clock mends that. The deals are of another symbol or "
            "another kind of contract: give the bars that they were traded on."
        )
    flag = best if best == SERVER else f"{best:g}"
    raise DataError(
        f"{found}, but {fits[best]:.0%} do once the two files' clocks agree. Pass --deals-shift "
        f"{flag} (the hours to add to the deals' times, or {SERVER} for the usual broker's clock)."
    )


def _decisions(
    positions: pd.DataFrame, firsts: Integers, ends: Integers, bars: _Bars, span: slice
) -> Floats:
    """Opposite positions net out. A winner's exit is its take-profit, a loser's its stop."""
    count = span.stop - span.start
    lots = np.zeros(count)
    # By side (long, short) and kind (stop, take): the farthest level, signed to grow outwards.
    levels = np.full((2, 2, count), -np.inf)
    for position, first, end in zip(positions.itertuples(), firsts, ends, strict=True):
        side = 1 if position.side == "buy" else -1
        lots[first:end] += side * position.lots
        has_won = side * (position.close_price - position.open_price) > 0
        farthest = levels[int(side < 0), int(has_won), first:end]
        np.maximum(farthest, (side if has_won else -side) * position.close_price, out=farthest)
    lots = lots.round(8) + 0.0
    sides = np.sign(lots)
    quote = bars.opens[span] + bars.spread[span] * (lots < 0)
    stop, take = np.where(lots < 0, levels[1], levels[0])
    distances = np.maximum([stop + sides * quote, take - sides * quote], 0) * (lots != 0)
    return np.column_stack([lots, *distances])
