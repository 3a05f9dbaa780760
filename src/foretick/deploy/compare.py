"""A terminal's deals beside those that the run's policy makes on the same bars."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from foretick.agent.inputs import Inputs
from foretick.agent.outlook import history_needed
from foretick.agent.periods import Span
from foretick.deploy.terminal_checks import known_name
from foretick.errors import DataError
from foretick.market.bars import as_bars, bar_seconds
from foretick.market.timeframes import epoch_seconds
from foretick.pipeline.backtest import Moment, Table, tested_range
from foretick.pipeline.folder import Run
from foretick.pipeline.testing import Test, other_venue
from foretick.storage import TIME_FORMAT, PathLike
from foretick.trading.books import Reason
from foretick.trading.deal_history import History, read_history
from foretick.trading.deal_layout import LEAST_FIT
from foretick.trading.outcome import Outcome
from foretick.trading.terms import Integers
from foretick.trading.venue import Venue

_MONEY = ["profit", "commission", "swap"]


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]
    table: pd.DataFrame
    """A row for each bar and side on which either traded."""


def compare(
    folder: PathLike,
    report: PathLike,
    bars: Table,
    *,
    test_from: Moment = None,
    test_to: Moment = None,
    convert: Table | None = None,
    inputs: Inputs | None = None,
    **reading: Any,
) -> Comparison:
    """The policy starts flat, with the report's balance, on the bar of the report's first deal."""
    run = Run.open(folder, inputs)
    history = read_history(report, date_order=reading.get("date_order"))
    venue = other_venue(run, as_bars(bars, **reading), convert)
    everything = _on_bars(history, venue)
    earliest = history_needed(run.settings.encoder)
    start, stop = tested_range(venue.bars, test_from, test_to, int(everything["bar"].min()))
    if test_to is None:
        stop = max(int(everything["bar"].max()) + 1, start + 2)
    if start < earliest:
        raise DataError(
            f"A decision reads the last {earliest} bars, and only {start} lie before "
            f"{venue.bars.index[start]}. Export more history, or give a later --test-from."
        )
    theirs = everything[everything["bar"].between(start, stop - 1)]
    if theirs.empty:
        raise DataError(f"{history.source} holds no deal in that period. Give other dates.")
    before = history.deals[history.deals["time"] < theirs["time"].min()]
    balance = history.deposit + before[[*_MONEY, "transfer"]].to_numpy().sum()
    venue = replace(venue, deposit=float(balance)) if balance > 0 else venue
    outcome = Test(run, venue, Span(start, stop), "cpu").outcome
    ours = _own_deals(outcome, is_closed_out=abs(_signed(theirs).sum()) < 1e-8)
    table = _side_by_side(theirs, ours, venue)
    left_out = len(history.deals) - len(theirs)
    return Comparison(_summary(table, theirs, ours, outcome) | {"deals_left_out": left_out}, table)


def _on_bars(history: History, venue: Venue) -> pd.DataFrame:
    """The deals in the run's symbol that the bars cover, each with its bar."""
    deals, bars, own = history.deals, venue.bars, venue.symbol.name
    names = list(deals["symbol"].unique())
    matching = [name for name in names if (known_name(name) or name) == (known_name(own) or own)]
    # A lone symbol under another name is left to the test of its prices.
    if not matching and len(names) > 1:
        raise DataError(f"{history.source} holds no deal in {own}, only in {', '.join(names[:8])}.")
    deals = deals[deals["symbol"].isin(matching or names)]
    times, length = epoch_seconds(pd.DatetimeIndex(deals["time"])), bar_seconds(bars)

    def laid(stamps: Integers) -> pd.DataFrame:
        bar = np.searchsorted(stamps, times, "right") - 1
        low, high = (bars[name].to_numpy()[bar] for name in ("low", "high"))
        slack = 0.1 * (high - low) + 2 * venue.costs.open[bar]
        fits = deals["price"].between(low - slack, high + slack)
        return deals.assign(bar=bar, fits=fits)[(bar >= 0) & (times < stamps[-1] + length)]

    # The report is on the bars' own clock, or else on the usual broker's.
    clocks = epoch_seconds(bars.index), np.maximum.accumulate(venue.server_seconds)
    inside = max(map(laid, clocks), key=lambda each: each["fits"].sum())
    if inside.empty:
        raise DataError(
            f"The deals in {history.source} run from {deals['time'].min()} to "
            f"{deals['time'].max()}, but the bars from {bars.index[0]} to {bars.index[-1]}. Export "
            "bars that cover them."
        )
    if inside["fits"].mean() < LEAST_FIT:
        raise DataError(
            f"The prices of the deals in {history.source} lie outside the bars of their times. "
            f"Export bars of {own} from the terminal that made the report."
        )
    return inside


def _own_deals(outcome: Outcome, is_closed_out: bool) -> pd.DataFrame:
    """Our closing of the last position counts only if the terminal ended flat too."""
    journal = outcome.played.journal
    at_open = np.isin(journal["reason"], [Reason.ENTRY, Reason.SIGNAL])
    deals = outcome.deals.assign(bar=journal["bar"].astype(np.int64), at_open=at_open)
    return deals if is_closed_out else deals[journal["reason"] != Reason.END_OF_TEST]


def _signed(deals: pd.DataFrame) -> pd.Series:
    return deals["lots"].where(deals["side"] == "buy", -deals["lots"])


def _side_by_side(theirs: pd.DataFrame, ours: pd.DataFrame, venue: Venue) -> pd.DataFrame:
    """Summing by bar and side makes one reversal equal to a close and an entry."""

    def summed(deals: pd.DataFrame, whose: str) -> pd.DataFrame:
        worth = deals.assign(worth=deals["lots"] * deals["price"])
        sums = worth.groupby(["bar", "side"])[["lots", "worth"]].sum()
        price = (sums["worth"] / sums["lots"]).round(10)
        return pd.DataFrame({f"{whose}_lots": sums["lots"].round(8), f"{whose}_price": price})

    table = summed(theirs, "terminal").join(summed(ours, "our"), how="outer")
    table["at_open"] = (
        ours.groupby(["bar", "side"])["at_open"].all().reindex(table.index, fill_value=False)
    )
    table = table.sort_index().reset_index()
    side = np.where(table["side"] == "buy", 1, -1)
    gap = side * (table["terminal_price"] - table["our_price"]) / venue.symbol.point
    is_missed, is_extra = table["terminal_lots"].isna(), table["our_lots"].isna()
    is_resized = table["terminal_lots"] != table["our_lots"]
    table["slippage_points"] = gap.round(2) + 0.0
    table["status"] = np.select(
        [is_missed, is_extra, is_resized], ["missed", "extra", "resized"], "same"
    )
    return table.set_index(venue.bars.index[table.pop("bar")])


def _summary(
    table: pd.DataFrame, theirs: pd.DataFrame, ours: pd.DataFrame, outcome: Outcome
) -> dict[str, Any]:
    venue, counts, slippage = (
        outcome.venue,
        table["status"].value_counts(),
        table["slippage_points"],
    )
    opening = table[table["at_open"] & slippage.notna()]
    spreads = venue.costs.open[venue.bars.index.get_indexer(opening.index)] / venue.symbol.point
    assumed = pd.Series(spreads[opening["side"] == "buy"]).mean()
    # A round trip is a buy and a sale.
    slipped = opening.groupby("side")["slippage_points"].mean().sum()
    first, last = venue.bars.index[[outcome.start, outcome.stop - 1]].strftime(TIME_FORMAT)
    differences = table.index[table["status"] != "same"].strftime(TIME_FORMAT)

    def both(real: float, own: float) -> dict[str, float | None]:
        return {"terminal": _figure(real), "ours": _figure(own)}

    def commission(deals: pd.DataFrame) -> float:
        return -deals["commission"].sum() / deals["lots"].sum() if len(deals) else np.nan

    return {
        "first": first,
        "last": last,
        "deposit": round(venue.deposit, 2),
        **{name: int(counts.get(name, 0)) for name in ("same", "resized", "missed", "extra")},
        "first_difference": next(iter(differences), None),
        "mean_slippage_points": _figure(slippage.mean()),
        "worst_slippage_points": _figure(slippage.max()),
        "round_trip_points": both(assumed + slipped, assumed),
        "commission_per_lot": both(commission(theirs), commission(ours)),
        "swap": both(theirs["swap"].sum(), ours["swap"].sum()),
        "net_profit": both(*(each[_MONEY].to_numpy().sum() for each in (theirs, ours))),
    }


def _figure(value: float) -> float | None:
    return None if pd.isna(value) else round(float(value), 2) + 0.0
