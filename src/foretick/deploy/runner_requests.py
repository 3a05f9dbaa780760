"""The next request that brings the tickets nearer to a bar's order. Sends nothing itself."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from foretick.deploy import terminal_codes as codes
from foretick.deploy.journal_memory import Attempt
from foretick.deploy.journal_records import Decided
from foretick.deploy.runner_account import Snapshot, signed_lots
from foretick.deploy.terminal_codes import Reply
from foretick.trading.planner import SLACK, Order, level_at, limit_order, plan_deals, ticket_share
from foretick.trading.terms import Caps, Event, tidy, whole_lots

# How often an entry or a change of levels is tried in one bar. A close is tried without end.
TRIES = 5

Request = dict[str, Any]


class Step(NamedTuple):
    """A request without the fields that all share, or else why the bar's work ends."""

    request: Request | None
    note: str = ""


def next_step(
    plan: Decided, attempts: Sequence[Attempt], now: Snapshot, caps: Caps, may_open: bool
) -> Step:
    """Close the other side, tighten what stays, and only then reduce or add."""
    assert plan.lots is not None
    target, note = plan.lots, ""
    side = math.copysign(1.0, target)
    kept = [each for each in now.tickets if signed_lots(each) * target > 0]
    for ticket in now.tickets:
        if ticket not in kept:
            return Step(_close(ticket, ticket.volume, now))
    if target == 0:
        return Step(None)

    levels = _levels(plan, side, now)
    for ticket in kept:
        if _are_same((ticket.sl, ticket.tp), (plan.stop, plan.take), now):
            continue
        tried = [a for a in attempts if not a.is_deal and a.ticket == ticket.ticket]
        if levels is not None and _may_try(tried, ends_at=(Reply.ACCEPTED, Reply.REFUSED)):
            stop, take = levels
            stop = ticket.sl if ticket.sl and side * (stop - ticket.sl) < 0 else stop
            changed = {"position": ticket.ticket, "sl": stop, "tp": take}
            return Step({"action": codes.ACTION_SLTP, **changed})
        is_set = any(a.reply == Reply.ACCEPTED for a in tried)
        if levels is None or (plan.stop and not ticket.sl and not is_set):
            # The price is past a level already, or the broker will keep no stop.
            return Step(_close(ticket, ticket.volume, now))
        if not is_set:
            # The risk budget counted on the new stop.
            may_open, note = False, "the broker kept the old levels"

    to_close, to_open = plan_deals(target, now.held.lots, now.contract)
    for ticket in kept if to_close > 0 else ():
        if share := ticket_share(ticket.volume, to_close, now.contract):
            return Step(_close(ticket, share, now))
    if to_open == 0 or note:
        return Step(None, note)
    if not may_open:
        return Step(None, "too late in the bar to enter")
    if levels is None:
        return Step(None, "the price is past a level already")
    return _opening(plan, attempts, now, caps, Order(target, *levels, Event.NONE))


def _opening(
    plan: Decided, attempts: Sequence[Attempt], now: Snapshot, caps: Caps, order: Order
) -> Step:
    """A bar opens no more than its order planned, counting all that may have been filled."""
    contract, held, quote = now.contract, now.held, now.quote
    tried = [each for each in attempts if each.is_deal and each.ticket is None]
    planned = plan_deals(order.lots, plan.account["lots"], contract)[1]
    left = tidy(planned - sum(each.most_volume for each in tried))
    if (quote.bid, quote.ask) != (plan.bid, plan.ask):
        order = limit_order(order, 0.0, held, quote, contract, caps)
    volume = whole_lots(min(left, plan_deals(order.lots, held.lots, contract)[1]), contract)
    if volume <= 0:
        return Step(None, "no more volume is allowed in this bar")
    if not _may_try(tried, ends_at=(Reply.REFUSED,)):
        return Step(None, "the broker did not fill the order")
    return Step(_deal(order.lots > 0, volume, now) | {"sl": order.stop, "tp": order.take})


def _may_try(tried: Sequence[Attempt], ends_at: tuple[Reply, ...]) -> bool:
    replies = [each.reply for each in tried if each.reply != Reply.WAIT]
    return len(replies) < TRIES and not set(replies) & set(ends_at)


def _levels(plan: Decided, side: float, now: Snapshot) -> tuple[float, float] | None:
    """The order's levels, moved out to the stops level. None if the price has reached one."""
    contract, price = now.contract, now.tick.bid if side > 0 else now.tick.ask
    slack, levels = SLACK * contract.point, []
    for level, direction in ((plan.stop, -side), (plan.take, side)):
        room = direction * (level - price) if level else math.inf
        if room <= slack:
            return None
        is_near = room < contract.stops_distance - slack
        levels.append(level_at(price, direction, room, contract) if is_near else level)
    return levels[0], levels[1]


def _are_same(one: tuple[float, float], other: tuple[float, float], now: Snapshot) -> bool:
    return all(abs(a - b) <= SLACK * now.contract.point for a, b in zip(one, other, strict=True))


def _close(ticket: Any, volume: float, now: Snapshot) -> Request:
    # Without the ticket, a hedging account would open a second position.
    return _deal(ticket.type == codes.SELL, volume, now) | {"position": ticket.ticket}


def _deal(is_buy: bool, volume: float, now: Snapshot) -> Request:
    return {
        "action": codes.ACTION_DEAL,
        "type": codes.BUY if is_buy else codes.SELL,
        "volume": volume,
        "price": now.tick.ask if is_buy else now.tick.bid,
    }
