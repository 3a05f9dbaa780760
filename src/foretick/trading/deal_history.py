"""A real account's or a tester's history: its deals, its positions and its statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.storage import TIME_FORMAT, PathLike
from foretick.trading.deal_pairs import COLUMNS, pair_deals
from foretick.trading.deal_tables import read_deal_table
from foretick.trading.statistics import Figures, deal_statistics, holding_times, ratio

SIDES = ("buy", "sell")
_OPPOSITE = {"buy": "sell", "sell": "buy"}
_ENTRIES = {"in": "in", "out": "out", "out by": "out", "in/out": "inout", "inout": "inout"}
_MONEY = ["profit", "commission", "swap"]
_DEAL_COLUMNS = ["time", "symbol", "side", "entry", "lots", "price", *_MONEY, "transfer"]


@dataclass(frozen=True, eq=False)
class History:
    source: str
    deposit: float
    deals: pd.DataFrame  # Oldest first. `transfer` is what was paid in since the deal before.
    positions: pd.DataFrame  # Those opened and closed within the history.
    is_account_report: bool = False

    @cached_property
    def statistics(self) -> Figures:
        figures = deal_statistics(self.deals, self.deposit)
        fall = figures["balance_drawdown_maximal"]
        if self.is_account_report:
            # Unlike the tester's, its averages count the commission on entries.
            for kind in ("profit", "loss"):
                average = ratio(figures[f"gross_{kind}"], figures[f"{kind}_trades"])
                figures[f"average_{kind}_trade"] = average
        return {
            "symbols": sorted(self.deals["symbol"].unique()),
            "first": self.deals["time"].min().strftime(TIME_FORMAT),
            "last": self.deals["time"].max().strftime(TIME_FORMAT),
            **figures,
            "recovery_factor_on_balance": ratio(figures["net_profit"], fall),
            # The terminal prints no time under a second.
            **holding_times(self.positions, shortest=1),
        }


def read_history(path: PathLike, *, date_order: str | None = None) -> History:
    """Read a tester report, an account report or a Signals history."""
    table = read_deal_table(path, date_order)
    source = table.attrs["source"]
    table = table.fillna(dict.fromkeys([*_MONEY, "fee"], 0.0))
    table["commission"] += table.get("fee", 0.0)
    table["type"] = table["type"].str.lower()
    if table["time"].iloc[0] > table["time"].iloc[-1]:
        table = table[::-1]

    is_trade = (table["symbol"] != "") & (table["lots"] > 0)
    words = list(SIDES)
    if not table["type"].isin(words).any():
        words = list(table["type"][is_trade].value_counts().index[:2])
    is_unknown = is_trade & (table["profit"] != 0) & ~table["type"].isin(words)
    if is_unknown.any():
        row = is_unknown.idxmax()
        raise DataError(
            f"{source}, row {row}: a trade of the type {table.at[row, 'type']!r} has a profit, "
            "but is neither a buy nor a sell. Mend it, or save the history again."
        )
    _check_complete(table[table["type"].isin(words)], source)
    read = _from_deals if "direction" in table else _from_positions
    # If the two words are translated, which means "buy" shows in how profits follow prices.
    readings = [words] if words == list(SIDES) else [words, [*words, ""][1::-1]]
    histories = [
        read(table.assign(side=table["type"].map(dict(zip(order, SIDES, strict=False)))), source)
        for order in readings
    ]
    return max(histories, key=_agreement)


def _check_complete(trades: pd.DataFrame, source: str) -> None:
    if trades.empty:
        raise DataError(f"{source} holds no buys or sells. Save a period in which there are some.")
    is_bad = ~(trades["lots"] > 0) | trades["price"].isna()
    if "close_time" in trades:
        is_bad |= trades["close_time"] < trades["time"]
        is_bad |= trades["close_time"].notna() & trades["close_price"].isna()
    if is_bad.any():
        raise DataError(
            f"{source}, row {is_bad.idxmax()}: this trade lacks a volume or a price, or closes "
            "before it opens. Mend it, or save the history again."
        )


def _from_deals(table: pd.DataFrame, source: str) -> History:
    # The terminal's order is kept: its balances and streaks follow that, not the times.
    deals = table[table["side"].notna()]
    words = deals["direction"].str.lower()
    # Whatever the word for it, an entry never has a profit.
    ever_profits = (deals["profit"] != 0).groupby(words).transform("any")
    entry = words.map(_ENTRIES).fillna(ever_profits.map({True: "out", False: "in"}))

    before = deals["balance"] - deals[_MONEY].sum(axis=1)
    transfer = (before - deals["balance"].shift()).round(8).fillna(0.0)
    follows_a_deal = table["side"].shift().notna()[deals.index]
    is_wrong = before.isna() | (follows_a_deal & (transfer.abs() > 0.011))
    if is_wrong.any():
        raise DataError(
            f"{source}, row {is_wrong.idxmax()}: the balance does not follow from the row before, "
            "so deals are missing or were edited. Save the report again, with all its deals."
        )
    deals = deals.assign(entry=entry, transfer=transfer.mask(follows_a_deal, 0.0))[_DEAL_COLUMNS]
    return History(source, round(before.iloc[0], 8), deals, pair_deals(deals), "fee" in table)


def _from_positions(table: pd.DataFrame, source: str) -> History:
    closed = table[table["side"].notna() & table["close_time"].notna()]
    if closed.empty:
        raise DataError(f"{source} holds no closed position. Save a period in which there is one.")
    closed = closed.assign(lots=np.fmin(closed["lots"], closed.get("close_lots", np.nan)))
    # The file does not say when commission was charged, so all of it goes to the exit.
    entries = closed.assign(entry="in", **dict.fromkeys(_MONEY, 0.0))
    exits = closed.assign(
        entry="out",
        time=closed["close_time"],
        price=closed["close_price"],
        side=closed["side"].map(_OPPOSITE),
    )
    deals = pd.concat([entries, exits], ignore_index=True).sort_values("time", kind="stable")

    # Credit is lent, and is no part of the balance.
    paid = table[(table["symbol"] == "") & (table["type"] != "credit")].sort_values("time")
    total = np.r_[0.0, paid["profit"].cumsum()][paid["time"].searchsorted(deals["time"], "right")]
    deals = deals.assign(transfer=np.diff(total, prepend=total[0]))[_DEAL_COLUMNS]
    positions = closed.rename(columns={"time": "open_time", "price": "open_price"})[COLUMNS]
    return History(source, float(total[0]), deals, positions)


def _agreement(history: History) -> float:
    """How many more positions earned what their side and prices say than the opposite."""
    held = history.positions
    move = (held["close_price"] - held["open_price"]) * np.where(held["side"] == "buy", 1, -1)
    return float(np.sign(move * held["profit"]).sum())
