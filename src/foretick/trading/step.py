"""The one step that takes an account from one bar's open to the next.

An account stands at the open of its bar, once the night's swap is due and the gap has closed what
it closes. That is what an Expert Advisor sees on the bar's first tick.
"""

from typing import NamedTuple

from foretick.market.timeframes import DAY, HOUR
from foretick.trading.books import Books, Fill, Reason, Record, equity_at
from foretick.trading.compiled import inlined
from foretick.trading.fills import close_oldest, fill_levels, fill_order
from foretick.trading.money import in_cents, value_at
from foretick.trading.planner import Guard, Order, Position, Quote, plan_order, watch_losses
from foretick.trading.terms import Broker, Caps, Contract, Floats, Integers, Tape

ACCOUNT_FIELDS = (
    "lots",
    "balance",
    "equity",
    "profit",
    "age_hours",
    "previous_balance",
    "previous_equity",
    "price_value",
    "spread",
)


class Desk(NamedTuple):
    """What the accounts of one test share."""

    tape: Tape
    contract: Contract
    broker: Broker
    caps: Caps
    stop: int
    """Positions are closed at the close of the bar before this one."""
    counts: Integers
    """Indexed by `Event`."""


@inlined
def step(books: Books, order: Order, desk: Desk) -> tuple[float, float]:
    """Fill `order` (NaN lots: none), and trade out the bar. Gives its last balance and equity."""
    account, tape, contract, broker = books.account, desk.tape, desk.contract, desk.broker
    bar = int(account.bar)
    account.bar = bar + 1
    value = tape.price_value[bar]
    if order.lots == order.lots:
        at_open = Fill(bar, tape.open[bar], tape.open_spread[bar], value)
        fill_order(books, order, at_open, contract, broker, desk.counts)
    account.held = account.lots
    if account.lots != 0:
        fill_levels(books, tape, bar, False, contract, broker)
    if account.lots == 0:
        return account.balance, account.balance

    spread = tape.close_spread[bar]
    price = tape.close[bar] + (spread if account.lots < 0 else 0.0)
    if bar + 1 == desk.stop:
        at_close = Fill(bar, price, spread, value)
        close_oldest(books, abs(account.lots), at_close, Reason.END_OF_TEST, contract, broker)
        return account.balance, account.balance

    closing = account.balance, in_cents(equity_at(account, price, value, broker), broker)
    if tape.nights[bar + 1] > 0:
        _charge_swap(books, tape, bar + 1, broker)
    fill_levels(books, tape, bar + 1, True, contract, broker)
    return closing


@inlined
def _charge_swap(books: Books, tape: Tape, bar: int, broker: Broker) -> None:
    account = books.account
    rate = tape.swap_long[bar] if account.lots > 0 else tape.swap_short[bar]
    per_lot = rate * tape.nights[bar] * value_at(tape.open[bar], tape.price_value[bar], broker)
    for index in range(account.tickets):
        ticket = books.tickets[index]
        swap = per_lot * abs(ticket.lots)
        ticket.swap += swap
        account.swap += swap


@inlined
def look(account: Record, desk: Desk) -> tuple[Position, Quote, Guard]:
    """What the planner is given at the account's bar. Moves the loss limits on to that bar."""
    quote = _quote(account, int(account.bar), desk)
    guard = Guard(account.day, account.day_equity, account.peak_equity, account.halted_until)
    day = float(desk.tape.seconds[account.bar] // DAY)
    guard = watch_losses(guard, day, quote.equity, desk.caps)
    account.day, account.day_equity, account.peak_equity, account.halted_until = guard
    return Position(account.lots, account.entry, account.stop, account.take), quote, guard


@inlined
def act(books: Books, decision: tuple[float, float, float], desk: Desk) -> tuple[Order, float]:
    """Plan and fill a decision. Gives its order, and the change of equity at the mid price."""
    account = books.account
    before = _mid_equity(account, desk)
    held, quote, guard = look(account, desk)
    order = plan_order(decision, held, quote, desk.contract, desk.caps, guard)
    desk.counts[order.event.value] += 1
    account.previous_balance, account.previous_equity = account.balance, quote.equity
    step(books, order, desk)
    return order, _mid_equity(account, desk) - before


@inlined
def write_fields(books: Books, desk: Desk, fields: Floats) -> None:
    """Write `ACCOUNT_FIELDS`. An account that has finished is shown on its last bar."""
    account, tape = books.account, desk.tape
    bar = min(int(account.bar), desk.stop - 1)
    quote = _quote(account, bar, desk)
    opened = int(books.tickets[0].bar) if account.tickets > 0 else bar
    fields[0] = account.lots
    fields[1] = account.balance
    fields[2] = quote.equity
    fields[3] = quote.equity - account.balance
    fields[4] = (tape.seconds[bar] - tape.seconds[opened]) / HOUR
    fields[5] = account.previous_balance
    fields[6] = account.previous_equity
    fields[7] = quote.price_value
    fields[8] = tape.quoted_spread[bar]


@inlined
def _quote(account: Record, bar: int, desk: Desk) -> Quote:
    tape = desk.tape
    bid, value = tape.open[bar], tape.price_value[bar]
    ask = bid + tape.quoted_spread[bar]
    equity = equity_at(account, ask if account.lots < 0 else bid, value, desk.broker)
    return Quote(bid, ask, value, in_cents(equity, desk.broker))


@inlined
def _mid_equity(account: Record, desk: Desk) -> float:
    if account.lots == 0:
        return account.balance
    tape, bar = desk.tape, account.bar
    mid = tape.open[bar] + tape.open_spread[bar] / 2
    return equity_at(account, mid, tape.price_value[bar], desk.broker)
