"""Many independent accounts, advanced in lockstep by their decisions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from foretick.trading.books import DEAL, TICKET, Books, Records, new_accounts
from foretick.trading.compiled import Kernel
from foretick.trading.money import margin_of
from foretick.trading.settings import Limits
from foretick.trading.step import ACCOUNT_FIELDS, Desk, act, write_fields
from foretick.trading.terms import Floats, Integers
from foretick.trading.venue import Venue

__all__ = ["ACCOUNT_FIELDS", "Accounts"]

NO_JOURNAL = np.empty(0, DEAL)


class Accounts:
    """Accounts that start with the venue's deposit, each at the open of its own bar.

    `lots` gives each a position that it already holds, at no cost and with no levels. An account
    that reaches the close before `stop` is closed out there, and then stands still.
    With room for one ticket each they are netting accounts; a hedging account's equity differs
    from theirs only by rounding.
    """

    def __init__(
        self,
        venue: Venue,
        limits: Limits | None,
        bars: ArrayLike,
        lots: ArrayLike | None = None,
        *,
        stop: int | None = None,
        tickets: int = 1,
    ) -> None:
        self.venue = venue
        self.desk = venue.desk(limits, len(venue.bars) if stop is None else stop)
        count = np.size(bars)
        self._blank = new_accounts(1, venue.deposit)
        self.records = self._blank.repeat(count)
        self.tickets = np.zeros((count, tickets), TICKET)
        self.orders = np.empty((count, 3))
        """The (lots, stop price, take price) that the last `advance` sent."""
        self._fields = np.empty((count, len(ACCOUNT_FIELDS)))
        self._fields_are_stale = True
        self.records["bar"] = self._checked(bars)
        if lots is not None:
            self._hold(np.asarray(lots, np.float64))

    @property
    def bar(self) -> Integers:
        return self.records["bar"].astype(np.int64)

    def fields(self) -> Floats:
        """`ACCOUNT_FIELDS` as known at each account's open, a row per account."""
        if self._fields_are_stale:
            self._run(np.empty((0, 3)))
        return self._fields.copy()

    def advance(self, decisions: ArrayLike | Sequence[Sequence[float]]) -> Floats:
        """Trade one bar. Gives each account's change of equity, valued at the mid price."""
        rows = np.asarray(decisions, np.float64)
        if rows.shape != self.orders.shape:
            raise ValueError(f"Expected decisions of shape {self.orders.shape}, not {rows.shape}.")
        return self._run(rows)

    def reset(self, which: ArrayLike, bars: ArrayLike) -> None:
        """Start again, flat and with the deposit, the accounts that a mask or indices pick."""
        which, bars = np.asarray(which), self._checked(bars)
        self.records[which] = self._blank[0]
        self.records["bar"][which] = bars
        self._fields_are_stale = True

    def _run(self, decisions: Floats) -> Floats:
        changes = np.zeros(len(decisions))
        books = self.records, self.tickets, NO_JOURNAL
        _advance.run(self.desk, *books, decisions, self.orders, changes, self._fields)
        self._fields_are_stale = False
        return changes

    def _checked(self, bars: ArrayLike) -> Integers:
        indices = np.asarray(bars, np.int64)
        if indices.size and not 0 <= indices.min() <= indices.max() < self.desk.stop:
            raise IndexError(f"Accounts must start on bars 0 to {self.desk.stop - 1}.")
        return indices

    def _hold(self, lots: Floats) -> None:
        tape, contract, broker = self.desk.tape, self.desk.contract, self.desk.broker
        records, ticket, bars = self.records, self.tickets[:, 0], self.bar
        steps = np.round(
            lots.clip(-contract.volume_max, contract.volume_max) / contract.volume_step
        )
        lots = np.round(steps * contract.volume_step, 8)
        lots = np.where(np.abs(lots) < contract.volume_min, 0.0, lots)
        price = tape.open[bars] + tape.quoted_spread[bars] * (lots < 0)
        records["tickets"], ticket["bar"] = lots != 0, bars
        records["lots"] = ticket["lots"] = lots
        records["entry"] = ticket["price"] = price
        records["margin"] = ticket["margin"] = margin_of(
            lots, price, tape.price_value[bars], broker
        )


@Kernel
def _advance(
    desk: Desk,
    accounts: Records,
    tickets: Records,
    journal: Records,
    decisions: Floats,
    orders: Floats,
    changes: Floats,
    fields: Floats,
) -> None:
    for index in range(len(accounts)):
        books = Books(accounts[index], tickets[index], journal)
        if len(decisions) > 0 and books.account.bar < desk.stop:
            decision = decisions[index, 0], decisions[index, 1], decisions[index, 2]
            order, changes[index] = act(books, decision, desk)
            orders[index, 0], orders[index, 1], orders[index, 2] = (
                order.lots,
                order.stop,
                order.take,
            )
        write_fields(books, desk, fields[index])
