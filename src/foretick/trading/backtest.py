"""One account through a stretch of bars, on a table of decisions or on a policy's."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.storage import PathLike
from foretick.trading.accounts import Accounts
from foretick.trading.decisions import COLUMNS, read_decisions
from foretick.trading.outcome import Outcome, counts_of
from foretick.trading.playback import Rows, play
from foretick.trading.settings import Limits
from foretick.trading.terms import Floats
from foretick.trading.venue import Venue


def trade(
    venue: Venue,
    limits: Limits | None,
    start: int,
    stop: int,
    decide: Callable[[int, Floats], Sequence[float]],
) -> Outcome:
    """Ask `decide(bar, account fields)` at each open from `start` up to `stop`, and trade it."""
    return trade_abreast(venue, limits, start, stop, 1, lambda bar, rows: [decide(bar, rows[0])])[0]


def trade_abreast(
    venue: Venue,
    limits: Limits | None,
    start: int,
    stop: int,
    count: int,
    decide: Callable[[int, Floats], Sequence[Sequence[float]]],
) -> list[Outcome]:
    """`count` separate tests of the same bars. `decide` takes and gives a row for each."""
    tickets = venue.most_tickets(stop - start)
    accounts = [Accounts(venue, limits, [start], stop=stop, tickets=tickets) for _ in range(count)]
    orders = np.empty((count, stop - start, 3))
    for bar in range(start, stop):
        decisions = decide(bar, np.concatenate([each.fields() for each in accounts]))
        for account, decision, sent in zip(accounts, decisions, orders, strict=True):
            account.advance([decision])
            sent[bar - start] = account.orders[0]

    def outcome(account: Accounts, sent: Floats) -> Outcome:
        rows, counts = _row_per_bar(sent, start, stop), counts_of(account.desk.counts)
        played = play(venue, rows, start, stop)
        return Outcome(venue, start, stop, rows, limits, played, counts, True)

    return list(map(outcome, accounts, orders))


def replay(
    venue: Venue,
    decisions: pd.DataFrame | PathLike,
    start: int,
    stop: int,
    limits: Limits | None = None,
    *,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Outcome:
    """Trade a table of decisions. A row between two stamps is carried out at the next open."""
    table = read_decisions(decisions, date_order=date_order, decimal=decimal)
    rows, counts = _rows_on_bars(table, venue.bars.index, start, stop)
    played = play(venue, rows, start, stop, limits)
    return Outcome(venue, start, stop, rows, limits, played, counts_of(played.counts) | counts)


def orders_of(outcome: Outcome) -> Floats:
    """(lots, stop price, take price) as sent on each tested bar; NaN is no order, or no level."""
    return outcome.orders


def equity_of(venue: Venue, orders: Floats, start: int, stop: int) -> Floats:
    """The equity at each close from `start` up to `stop`, given a row of `orders` for each."""
    return play(venue, _row_per_bar(orders, start, stop), start, stop, journal=False).equity


def _row_per_bar(orders: Floats, start: int, stop: int) -> Rows:
    if orders.shape != (stop - start, len(COLUMNS)):
        raise ValueError(f"Expected an order for each of {stop - start} bars, not {orders.shape}.")
    return Rows(np.empty(0, np.int64), *np.asarray(orders, np.float64).T)


def _rows_on_bars(
    decisions: pd.DataFrame, stamps: pd.DatetimeIndex, start: int, stop: int
) -> tuple[Rows, dict[str, int]]:
    columns = [decisions[name].to_numpy() for name in COLUMNS]
    times = decisions.index
    is_blank = np.isnan(columns[0])
    counts = {"rows_without_lots": int(np.count_nonzero(is_blank))}
    if times.unit == stamps.unit and np.array_equal(times.asi8, stamps.asi8[start:stop]):
        return Rows(np.empty(0, np.int64), *columns), counts

    if len(times) and (times[-1] < stamps[0] or times[0] > stamps[-1]):
        raise DataError(
            f"The decisions run from {times[0]} to {times[-1]}, but the bars from {stamps[0]} to "
            f"{stamps[-1]}. Give bars of the same period, and check the dates' format."
        )
    moments = times.asi8 if times.unit == stamps.unit else _rounded_up(times, stamps.unit).asi8
    bars = np.searchsorted(stamps.asi8, moments)
    is_tested = (moments >= stamps.asi8[0]) & (bars >= start) & (bars < stop)
    used = np.flatnonzero(is_tested & ~is_blank)
    last = used[np.diff(bars[used], append=stop) > 0]
    counts |= {
        "rows_outside_test": int(np.count_nonzero(~is_tested & ~is_blank)),
        "rows_between_bars": int(np.count_nonzero(stamps.asi8[bars[used]] != moments[used])),
        "rows_superseded": len(used) - len(last),
    }
    # With no row at all, one that says nothing keeps this apart from a row per bar.
    if len(last) == 0:
        return Rows(np.array([start]), *np.full((3, 1), np.nan)), counts
    return Rows(bars[last], *(column[last] for column in columns)), counts


def _rounded_up(times: pd.DatetimeIndex, unit: str) -> pd.DatetimeIndex:
    """Rounding down would trade a decision before it was made."""
    return times.ceil(unit).as_unit(unit)
