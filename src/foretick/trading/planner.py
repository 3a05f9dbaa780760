"""From a decision to an order, and from an order to deals.

These are pure functions of plain numbers. The tester compiles them, the live runner calls them
as Python, and the Expert Advisor repeats them in MQL5. A level of 0 means "none".
"""

import math
from typing import NamedTuple

from foretick.trading.compiled import jitable
from foretick.trading.terms import Caps, Contract, Event, price_of, tidy, whole_lots

# Prices closer than this share of a point are the same price.
SLACK = 1e-3
# A position that the risk budget holds back grows only once it can grow by this factor.
TOP_UP = 1.25
FOREVER = 1e9


class Quote(NamedTuple):
    bid: float
    ask: float
    price_value: float
    """Account money per lot per 1.0 of price."""
    equity: float


class Position(NamedTuple):
    """All open tickets together: signed lots, their mean entry price and their levels."""

    lots: float
    entry: float
    stop: float
    take: float


class Order(NamedTuple):
    """Bring the position to `lots` and set these levels. NaN lots: send nothing."""

    lots: float
    stop: float
    take: float
    event: Event


class Guard(NamedTuple):
    """All that the loss limits remember. Store it to survive a restart; start from `Guard()`."""

    day: float = -FOREVER
    day_equity: float = 0.0
    peak_equity: float = 0.0
    halted_until: float = -FOREVER


@jitable
def watch_losses(guard: Guard, day: float, equity: float, caps: Caps) -> Guard:
    """Call before each decision, with the server's day counted from 1970."""
    day_equity = guard.day_equity if day == guard.day else equity
    peak_equity = max(guard.peak_equity, equity)
    halted_until = guard.halted_until
    if peak_equity - equity >= caps.drawdown * peak_equity:
        halted_until = FOREVER
    elif day_equity > 0 and day_equity - equity >= caps.daily_loss * day_equity:
        halted_until = max(halted_until, day + 1)
    return Guard(day, day_equity, peak_equity, halted_until)


@jitable
def is_halted(guard: Guard) -> bool:
    return guard.day < guard.halted_until


@jitable
def plan_order(
    decision: tuple[float, float, float],
    held: Position,
    quote: Quote,
    contract: Contract,
    caps: Caps,
    guard: Guard,
) -> Order:
    """The order for a decision of (signed target lots, stop distance, take distance)."""
    lots, stop_distance, take_distance = decision
    if is_halted(guard):
        return Order(0.0, 0.0, 0.0, Event.HALTED_BY_LOSS)
    if not math.isfinite(lots + stop_distance + take_distance):
        return Order(math.nan, 0.0, 0.0, Event.NOT_FINITE)
    size = whole_lots(abs(lots), contract)
    if size == 0:
        return Order(0.0, 0.0, 0.0, Event.NONE)

    side = 1.0 if lots > 0 else -1.0
    price = quote.bid if lots > 0 else quote.ask
    stop = level_at(price, -side, stop_distance, contract)
    take = level_at(price, side, take_distance, contract)
    if side * held.lots > 0 and held.stop > 0:
        if side * (price - held.stop) < contract.stops_distance - SLACK * contract.point:
            # The broker would refuse any request that repeats a stop so near.
            return Order(side * min(size, abs(held.lots)), held.stop, held.take, Event.NONE)
        if stop == 0 or side * (stop - held.stop) < 0:
            stop = held.stop
    order = Order(side * size, stop, take, Event.NONE)
    return limit_order(order, stop_distance, held, quote, contract, caps)


@jitable
def level_at(price: float, direction: float, distance: float, contract: Contract) -> float:
    """The price on the tick grid `distance` from `price`, but no nearer than is allowed."""
    if distance <= 0:
        return 0.0
    nearest = math.ceil(max(contract.stops_distance / contract.tick - SLACK, 1.0))
    ticks = max(math.floor(min(distance / contract.tick, 1e12) + 0.5), nearest)
    return price_of(max(math.floor(price / contract.tick + 0.5) + direction * ticks, 1.0), contract)


@jitable
def limit_order(
    order: Order, distance: float, held: Position, quote: Quote, contract: Contract, caps: Caps
) -> Order:
    """`order` within the limits on lots, spread and risk, which only ever hold volume back.

    The risk counts the stop as at least `distance` away. Otherwise a price that drifts towards
    the stop would free the budget, and the position would grow as it loses.
    """
    side = 1.0 if order.lots > 0 else -1.0
    size, event = abs(order.lots), order.event
    kept = max(side * held.lots, 0.0)
    spread = quote.ask - quote.bid
    if size > caps.lots:
        size, event = caps.lots, Event.CAPPED_LOTS
    if size > kept and spread > caps.spread + SLACK * contract.point:
        size, event = kept, Event.SKIPPED_FOR_SPREAD
    if size > kept and math.isfinite(caps.risk):
        entry = quote.ask if side > 0 else quote.bid
        loss = max(side * (entry - order.stop), max(distance, contract.stops_distance) + spread)
        if kept > 0:
            loss = max(loss, side * (held.entry - order.stop))
        lot_loss = max(loss, contract.tick) * quote.price_value + 2 * contract.commission
        allowed = whole_lots(max(caps.risk * quote.equity, 0.0) / lot_loss, contract)
        if not order.stop > 0:
            size, event = kept, Event.SKIPPED_WITHOUT_STOP
        elif allowed == 0 and kept == 0:
            size, event = 0.0, Event.SKIPPED_FOR_RISK
        elif allowed < size and allowed < TOP_UP * kept:
            size = kept
        elif allowed < size:
            size, event = allowed, Event.TRIMMED_FOR_RISK
    if size == 0:
        return Order(0.0, 0.0, 0.0, event)
    return Order(side * size, order.stop, order.take, event)


@jitable
def plan_deals(target: float, held: float, contract: Contract) -> tuple[float, float]:
    """The volume to close, oldest ticket first, and then the volume to open, to hold `target`."""
    if target * held <= 0:
        return abs(held), abs(target)
    change = tidy(abs(target) - abs(held))
    if abs(change) < contract.volume_min:
        return 0.0, 0.0
    return max(-change, 0.0), max(change, 0.0)


@jitable
def ticket_share(ticket_lots: float, to_close: float, contract: Contract) -> float:
    """How much of `to_close` one ticket gives. Neither part may fall under the minimum lot."""
    if to_close >= ticket_lots:
        return ticket_lots
    share = min(to_close, tidy(ticket_lots - contract.volume_min))
    return share if share >= contract.volume_min else 0.0
