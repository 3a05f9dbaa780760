"""The rules of a fill: what an order does at the open, and what levels and the margin do later."""

import math

from foretick.trading.books import (
    Books,
    Fill,
    Reason,
    close_volume,
    equity_at,
    open_volume,
    sum_tickets,
)
from foretick.trading.compiled import inlined, jitable
from foretick.trading.money import margin_of, price_for
from foretick.trading.planner import SLACK, Order, level_at, plan_deals, ticket_share
from foretick.trading.terms import (
    Broker,
    Contract,
    Event,
    Integers,
    Tape,
    price_of,
    tidy,
    whole_lots,
)


@inlined
def fill_order(
    books: Books, order: Order, at: Fill, contract: Contract, broker: Broker, counts: Integers
) -> None:
    """Carry out `order` at a bar's open; `at.price` is the bid."""
    account = books.account
    target, stop, take = order.lots, order.stop, order.take
    if target != account.lots and target != 0:
        size = whole_lots(abs(target), contract)
        if abs(size - abs(target)) > 1e-3 * contract.volume_step:
            counts[_size_event(size, abs(target), contract).value] += 1
        target = math.copysign(size, target)

    if target != 0:
        side = 1.0 if target > 0 else -1.0
        price = at.price if target > 0 else at.price + at.spread
        slack = SLACK * contract.point
        stop_room = side * (price - stop) if stop > 0 else math.inf
        take_room = side * (take - price) if take > 0 else math.inf
        if min(stop_room, take_room) <= slack:
            # A fill at such a level would be at a price that the market is not offering.
            counts[Event.LEVEL_ON_WRONG_SIDE.value] += 1
            target = 0.0
        elif min(stop_room, take_room) < contract.stops_distance - slack:
            is_new = side * account.lots <= 0
            if stop_room < contract.stops_distance - slack and (is_new or stop != account.stop):
                counts[Event.LEVEL_MOVED_OUT.value] += 1
                stop = level_at(price, -side, stop_room, contract)
            if take_room < contract.stops_distance - slack and (is_new or take != account.take):
                counts[Event.LEVEL_MOVED_OUT.value] += 1
                take = level_at(price, side, take_room, contract)

    if target != account.lots:
        event = _trade_towards(books, target, at, contract, broker)
        counts[event.value] += 1
    if account.lots != 0:
        account.stop = stop if stop > 0 else 0.0
        account.take = take if take > 0 else 0.0


@jitable
def _size_event(size: float, asked: float, contract: Contract) -> Event:
    if asked > contract.volume_max:
        return Event.CAPPED_LOTS
    return Event.ROUNDED_LOTS if size > 0 else Event.UNDER_MINIMUM_LOT


@jitable
def _trade_towards(
    books: Books, target: float, at: Fill, contract: Contract, broker: Broker
) -> Event:
    account = books.account
    bid, ask = at, Fill(at.bar, at.price + at.spread, at.spread, at.price_value)
    to_close, to_open = plan_deals(target, account.lots, contract)
    if to_close > 0:
        fill = bid if account.lots > 0 else ask
        close_oldest(books, to_close, fill, Reason.SIGNAL, contract, broker)
    if to_open > 0:
        fill, exit_price = (ask, bid.price) if target > 0 else (bid, ask.price)
        free = equity_at(account, exit_price, at.price_value, broker) - account.margin
        needed = margin_of(to_open, fill.price, at.price_value, broker)
        if needed + to_open * contract.commission > free:
            return Event.REFUSED_FOR_MARGIN
        open_volume(books, math.copysign(to_open, target), fill, contract, broker)
        sum_tickets(books)
    return Event.NONE if account.lots == target else Event.UNDER_MINIMUM_LOT


@jitable
def close_oldest(
    books: Books, volume: float, fill: Fill, reason: Reason, contract: Contract, broker: Broker
) -> None:
    for index in range(books.account.tickets):
        share = ticket_share(abs(books.tickets[index].lots), volume, contract)
        if share > 0:
            close_volume(books, index, share, fill, reason, contract, broker)
            volume = tidy(volume - share)
    sum_tickets(books)


@inlined
def fill_levels(
    books: Books, tape: Tape, bar: int, at_open: bool, contract: Contract, broker: Broker
) -> None:
    """Close what the bar's first quote, or else the rest of the bar, closes."""
    account = books.account
    is_long = account.lots > 0
    side = 1.0 if is_long else -1.0
    spread = tape.open_spread[bar] if at_open else tape.inside_spread[bar]
    shift = 0.0 if is_long else spread
    low = (tape.open[bar] if at_open else tape.low[bar]) + shift
    high = (tape.open[bar] if at_open else tape.high[bar]) + shift
    worst, best = (low, high) if is_long else (high, low)
    value, slack = tape.price_value[bar], SLACK * contract.point

    stopped = account.stop > 0 and side * (worst - account.stop) <= slack
    taken = account.take > 0 and side * (account.take - best) <= slack
    ruined = equity_at(account, worst, value, broker) <= broker.stop_out * account.margin
    if not (stopped or taken or ruined):
        return

    gapped = at_open and not broker.fills_at_level
    stop = worst if gapped else account.stop
    take = best if gapped else account.take
    if taken and (stopped or ruined) and not at_open:
        first = 0.0 if ruined else _first_in_finer_bars(tape, bar, side, stop, take, shift, slack)
        if first == 0 and broker.fills_at_level:
            first = _first_in_generated_ticks(tape, bar)
        taken = first == side
    if taken:
        fill, reason = Fill(bar, take, spread, value), Reason.TAKE_PROFIT
    else:
        if ruined and not (stopped and at_open):
            start = Fill(bar, tape.open[bar] + shift, spread, value)
            _stop_out(books, start, stop if stopped else worst, contract, broker)
        if not stopped:
            return
        fill, reason = Fill(bar, stop, spread, value), Reason.STOP_LOSS
    close_oldest(books, abs(account.lots), fill, reason, contract, broker)


@inlined
def _first_in_finer_bars(
    tape: Tape, bar: int, side: float, stop: float, take: float, shift: float, slack: float
) -> float:
    """1 if the upper level is reached first, -1 if the lower, 0 if the finer bars cannot say."""
    if len(tape.finer_starts) == 0:
        return 0.0
    lower, upper = (stop, take) if side > 0 else (take, stop)
    end = tape.finer_starts[bar + 1]
    fell = rose = end
    for finer in range(tape.finer_starts[bar], end):
        if tape.finer_low[finer] + shift <= lower + slack:
            fell = min(fell, finer)
        if tape.finer_high[finer] + shift >= upper - slack:
            rose = min(rose, finer)
    # Finer bars that never reach a level have a hole, and it may have come first.
    if fell == rose or max(fell, rose) == end:
        return 0.0
    return 1.0 if rose < fell else -1.0


@inlined
def _first_in_generated_ticks(tape: Tape, bar: int) -> float:
    """MetaTrader takes a rising bar to its low first, and a doji against the bar before it."""
    rise = tape.close[bar] - tape.open[bar]
    if rise == 0 and bar > 0:
        rise = tape.open[bar - 1] - tape.close[bar - 1]
    return -1.0 if rise >= 0 else 1.0


@jitable
def _stop_out(books: Books, start: Fill, end: float, contract: Contract, broker: Broker) -> None:
    """As the price moves to `end`, close the worst ticket whenever the margin level is too low."""
    account, tickets = books.account, books.tickets
    side = 1.0 if account.lots > 0 else -1.0
    price, value = start.price, start.price_value
    while account.tickets > 0:
        floor = broker.stop_out * account.margin
        if equity_at(account, end, value, broker) > floor:
            return
        if equity_at(account, price, value, broker) > floor:
            loss = floor - account.balance - account.swap
            level = price_for(loss, account.lots, account.entry, value, broker)
            price = price_of(side * math.floor(side * level / contract.tick + SLACK), contract)
        worst, worst_profit = 0, math.inf
        for index in range(account.tickets):
            profit = tickets[index].lots * (price - tickets[index].price)
            if profit < worst_profit:
                worst, worst_profit = index, profit
        fill = Fill(start.bar, price, start.spread, value)
        close_volume(
            books, worst, abs(tickets[worst].lots), fill, Reason.STOP_OUT, contract, broker
        )
        sum_tickets(books)
