"""An out-of-sample record: what successive policies decided, on one account that never restarts.

It is a table with a decision for every bar. Planner and tester are deterministic, so following
the table gives the same trades again, and a later policy can take over where it ends.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd

from foretick.agent.decider import Decide
from foretick.agent.periods import Span
from foretick.evidence.performance import daily_changes, sharpe, trading_days
from foretick.pipeline.folder import Run
from foretick.pipeline.testing import deciding
from foretick.storage import TIME_FORMAT
from foretick.trading.backtest import Outcome, trade
from foretick.trading.settings import Limits
from foretick.trading.terms import Floats
from foretick.trading.venue import Venue

COLUMNS = ["lots", "stop_distance", "take_distance"]


def new_record(
    venue: Venue,
    limits: Limits,
    turns: Sequence[tuple[Run, Span]],
    device: str | None,
    earlier: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Let each run's policy trade its span in turn, after the `earlier` record."""
    past = np.empty((0, len(COLUMNS))) if earlier is None else earlier.to_numpy()
    start, stop = turns[0][1].start - len(past), turns[-1][1].stop
    decisions = np.concatenate([past, np.empty((stop - start - len(past), len(COLUMNS)))])
    policies: Iterator[Decide] = chain.from_iterable(
        repeat(deciding(run, venue, span, device), len(span)) for run, span in turns
    )

    def decide(bar: int, fields: Floats) -> list[float]:
        if bar - start >= len(past):
            decisions[bar - start] = next(policies)(bar, fields)
        return decisions[bar - start].tolist()

    trade(venue, limits, start, stop, decide)
    return pd.DataFrame(decisions, venue.bars.index[start:stop], COLUMNS)


def follow(record: pd.DataFrame, venue: Venue, limits: Limits) -> Outcome:
    start, decisions = int(venue.bars.index.searchsorted(record.index[0])), record.to_numpy()
    return trade(venue, limits, start, start + len(record), lambda bar, _: decisions[bar - start])


def turn_figures(outcome: Outcome, spans: Iterable[Span]) -> list[dict[str, object]]:
    """Each span's part of the outcome. A position that is handed over counts at its open value."""
    equity, closed = outcome.equity["equity"], outcome.trades["close_time"]
    daily, firsts = daily_changes(outcome), outcome.start + trading_days(outcome)[1]
    curve, rows = np.r_[outcome.venue.deposit, equity], []
    for span in spans:
        begin, end = span.start - outcome.start, span.stop - outcome.start
        first, last = equity.index[[begin, end - 1]]
        row: dict[str, object] = {
            "first": first.strftime(TIME_FORMAT),
            "last": last.strftime(TIME_FORMAT),
            "bars": len(span),
            "trades": int(closed.between(first, last).sum()),
            "net_profit": round(float(curve[end] - curve[begin]), 6),
            "sharpe": sharpe(daily[(span.start <= firsts) & (firsts < span.stop)]),
        }
        rows.append(row)
    return rows
