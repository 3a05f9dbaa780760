"""An account's books: its balance, its open tickets and the journal of its deals."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from foretick.trading.compiled import jitable
from foretick.trading.money import in_cents, margin_of, profit_of, value_at
from foretick.trading.planner import Guard
from foretick.trading.terms import Broker, Contract, tidy

# One row of a structured array, or the array. Compiled code reads its fields as attributes.
Record = Any
Records = Any


def _layout(integers: str, floats: str) -> np.dtype:
    fields = [(name, "i4") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


# lots (signed), entry, swap and margin sum up the open tickets, which share one stop and take.
# `held` is the position just after the last open that was traded.
ACCOUNT = _layout(
    "bar tickets deals",
    "balance lots entry swap margin stop take held previous_balance previous_equity "
    + " ".join(Guard._fields),
)
# A ticket's commission is what its entry paid and no closing deal has yet accounted for.
TICKET = _layout("bar", "lots price margin commission swap")
# A deal's lots are positive for a buy; `spread` is the money that a buy paid above the bid.
DEAL = _layout(
    "bar reason open_bar", "lots price open_price profit commission open_commission swap spread"
)


class Reason(IntEnum):
    """Why a deal was made. All but the first close volume."""

    ENTRY = -1
    SIGNAL = 0
    STOP_LOSS = 1
    TAKE_PROFIT = 2
    STOP_OUT = 3
    END_OF_TEST = 4


class Books(NamedTuple):
    account: Record
    tickets: Records
    """Oldest first. Once it is full, additions join the last ticket: one ticket is netting."""
    journal: Records
    """Where deals are written; empty if they are not wanted."""


class Fill(NamedTuple):
    """When and at what price a deal is made, and the spread and price value then."""

    bar: int
    price: float
    spread: float
    price_value: float


def new_accounts(count: int, deposit: float) -> Records:
    blank = np.zeros(1, ACCOUNT)
    for name in ("balance", "previous_balance", "previous_equity"):
        blank[name] = deposit
    for name, value in Guard()._asdict().items():
        blank[name] = value
    return blank.repeat(count)


@jitable
def open_volume(books: Books, lots: float, fill: Fill, contract: Contract, broker: Broker) -> None:
    account, tickets = books.account, books.tickets
    commission = in_cents(-abs(lots) * contract.commission, broker)
    if account.tickets < len(tickets):
        ticket = tickets[account.tickets]
        account.tickets += 1
        ticket.bar, ticket.price = fill.bar, fill.price
        ticket.lots = ticket.margin = ticket.commission = ticket.swap = 0.0
    ticket = tickets[account.tickets - 1]
    ticket.lots = tidy(ticket.lots + lots)
    ticket.price += (fill.price - ticket.price) * lots / ticket.lots
    ticket.margin += margin_of(lots, fill.price, fill.price_value, broker)
    ticket.commission += commission
    _book(books, ticket, lots, fill, Reason.ENTRY, (0.0, commission, 0.0, 0.0), broker)


@jitable
def close_volume(
    books: Books,
    index: int,
    volume: float,
    fill: Fill,
    reason: Reason,
    contract: Contract,
    broker: Broker,
) -> None:
    """Close `volume` of one ticket. Call `sum_tickets` after the last deal."""
    ticket = books.tickets[index]
    share = volume / abs(ticket.lots)
    lots = volume if ticket.lots > 0 else -volume
    profit = in_cents(profit_of(lots, ticket.price, fill.price, fill.price_value, broker), broker)
    commission = in_cents(-volume * contract.commission, broker)
    open_commission = in_cents(ticket.commission * share, broker)
    swap = in_cents(ticket.swap * share, broker)
    ticket.lots = tidy(ticket.lots - lots)
    ticket.margin *= 1 - share
    ticket.commission -= open_commission
    ticket.swap -= swap
    _book(books, ticket, -lots, fill, reason, (profit, commission, open_commission, swap), broker)


@jitable
def sum_tickets(books: Books) -> None:
    """Drop the closed tickets and bring the account's sums up to date."""
    account, tickets = books.account, books.tickets
    count = 0
    lots = cost = swap = margin = 0.0
    for index in range(account.tickets):
        ticket = tickets[index]
        if ticket.lots != 0:
            lots += ticket.lots
            cost += ticket.lots * ticket.price
            swap += ticket.swap
            margin += ticket.margin
            tickets[count] = ticket
            count += 1
    account.tickets, account.lots, account.swap, account.margin = count, tidy(lots), swap, margin
    if count > 0:
        account.entry = cost / lots
    else:
        account.entry = account.stop = account.take = 0.0


@jitable
def equity_at(account: Record, price: float, price_value: float, broker: Broker) -> float:
    profit = profit_of(account.lots, account.entry, price, price_value, broker)
    return account.balance + account.swap + profit


@jitable
def _book(
    books: Books,
    ticket: Record,
    lots: float,
    fill: Fill,
    reason: Reason,
    money: tuple[float, float, float, float],
    broker: Broker,
) -> None:
    account = books.account
    profit, commission, open_commission, swap = money
    account.balance = in_cents(account.balance + profit + commission + swap, broker)
    if account.deals < len(books.journal):
        deal = books.journal[account.deals]
        account.deals += 1
        deal.bar, deal.reason, deal.lots, deal.price = fill.bar, reason.value, lots, fill.price
        deal.open_bar, deal.open_price = ticket.bar, ticket.price
        deal.profit, deal.swap = profit, swap
        deal.commission, deal.open_commission = commission, open_commission
        deal.spread = max(lots, 0.0) * fill.spread * value_at(fill.price, fill.price_value, broker)
