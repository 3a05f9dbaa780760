"""The runner's own part of an account, read afresh from the terminal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from foretick import progress
from foretick.deploy import terminal_codes as codes
from foretick.deploy.journal import Journal
from foretick.deploy.journal_records import Dealt, Started, Transferred
from foretick.deploy.terminal import Terminal
from foretick.errors import ForetickError
from foretick.market.timeframes import DAY
from foretick.trading.planner import Position, Quote
from foretick.trading.terms import (
    CFD,
    CFD_INDEX,
    CFD_LEVERAGE,
    FOREX,
    FOREX_NO_LEVERAGE,
    Contract,
    tidy,
)

END_OF_TEST = "end of test"
REASONS = {
    codes.REASON_SL: "stop_loss",
    codes.REASON_TP: "take_profit",
    codes.REASON_STOP_OUT: "stop_out",
}


class Snapshot(NamedTuple):
    """The account and the market at one moment, in the package's records."""

    account: Any
    symbol: Any
    tick: Any
    tickets: list[Any]
    """Our positions, oldest first."""
    orders: list[Any]
    """Our orders that the broker is still working on."""
    is_shared: bool
    """The account nets, and its position in the symbol is someone else's."""
    contract: Contract

    @property
    def quote(self) -> Quote:
        value = price_value(self.symbol, self.account.currency, self.tick.bid)
        return Quote(self.tick.bid, self.tick.ask, value, self.account.equity)

    @property
    def held(self) -> Position:
        lots = tidy(sum(map(signed_lots, self.tickets)))
        if lots == 0:
            return Position(0.0, 0.0, 0.0, 0.0)
        entry = sum(signed_lots(each) * each.price_open for each in self.tickets) / lots
        stops = [each.sl for each in self.tickets if each.sl > 0]
        tightest = (max if lots > 0 else min)(stops, default=0.0)
        return Position(lots, entry, tightest, self.tickets[0].tp)


def signed_lots(record: Any) -> float:
    return record.volume if record.type == codes.BUY else -record.volume


def price_value(symbol: Any, currency: str, bid: float) -> float:
    """Account money per lot per 1.0 of price. The broker's tick value is the last resort."""
    is_pair = symbol.trade_calc_mode in (FOREX, FOREX_NO_LEVERAGE)
    is_by_contract = is_pair or symbol.trade_calc_mode in (CFD, CFD_INDEX, CFD_LEVERAGE)
    if is_by_contract and symbol.currency_profit == currency:
        return symbol.trade_contract_size
    if is_pair and symbol.currency_base == currency:
        return symbol.trade_contract_size * (1 / bid)
    return symbol.trade_tick_value / tick_size(symbol)


def tick_size(symbol: Any) -> float:
    return symbol.trade_tick_size or symbol.point


class Account:
    def __init__(self, terminal: Terminal, journal: Journal, started: Started) -> None:
        self.terminal, self.journal, self.started = terminal, journal, started
        self.name = started.symbol.name

    def read(self) -> Snapshot:
        """Journal the new deals, then read the rest, which is so no older than they are."""
        call, started = self.terminal.call, self.started
        self._check_login(call("account_info"))
        tick = call("symbol_info_tick", self.name)
        self.record_deals(tick.time)
        orders = [o for o in call("orders_get", symbol=self.name) if o.magic == started.magic]
        positions = call("positions_get", symbol=self.name)
        own = [each for each in positions if each.magic == started.magic]
        account, symbol = call("account_info"), call("symbol_info", self.name)
        self._check_login(account)
        contract = Contract(
            point=started.symbol.point,
            tick=tick_size(symbol),
            stops_distance=symbol.trade_stops_level * started.symbol.point,
            volume_min=symbol.volume_min,
            volume_step=symbol.volume_step,
            volume_max=symbol.volume_max,
            commission=started.account.commission or 0.0,
        )
        is_shared = account.margin_mode != codes.HEDGING and len(own) < len(positions)
        own.sort(key=lambda each: (each.time, each.ticket))
        return Snapshot(account, symbol, tick, own, orders, is_shared, contract)

    def record_deals(self, now: int) -> None:
        memory = self.journal.memory
        # The window is padded: the server's clock is not this computer's.
        window = max(memory.seen_until - DAY, 0), max(now, memory.seen_until) + 2 * DAY
        deals: Sequence[Any] = self.terminal.call("history_deals_get", *window)
        new = (each for each in deals if each.ticket not in memory.deals)
        for deal in sorted(new, key=lambda each: (each.time, each.ticket)):
            # A position that was closed by hand is closed under no magic number.
            is_own = deal.magic == self.started.magic or deal.position_id in memory.positions
            if deal.type in codes.TRANSFERS:
                self.journal.write(Transferred(deal.ticket, deal.time, deal.profit))
            elif is_own and deal.symbol == self.name and deal.type in (codes.BUY, codes.SELL):
                self._record(deal)

    def _record(self, deal: Any) -> None:
        is_end = deal.comment == END_OF_TEST
        record = Dealt(
            ticket=deal.ticket,
            position=deal.position_id,
            time=deal.time,
            lots=signed_lots(deal),
            price=deal.price,
            reason="end_of_test" if is_end else REASONS.get(deal.reason, "signal"),
            profit=deal.profit,
            commission=deal.commission + deal.fee,
            swap=deal.swap,
        )
        self.journal.write(record)
        side, price = "bought" if record.lots > 0 else "sold", f"{deal.price:.10g}"
        result = "" if deal.entry == codes.ENTRY_IN else f", profit {deal.profit:+,.2f}"
        reason = record.reason.replace("_", " ")
        progress.say(f"  {side} {deal.volume:g} at {price} ({reason}){result}")

    def _check_login(self, account: Any) -> None:
        """The switches for real money were checked for one account only."""
        if account.login != self.started.login:
            raise ForetickError(
                f"The terminal has changed from account {self.started.login} to {account.login}, "
                "so the runner has stopped. Start it again on the account that you mean."
            )
