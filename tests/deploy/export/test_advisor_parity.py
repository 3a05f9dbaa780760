import ctypes

import numpy as np
import pandas as pd
import pytest

from foretick.agent.periods import Span
from foretick.market.clock import Clock
from foretick.market.timeframes import epoch_seconds
from foretick.pipeline.testing import deciding
from foretick.trading.planner import Guard, Position, Quote, plan_deals, plan_order, ticket_share
from foretick.trading.settings import Limits
from foretick.trading.terms import Event, caps_of, tidy
from tests.deploy.export.lockstep import assert_same_trading
from tests.deploy.export.runs import MAGIC
from tests.deploy.export.shim.broker import Ticket

both_accounts = pytest.mark.parametrize("hedging", [False, True], ids=["netting", "hedging"])


def scripted(terminal, seed, most_lots, distance):
    """Give the advisor and the tester the same erratic decisions."""
    random, count = np.random.default_rng(seed), len(terminal.stamps)
    sides = np.repeat(random.choice([-1, -1, 0, 1, 1], count), 6)[:count]
    lots = sides * random.uniform(0, most_lots, count)
    distances = random.uniform(0, distance, (count, 2)) * (random.random((count, 2)) > 0.1)
    decisions = np.column_stack([lots, distances])
    decisions[random.random(count) < 0.02, 1] = np.nan
    terminal.script = lambda fields: decisions[terminal.bar]
    return lambda bar, fields: decisions[bar]


def inputs_of(limits):
    return {
        "RiskPercent": limits.risk or 0,
        "MaxLots": limits.max_lots or 0,
        "MaxDailyLoss": limits.max_daily_loss or 0,
        "MaxDrawdown": limits.max_drawdown or 0,
        "MaxSpread": -1 if limits.max_spread is None else limits.max_spread,
    }


def first_bars(run, count):
    return Span(run.periods.test.start, run.periods.test.start + count)


@both_accounts
def test_with_the_real_model_it_sends_the_orders_of_the_test(lively, attach, venue_with, hedging):
    venue, span = venue_with(hedging=hedging), lively.periods.test
    decide = deciding(lively, venue, span, "cpu")
    seen = assert_same_trading(attach(venue), lively.settings.limits, span, decide, 97)
    assert seen["deals"] > 30
    assert bool(seen["tickets"]) == hedging


@both_accounts
def test_it_plans_as_the_tester_under_a_strict_broker(lively, attach, venue_with, hedging):
    symbol = {"stops_level": 60, "volume_min": 0.3, "volume_step": 0.1}
    # An account in the pair's base currency, where a point's worth moves with the price.
    venue = venue_with(symbol, hedging=hedging, currency="EUR", commission=3.5, deposit=30_000)
    limits = Limits(risk=1, max_lots=1.55)
    terminal = attach(venue, CommissionPerLot=3.5, **inputs_of(limits))
    decide = scripted(terminal, 1, most_lots=2, distance=0.014)
    seen = assert_same_trading(terminal, limits, first_bars(lively, 400), decide)
    events = "NOT_FINITE", "CAPPED_LOTS", "SKIPPED_FOR_RISK", "TRIMMED_FOR_RISK"
    assert all(seen[Event[name]] for name in (*events, "SKIPPED_WITHOUT_STOP"))
    assert seen["reversals"] and seen["reductions"]


@both_accounts
def test_near_levels_obey_the_stops_level_and_the_tick(lively, attach, venue_with, hedging):
    bars, prices = lively.bars.copy(), ["open", "high", "low", "close"]
    bars[prices] = (bars[prices] * 20_000).round() / 20_000
    venue = venue_with({"stops_level": 152, "tick_size": 0.00005}, bars, spread=5, hedging=hedging)
    terminal = attach(venue, **inputs_of(Limits()))
    decide = scripted(terminal, 2, most_lots=1, distance=0.003)
    assert assert_same_trading(terminal, Limits(), first_bars(lively, 250), decide)["deals"] > 100


@both_accounts
@pytest.mark.parametrize(
    "limits", [Limits(max_daily_loss=1), Limits(max_drawdown=3)], ids=["day", "peak"]
)
def test_loss_limits_close_and_halt_across_restarts(lively, attach, venue_with, hedging, limits):
    terminal = attach(venue_with(hedging=hedging, deposit=20_000), **inputs_of(limits))
    decide = scripted(terminal, 3, most_lots=2, distance=0.02)
    seen = assert_same_trading(terminal, limits, first_bars(lively, 200), decide, restart_every=7)
    assert seen[Event.HALTED_BY_LOSS] > 10
    assert any("Halted by the limit on" in line for line in terminal.journal)


def planned(decision, tickets, quote, contract, caps):
    """The order and the signed deals that Python's planner makes of a decision."""
    lots = tidy(sum(each.lots for each in tickets))
    entry = sum(each.lots * each.price for each in tickets) / lots
    held = Position(lots, entry, tickets[0].sl, tickets[0].tp)
    order = plan_order(decision, held, quote, contract, caps, Guard())
    to_close, to_open = plan_deals(order.lots, lots, contract)
    deals = []
    for each in tickets:
        share = ticket_share(abs(each.lots), to_close, contract)
        to_close = tidy(to_close - share)
        deals.append(-np.sign(lots) * share)
    return order, [deal for deal in (*deals, np.sign(order.lots) * to_open) if deal]


def test_from_any_position_it_plans_what_python_plans(attach, venue_with):
    venue = venue_with({"stops_level": 100, "volume_min": 0.05}, hedging=True)
    limits, random = Limits(risk=0.2, max_lots=0.7), np.random.default_rng(0)
    terminal, caps = attach(venue, **inputs_of(limits)).start(), caps_of(limits, venue.contract)
    for bar in range(1000, 1800):
        terminal.go_to(bar)
        side, entry = random.choice([-1, 1]), terminal.bid + random.normal(0, 0.001)
        stop = round(terminal.bid - side * random.uniform(0.0002, 0.006), 5) * (bar % 9 > 0)
        terminal.tickets.clear()
        for steps in random.integers(5, 25, random.integers(1, 4)):
            terminal.add(Ticket(side * steps / 100, entry, terminal.now, MAGIC, stop))
        decision = side * random.uniform(-0.1, 0.9), *random.uniform(0, 0.006, 2)
        quote = Quote(terminal.bid, terminal.ask(), 100_000, terminal.get("ACCOUNT_EQUITY"))
        order, deals = planned(decision, [*terminal.tickets.values()], quote, venue.contract, caps)
        terminal.script = lambda fields, decision=decision: decision
        terminal.tick()
        assert terminal.deals == deals, terminal.chart
        assert "did not go through" not in terminal.chart
        assert all((each.sl, each.tp) == order[1:3] for each in terminal.tickets.values())


def test_a_wide_spread_stops_opening_but_not_closing(lively, attach, venue_with):
    limits = Limits(max_spread=25)
    venue = venue_with(spread=None)
    # The advisor sees one spread, where the tester may charge more than it quoted.
    venue.costs.open[:] = venue.costs.quoted
    terminal = attach(venue, **inputs_of(limits))
    decide = scripted(terminal, 4, most_lots=1, distance=0.01)
    seen = assert_same_trading(terminal, limits, first_bars(lively, 250), decide)
    assert seen[Event.SKIPPED_FOR_SPREAD]


@pytest.mark.parametrize(
    ("clock", "rule", "hours"),
    [
        (Clock(), 1, 2),
        (Clock("America/New_York", 0), 1, -5),
        (Clock("Europe/London", 2), 2, 2),
        (Clock("UTC", 0), 3, 0),
        (Clock("UTC", 5.5), 3, 5.5),
    ],
)
def test_any_brokers_stamps_reach_the_model_on_its_own_clock(attach, clock, rule, hours):
    convert = attach(SummerTime=rule, WinterHours=hours).start().program.model_time
    convert.argtypes, convert.restype = [ctypes.c_long], ctypes.c_long
    stamps = pd.date_range("2019-01-01", "2027-01-01", freq="7h")
    found = [convert(stamp) for stamp in epoch_seconds(stamps).tolist()]
    assert np.array_equal(found, clock.server_seconds(stamps))
