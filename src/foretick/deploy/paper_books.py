"""An account that exists only in the tester's books, behind the terminal's calls for trading."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from foretick.deploy import terminal_codes as codes
from foretick.deploy.runner_account import END_OF_TEST, REASONS
from foretick.market.timeframes import epoch_seconds
from foretick.trading.books import (
    DEAL,
    TICKET,
    Books,
    Fill,
    Reason,
    close_volume,
    equity_at,
    new_accounts,
    sum_tickets,
)
from foretick.trading.fills import fill_order
from foretick.trading.money import in_cents, profit_of
from foretick.trading.planner import Order
from foretick.trading.step import step
from foretick.trading.terms import Event, tidy
from foretick.trading.venue import Venue

_NO_ORDER = Order(float("nan"), 0.0, 0.0, Event.NONE)
_REASON_CODES = {name: code for code, name in REASONS.items()}


class PaperBooks:
    """Subclasses say what the market is: `use` a venue, `advance` to its bars, and set `tick`."""

    tick: Any

    def __init__(self, venue: Venue, stop: int, tickets: int, magic: int, login: int) -> None:
        self.magic, self.login = magic, login
        # Not a NumPy record, whose method `take` would hide the field of that name.
        blank = new_accounts(1, venue.deposit)[0]
        self.account = SimpleNamespace(**dict(zip(blank.dtype.names, blank.item(), strict=True)))
        self.tickets = np.zeros(tickets, TICKET).view(np.recarray)
        self._books = Books(
            self.account, self.tickets, np.zeros(tickets + 1, DEAL).view(np.recarray)
        )
        self.deals: list[SimpleNamespace] = []
        self.last_ticket = 0
        # When each position was opened. Its number stands in the ticket's `bar`.
        self.opened: dict[int, int] = {}
        self.use(venue, stop)

    def use(self, venue: Venue, stop: int) -> None:
        self.venue, self.desk = venue, venue.desk(None, stop)
        self.stamps = epoch_seconds(venue.bars.index)

    def advance(self, bar: int) -> None:
        """Trade out the bars before `bar`, with the tester's own step."""
        while self.account.bar < bar:
            step(self._books, _NO_ORDER, self.desk)
            self._take_deals(None)

    def fill_spread(self) -> float:
        return self.tick.ask - self.tick.bid

    def account_info(self) -> SimpleNamespace:
        account, broker = self.account, self.desk.broker
        equity = equity_at(account, self._exit_price, self._price_value, broker)
        return SimpleNamespace(
            login=self.login,
            currency=self.venue.currency,
            currency_digits=round(np.log10(broker.cents)),
            margin_mode=codes.HEDGING if self.venue.account.hedging else codes.NETTING,
            balance=float(account.balance),
            equity=float(in_cents(equity, broker)),
        )

    def positions_get(self, *, symbol: str) -> list[SimpleNamespace]:
        valued = self._exit_price, self._price_value, self.desk.broker
        return [
            SimpleNamespace(
                ticket=int(each.bar),
                identifier=int(each.bar),
                time=self.opened[each.bar],
                type=codes.BUY if each.lots > 0 else codes.SELL,
                magic=self.magic,
                volume=abs(float(each.lots)),
                price_open=float(each.price),
                sl=float(self.account.stop),
                tp=float(self.account.take),
                swap=float(each.swap),
                profit=float(profit_of(each.lots, each.price, *valued)),
            )
            for each in self.tickets[: self.account.tickets]
        ]

    def orders_get(self, *, symbol: str) -> tuple[()]:
        return ()

    def history_deals_get(self, since: int, until: int) -> list[SimpleNamespace]:
        self.deals = [deal for deal in self.deals if deal.time >= since]
        return self.deals

    def order_send(self, request: dict[str, Any]) -> SimpleNamespace:
        desk, books, retcode = self.desk, self._books, codes.DONE
        self.last_ticket += 1
        at = Fill(self.last_ticket, self.tick.bid, self.fill_spread(), self._price_value)
        volume = request.get("volume", 0.0)
        if volume and "position" in request:
            index = self.tickets.bar[: self.account.tickets].tolist().index(request["position"])
            at = at._replace(price=at.price + at.spread * (request["type"] == codes.BUY))
            close_volume(books, index, volume, at, Reason.SIGNAL, desk.contract, desk.broker)
            sum_tickets(books)
        else:
            change = volume if request.get("type") == codes.BUY else -volume
            order = Order(
                tidy(self.account.lots + change), request["sl"], request["tp"], Event.NONE
            )
            counts = np.zeros_like(desk.counts)
            fill_order(books, order, at, desk.contract, desk.broker, counts)
            if self.account.lots != order.lots:
                is_poor = counts[Event.REFUSED_FOR_MARGIN]
                retcode = codes.NO_MONEY if is_poor else codes.INVALID_STOPS
        self._take_deals(self.tick.time)
        is_dealt = retcode == codes.DONE and volume
        price = self.deals[-1].price if is_dealt else 0.0
        return SimpleNamespace(retcode=retcode, volume=volume if is_dealt else 0.0, price=price)

    @property
    def _exit_price(self) -> float:
        return self.tick.ask if self.account.lots < 0 else self.tick.bid

    @property
    def _price_value(self) -> float:
        return float(self.desk.tape.price_value[self.account.bar])

    def _take_deals(self, now: int | None) -> None:
        """Move the books' new deals to the history. Without `now`, each has its bar's stamp."""
        for deal in self._books.journal[: self.account.deals]:
            reason, position = Reason(deal.reason), int(deal.open_bar)
            time = int(self.stamps[deal.bar]) if now is None else now
            self.opened.setdefault(position, time)
            self.last_ticket += 1
            record = SimpleNamespace(
                ticket=self.last_ticket,
                position_id=position,
                symbol=self.venue.symbol.name,
                magic=self.magic,
                time=time,
                type=codes.BUY if deal.lots > 0 else codes.SELL,
                entry=codes.ENTRY_IN if reason == Reason.ENTRY else codes.ENTRY_OUT,
                reason=_REASON_CODES.get(reason.name.lower(), codes.REASON_EXPERT),
                comment=END_OF_TEST if reason == Reason.END_OF_TEST else "",
                volume=abs(float(deal.lots)),
                fee=0.0,
                **{name: float(deal[name]) for name in ("price", "profit", "commission", "swap")},
            )
            self.deals.append(record)
        if self.account.deals and not self.account.tickets:
            self.opened.clear()
        self.account.deals = 0
