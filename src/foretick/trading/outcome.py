"""What a test did, as tables. Each is built when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foretick.trading.books import Reason
from foretick.trading.decisions import blank_levels, decisions_table
from foretick.trading.playback import Played, Rows, play
from foretick.trading.settings import Limits
from foretick.trading.terms import Event, Floats, Integers
from foretick.trading.venue import Venue

_SIDES = pd.array(["buy", "sell"], dtype="str")
_ENTRIES = pd.array(["in", "out"], dtype="str")
_REASONS = pd.array([reason.name.lower() for reason in Reason if reason >= 0], dtype="str")

_NOTES = {
    "not_finite": "Decisions that were not finite numbers, and sent no order",
    "skipped_for_risk": "Entries skipped because the minimum lot would break the risk budget "
    "(raise --deposit or --risk)",
    "trimmed_for_risk": "Orders made smaller to fit the risk budget",
    "skipped_without_stop": "Entries skipped because a risk budget needs a stop-loss",
    "skipped_for_spread": "Entries skipped because the spread was over --max-spread",
    "halted_by_loss": "Bars spent flat because the daily loss or the drawdown reached its limit",
    "capped_lots": "Orders cut to --max-lots or the symbol's maximum",
    "rounded_lots": "Orders rounded down to the symbol's lot step",
    "under_minimum_lot": "Orders whose size, or change of size, was under the minimum lot",
    "refused_for_margin": "Entries refused for lack of margin (raise --deposit or --leverage)",
    "level_on_wrong_side": "Orders with a stop-loss or take-profit that the price had already "
    "reached, which opened nothing and closed what was held (levels are prices, not distances)",
    "level_moved_out": "Levels moved out to the symbol's stops level",
    "rows_without_lots": "Rows of decisions with empty lots, which changed nothing",
    "rows_outside_test": "Rows of decisions outside the tested period, which starts flat",
    "rows_between_bars": "Rows of decisions between two bars' stamps, traded at the next open",
    "rows_superseded": "Rows of decisions replaced by a later row for the same open",
}


def counts_of(events: Integers) -> dict[str, int]:
    return {event.name.lower(): int(events[event]) for event in Event if event != Event.NONE}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A test of the venue's bars from `start` up to `stop`."""

    venue: Venue
    start: int
    stop: int
    rows: Rows
    limits: Limits | None
    played: Played
    counts: dict[str, int]
    """How often something was not done as asked; `notes` says it in words."""
    is_planned: bool = False
    """`rows` came from the planner, and so are within the limits already."""

    @property
    def notes(self) -> list[str]:
        return [f"{_NOTES[name]}: {count:,}" for name, count in self.counts.items() if count]

    @cached_property
    def equity(self) -> pd.DataFrame:
        columns = {"balance": self.played.balance, "equity": self.played.equity}
        return pd.DataFrame(columns, index=self._stamps, copy=False)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A row per closing deal, with its share of the commission paid on entry."""
        journal, times = self.played.journal, self.venue.bars.index.to_numpy()
        rows = np.flatnonzero(journal["reason"] != Reason.ENTRY)
        deals = journal.take(rows)
        columns = {
            "open_time": times[deals["open_bar"]],
            "close_time": times[deals["bar"]],
            "side": _SIDES.take((deals["lots"] > 0).astype(np.intp)),
            "lots": np.abs(deals["lots"]),
            "open_price": deals["open_price"].round(10),
            "close_price": deals["price"].round(10),
            "profit": deals["profit"].copy(),
            "commission": (deals["commission"] + deals["open_commission"]).round(8),
            "swap": deals["swap"].copy(),
            "reason": _REASONS.take(deals["reason"]),
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def deals(self) -> pd.DataFrame:
        """Every deal, with its own commission. A reversal is a deal out and a deal in."""
        deals = self.played.journal
        columns = {
            "time": self.venue.bars.index[deals["bar"]],
            "side": _SIDES.take((deals["lots"] < 0).astype(np.intp)),
            "entry": _ENTRIES.take((deals["reason"] != Reason.ENTRY).astype(np.intp)),
            "lots": np.abs(deals["lots"]),
            "price": deals["price"].round(10),
            **{name: deals[name] for name in ("profit", "commission", "swap")},
        }
        return pd.DataFrame(columns)

    @property
    def spread_paid(self) -> float:
        """What the buys paid above the bid. It is already inside the trades' profit."""
        return round(float(self.played.journal["spread"].sum()), 2)

    @property
    def orders(self) -> Floats:
        return blank_levels(self._log[:, :3])

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The orders as sent, after the limits, on their bars' stamps."""
        return decisions_table(self._log[:, :3], self._stamps)

    @cached_property
    def positions(self) -> Floats:
        """The signed lots held just after each open."""
        return self._log[:, 3].copy()

    @property
    def _stamps(self) -> pd.DatetimeIndex:
        return self.venue.bars.index[self.start : self.stop]

    @cached_property
    def _log(self) -> Floats:
        # Playing again takes less time than the first test would have spent on writing this.
        period, limits = (self.start, self.stop), None if self.is_planned else self.limits
        return play(self.venue, self.rows, *period, limits, journal=False, log=True).log
