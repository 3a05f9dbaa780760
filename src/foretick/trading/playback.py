"""Orders that are known beforehand, run through the step in one compiled loop."""

import math
from typing import NamedTuple

import numpy as np

from foretick.trading.books import DEAL, TICKET, Books, Records, new_accounts
from foretick.trading.compiled import Kernel
from foretick.trading.planner import Order, is_halted, limit_order
from foretick.trading.settings import Limits
from foretick.trading.step import Desk, look, step
from foretick.trading.terms import Event, Floats, Integers
from foretick.trading.venue import Venue


class Rows(NamedTuple):
    """Orders and the rising bars that they belong to. No `bars`: there is a row for every bar."""

    bars: Integers
    lots: Floats
    stop: Floats
    take: Floats


class Played(NamedTuple):
    balance: Floats
    equity: Floats
    journal: Records
    counts: Integers
    log: Floats
    """For each bar, the order as sent (lots, stop, take) and the position that it left."""


def play(
    venue: Venue,
    rows: Rows,
    start: int,
    stop: int,
    limits: Limits | None = None,
    *,
    journal: bool = True,
    log: bool = False,
) -> Played:
    if not 0 <= start < stop:
        raise IndexError(f"A test cannot run from bar {start} up to bar {stop}.")
    desk, count = venue.desk(limits, stop), stop - start
    account = new_accounts(1, venue.deposit)
    account["bar"] = start
    tickets = np.zeros(venue.most_tickets(len(rows.lots)), TICKET)
    # An order opens at most one ticket, which is closed once, or else closes part of one ticket.
    deals = np.empty(2 * len(rows.lots) if journal else 0, DEAL)
    closes, logged = np.empty((2, count)), np.empty((count if log else 0, 4))
    is_limited = limits is not None and limits != Limits()
    _play.run(desk, account, tickets, deals, rows, is_limited, closes, logged)
    return Played(closes[0], closes[1], deals[: account["deals"][0]], desk.counts, logged)


@Kernel
def _play(
    desk: Desk,
    accounts: Records,
    tickets: Records,
    journal: Records,
    rows: Rows,
    is_limited: bool,
    closes: Floats,
    log: Floats,
) -> None:
    account = accounts[0]
    books = Books(account, tickets, journal)
    row = 0
    for index in range(closes.shape[1]):
        order = Order(math.nan, 0.0, 0.0, Event.NONE)
        if row < len(rows.lots) and (len(rows.bars) == 0 or rows.bars[row] == account.bar):
            order = Order(rows.lots[row], rows.stop[row], rows.take[row], Event.NONE)
            row += 1
        if is_limited:
            held, quote, guard = look(account, desk)
            if is_halted(guard):
                order = Order(0.0, 0.0, 0.0, Event.HALTED_BY_LOSS)
            elif order.lots == order.lots:
                order = limit_order(order, 0.0, held, quote, desk.contract, desk.caps)
            desk.counts[order.event.value] += 1
        closes[0, index], closes[1, index] = step(books, order, desk)
        if len(log) > 0:
            log[index, 0], log[index, 1], log[index, 2] = order.lots, order.stop, order.take
            log[index, 3] = account.held
