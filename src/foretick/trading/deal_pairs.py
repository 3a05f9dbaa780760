"""Which entry each exit closed. A report's deals do not say, but their profits give it away."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

COLUMNS = [
    "symbol",
    "side",
    "lots",
    "open_time",
    "open_price",
    "close_time",
    "close_price",
    "profit",
]
DUST = 1e-9
# Brokers allow some hundreds of open positions; the bound keeps a freak file from taking hours.
MOST_CANDIDATES = 500


@dataclass(eq=False)
class _Ticket:
    time: pd.Timestamp
    price: float
    lots: float


def pair_deals(deals: pd.DataFrame) -> pd.DataFrame:
    """A row of `COLUMNS` for each volume that was both opened and closed within `deals`."""
    deals = deals.sort_values("time", kind="stable")
    # Profit per lot and unit of price, learned first from exits that had one candidate.
    first = _pair(deals, {})
    sure = first[first["is_sure"] & (first["profit"] != 0)]
    implied = sure["profit"] / (sure["lots"] * (sure["close_price"] - sure["open_price"]))
    values = implied[np.isfinite(implied)].abs().groupby(sure["symbol"]).median().to_dict()
    return _pair(deals, values)[COLUMNS]


def _pair(deals: pd.DataFrame, values: dict[str, float]) -> pd.DataFrame:
    books: dict[tuple[str, str], list[_Ticket]] = defaultdict(list)
    rows = []
    for deal in deals.itertuples():
        left = deal.lots
        if deal.entry != "in":
            side = "buy" if deal.side == "sell" else "sell"
            tickets = books[deal.symbol, side]
            is_sure = len(tickets) == 1 and deal.entry == "out"
            while tickets and left > DUST:
                ticket = _likeliest(tickets, deal, left, values.get(deal.symbol))
                lots = min(left, ticket.lots)
                opened, closed = (ticket.time, ticket.price), (deal.time, deal.price)
                profit = deal.profit * lots / deal.lots
                rows.append((deal.symbol, side, round(lots, 8), *opened, *closed, profit, is_sure))
                left, ticket.lots = left - lots, ticket.lots - lots
                if ticket.lots <= DUST:
                    tickets.remove(ticket)
        if deal.entry != "out" and left > DUST:
            books[deal.symbol, deal.side].append(_Ticket(deal.time, deal.price, left))
    kinds = dict.fromkeys(["lots", "open_price", "close_price", "profit"], "float64")
    kinds |= {"open_time": "M8[us]", "close_time": "M8[us]", "is_sure": "bool"}
    return pd.DataFrame(rows, columns=[*COLUMNS, "is_sure"]).astype(kinds)


def _likeliest(tickets: list[_Ticket], deal: Any, lots: float, value: float | None) -> _Ticket:
    """The ticket that best explains the exit's profit; of equals, the oldest."""
    large_enough = [each for each in tickets[:MOST_CANDIDATES] if each.lots >= lots - DUST]
    whole = [each for each in large_enough if each.lots <= lots + DUST]
    if value is None or not large_enough:
        return (whole or tickets)[0]
    side = 1 if deal.side == "sell" else -1

    def miss(ticket: _Ticket) -> float:
        return round(abs(side * (deal.price - ticket.price) * lots * value - deal.profit), 2)

    best = min(whole or large_enough, key=miss)
    # A partial close of a larger ticket wins only by matching to the cent.
    return best if miss(best) <= 0.01 else next((t for t in large_enough if miss(t) <= 0.01), best)
