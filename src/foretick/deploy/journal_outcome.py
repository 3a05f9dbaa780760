"""A journal's real deals, in the shape of a test's outcome."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np
import pandas as pd

from foretick.deploy.journal_records import (
    Answered,
    Closed,
    Dealt,
    Decided,
    Finished,
    Record,
    Started,
)
from foretick.deploy.journal_venue import venue_of
from foretick.deploy.terminal import frame_of
from foretick.deploy.terminal_codes import NO_MONEY
from foretick.errors import DataError
from foretick.market.series import COLUMNS
from foretick.market.timeframes import epoch_seconds
from foretick.settings import build
from foretick.trading.books import DEAL, Reason, Records
from foretick.trading.money import in_cents, profit_of, value_at
from foretick.trading.outcome import Outcome, counts_of
from foretick.trading.playback import Played, Rows
from foretick.trading.settings import AccountSettings
from foretick.trading.terms import Event, Floats, tidy
from foretick.trading.venue import Venue

R = TypeVar("R", bound=Record)


def of_kind(records: Sequence[Record], kind: type[R]) -> list[R]:
    return [each for each in records if isinstance(each, kind)]


def outcome_of(records: Sequence[Record], venue: Venue | None = None) -> Outcome:
    """From the first decision to the last closed bar, at whose close all is valued as closed."""
    bars = [bar for each in of_kind(records, Closed) for bar in each.bars]
    plans = [each for each in of_kind(records, Decided) if bars and each.bar <= bars[-1][0]]
    if len(plans) < 2:
        raise DataError(
            f"A report needs 2 bars that were decided on and have closed; the journal has "
            f"{len(plans)}. Let the runner work for longer."
        )
    started = of_kind(records, Started)[-1]
    venue = venue or _venue(started, bars, plans)
    stamps = epoch_seconds(venue.bars.index)
    start, last = (int(at) for at in np.searchsorted(stamps, [plans[0].bar, bars[-1][0]]))

    orders = np.full((last + 1 - start, 3), np.nan)
    swaps = pd.Series(np.nan, range(start, last + 1))
    bar = None
    for each in records:
        if isinstance(each, Decided):
            bar = int(np.searchsorted(stamps, each.bar)) if each.bar <= stamps[last] else None
            if bar is not None and each.lots is not None:
                orders[bar - start] = each.lots, each.stop, each.take
        elif isinstance(each, Finished) and bar is not None:
            swaps.iat[bar - start] = each.swap
            if each.note and started.mode != "replay":
                orders[bar - start, 0] = each.lots

    ledger = _Ledger(venue, swaps.ffill().fillna(0.0))
    deals = of_kind(records, Dealt)
    # A position that was taken over has its entry, and so its result, in another record.
    earlier = {*plans[0].positions, *(d.position for d in deals if d.time < plans[0].time)}
    for deal in sorted(deals, key=lambda each: (each.time, each.ticket)):
        if deal.position not in earlier and deal.time < stamps[last] + started.bar_seconds:
            ledger.book(deal, int(np.searchsorted(stamps, deal.time, "right")) - 1)
    ledger.close_all(last)

    counts = Counter(each.event for each in plans)
    counts["refused_for_margin"] = sum(a.retcode == NO_MONEY for a in of_kind(records, Answered))
    events = np.array([counts[event.name.lower()] for event in Event])
    played = Played(*ledger.closes(), ledger.journal(), events, np.empty((0, 4)))
    rows = Rows(np.empty(0, np.int64), *orders.T)
    return Outcome(venue, start, last + 1, rows, started.limits, played, counts_of(events), True)


def _venue(started: Started, bars: Sequence[tuple[float, ...]], plans: list[Decided]) -> Venue:
    columns = dict(zip(["time", *COLUMNS], zip(*bars, strict=True), strict=True))
    frame = frame_of(columns, started.symbol.digits)
    frame.attrs["source"] = "The journal"
    known = {each.bar: each.account["price_value"] for each in plans}
    values = pd.Series(known).reindex(columns["time"]).ffill().bfill().to_numpy()
    account = build(AccountSettings, started.account, {"deposit": plans[0].account["balance"]})
    return venue_of(msgspec.structs.replace(started, account=account), frame, values)


@dataclass
class _Ticket:
    bar: int
    lots: float = 0.0
    price: float = 0.0
    commission: float = 0.0


class _Ledger:
    """Pairs each exit with its entry, by the position's number."""

    def __init__(self, venue: Venue, swaps: pd.Series) -> None:
        self._venue, self._swaps = venue, swaps
        self._open: dict[int, _Ticket] = {}
        self._deals: list[dict[str, float]] = []
        # The bar of each deal, and the balance, lots and mean entry that it left.
        self._states = [(-1, venue.deposit, 0.0, 0.0)]

    def book(self, deal: Dealt, bar: int) -> None:
        """A deal that turns a netting position round is an exit and an entry."""
        ticket = self._open.get(deal.position)
        closed = 0.0
        if ticket and ticket.lots * deal.lots < 0:
            closed = float(np.copysign(min(abs(deal.lots), abs(ticket.lots)), deal.lots))
            share = in_cents(ticket.commission * abs(closed / ticket.lots), self._venue.broker)
            ticket.lots, ticket.commission = tidy(ticket.lots + closed), ticket.commission - share
            if ticket.lots == 0:
                del self._open[deal.position]
            money = {"profit": deal.profit, "swap": deal.swap, "open_commission": share}
            self._add(deal, bar, closed, Reason[deal.reason.upper()], ticket, money)
        if opened := tidy(deal.lots - closed):
            ticket = self._open.setdefault(deal.position, _Ticket(bar, price=deal.price))
            ticket.lots = tidy(ticket.lots + opened)
            ticket.price += (deal.price - ticket.price) * opened / ticket.lots
            ticket.commission += deal.commission * (opened / deal.lots)
            self._add(deal, bar, opened, Reason.ENTRY, ticket, {})

    def close_all(self, bar: int) -> None:
        venue, held = self._venue, self._states[-1][2]
        for position, ticket in list(self._open.items()):
            price = self._closing_price(bar, ticket.lots)
            value = venue.price_value[bar]
            money = (
                profit_of(ticket.lots, ticket.price, price, value, venue.broker),
                -abs(ticket.lots) * venue.contract.commission,
                self._swaps[bar] * ticket.lots / held if held else 0.0,
            )
            profit, commission, swap = (in_cents(each, venue.broker) for each in money)
            sale = -ticket.lots, price, "end_of_test", profit, commission, swap
            self.book(Dealt(0, position, 0, *sale), bar)

    def journal(self) -> Records:
        rows = [tuple(deal.get(name, 0) for name in DEAL.names or ()) for deal in self._deals]
        return np.array(rows, DEAL)

    def closes(self) -> tuple[Floats, Floats]:
        """The balance and the equity at each bar's close."""
        venue, bars, states = self._venue, self._swaps.index.to_numpy(), np.array(self._states)
        _, balance, lots, entry = states[np.searchsorted(states[:, 0], bars, "right") - 1].T
        equity, swaps = balance.copy(), self._swaps.to_numpy()
        for at in np.flatnonzero(lots):
            price, value = self._closing_price(bars[at], lots[at]), venue.price_value[bars[at]]
            profit = profit_of(lots[at], entry[at], price, value, venue.broker)
            equity[at] = in_cents(balance[at] + swaps[at] + profit, venue.broker)
        return balance, equity

    def _closing_price(self, bar: int, lots: float) -> float:
        tape = self._venue.tape
        return tape.close[bar] + (tape.close_spread[bar] if lots < 0 else 0.0)

    def _add(
        self,
        deal: Dealt,
        bar: int,
        lots: float,
        reason: Reason,
        ticket: _Ticket,
        money: dict[str, float],
    ) -> None:
        venue, costs = self._venue, self._venue.costs
        at_open = reason in (Reason.ENTRY, Reason.SIGNAL)
        inside = costs.close if reason == Reason.END_OF_TEST else costs.inside
        value = value_at(deal.price, venue.price_value[bar], venue.broker)
        row = money | {
            "bar": bar,
            "reason": reason,
            "open_bar": ticket.bar,
            "open_price": ticket.price,
            "lots": lots,
            "price": deal.price,
            "commission": deal.commission * (lots / deal.lots),
            "spread": max(lots, 0.0) * (costs.open if at_open else inside)[bar] * value,
        }
        self._deals.append(row)
        paid = sum(row.get(name, 0.0) for name in ("profit", "commission", "swap"))
        held = tidy(sum(each.lots for each in self._open.values()))
        cost = sum(each.lots * each.price for each in self._open.values())
        balance = in_cents(self._states[-1][1] + paid, venue.broker)
        self._states.append((bar, balance, held, cost / held if held else 0.0))
