import json
import math

import numpy as np
import pytest

from foretick.errors import SettingsError
from foretick.trading.backtest import trade
from foretick.trading.planner import Guard, Position, Quote, is_halted, plan_order, watch_losses
from foretick.trading.settings import Limits
from foretick.trading.terms import Contract, Event, caps_of
from tests.trading.hand_made import QUIET, bars_of, happened, played, random_bars, venue_of

CONTRACT = Contract(0.01, 0.01, 0.0, 0.01, 0.01, 100.0, 0.0)
FLAT = Position(0.0, 0.0, 0.0, 0.0)
FRESH = Guard()


def plan(decision, held=FLAT, bid=100.0, contract=CONTRACT, guard=FRESH, **limits):
    quote = Quote(bid, bid + 0.1, price_value=10.0, equity=10_000.0)
    return plan_order(decision, held, quote, contract, caps_of(Limits(**limits), contract), guard)


def test_levels_are_measured_from_the_closing_side_and_put_on_the_tick_grid():
    assert plan((1, 2.004, 3.006))[:3] == (1, 98, 103.01)
    assert plan((-1, 2, 3))[:3] == (-1, 102.1, 97.1)
    assert plan((1, 2.1, 0), contract=CONTRACT._replace(tick=0.25))[:3] == (1, 98, 0)


def test_a_level_keeps_the_stops_level_and_a_positive_price():
    assert plan((1, 0.001, 0.001))[1:3] == (99.99, 100.01)
    assert plan((1, 0.1, 0.1), contract=CONTRACT._replace(stops_distance=0.5))[1:3] == (99.5, 100.5)
    assert plan((1, 500, 0)).stop == 0.01


def test_a_held_stop_trails_and_never_loosens():
    held = Position(1.0, 100.0, 98.0, 0.0)
    assert plan((1, 2, 0), held, bid=101).stop == 99
    assert plan((1, 2, 0), held, bid=99).stop == 98
    assert plan((1, 0, 0), held, bid=101).stop == 98
    assert plan((-1, 2, 0), held, bid=99).stop == 101.1


def test_near_its_stop_a_position_keeps_its_levels_and_can_only_shrink():
    held, contract = Position(1.0, 100.0, 98.0, 104.0), CONTRACT._replace(stops_distance=0.5)
    assert plan((2, 1, 1), held, 98.2, contract)[:3] == (1, 98, 104)
    assert plan((0.5, 1, 1), held, 98.2, contract)[:3] == (0.5, 98, 104)


def test_lots_survive_a_trip_through_float32():
    for lots in np.arange(1, 2000) / 100:
        assert plan((float(np.float32(lots)), 0, 0)).lots == lots


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", range(3))
def test_a_decision_that_is_not_finite_sends_no_order(bad, place):
    broken = [0.0, 1.0, 1.0]
    broken[place] = bad
    decisions = [(1, 5, 0), broken, broken]
    outcome = trade(venue_of([QUIET] * 3), None, 0, 3, lambda bar, fields: decisions[bar])
    assert (list(outcome.positions), len(outcome.decisions)) == ([1, 1, 1], 1)
    assert happened(outcome) == {"not_finite": 2}


def test_the_risk_budget_counts_the_spread_and_the_commission():
    assert plan((9, 1.9, 0), risk=1) == (5, 98.1, 0, Event.TRIMMED_FOR_RISK)
    assert plan((-9, 1.9, 0), contract=CONTRACT._replace(commission=2.5), risk=1).lots == -4
    assert plan((3, 1.9, 0), risk=1) == (3, 98.1, 0, Event.NONE)


def test_a_trade_whose_minimum_lot_breaks_the_budget_is_skipped():
    assert plan((1, 50, 0), risk=0.01) == (0, 0, 0, Event.SKIPPED_FOR_RISK)
    assert plan((1, 0, 0), risk=1) == (0, 0, 0, Event.SKIPPED_WITHOUT_STOP)


def test_additions_share_the_budget_and_a_near_stop_does_not_free_it():
    assert plan((9, 1.9, 0), Position(2.0, 100.1, 98.1, 0.0), risk=1).lots == 5
    assert plan((9, 1.9, 0), Position(5.0, 100.1, 98.1, 0.0), bid=98.2, risk=1).lots == 5
    assert plan((9, 1.9, 0), Position(5.0, 90.0, 98.1, 0.0), bid=98.2, risk=1).lots == 5


def test_the_budget_never_sells_part_of_a_held_position():
    assert plan((8, 4, 0), Position(8.0, 100.0, 96.0, 0.0), risk=1).lots == 8


def test_an_unchanged_target_trades_only_after_its_stop_has_fired():
    outcome = trade(venue_of(random_bars(500)), Limits(risk=1), 0, 500, lambda *_: (50, 3, 0))
    assert len(outcome.trades) > 5
    assert list(outcome.deals["entry"]) == ["in", "out"] * len(outcome.trades)
    assert set(outcome.trades["reason"]) <= {"stop_loss", "end_of_test"}


def test_the_limit_on_lots_caps_either_side():
    assert plan((-9, 0, 0), max_lots=0.255) == (-0.25, 0, 0, Event.CAPPED_LOTS)
    with pytest.raises(SettingsError, match="minimum"):
        plan((1, 0, 0), max_lots=0.001)


@pytest.mark.parametrize(("wanted", "sent"), [(3, 2), (1, 1), (0, 0), (-1, 0)])
def test_a_wide_spread_blocks_new_volume_and_never_a_close(wanted, sent):
    held = Position(2.0, 100.0, 0.0, 0.0)
    assert plan((wanted, 0, 0), held, max_spread=9).lots == sent
    assert plan((wanted, 0, 0), held, max_spread=10).lots == wanted


FALLING = bars_of([(price,) * 4 for price in (100, 94, 94, 94, 94, 88)], "2024-01-08 21:00")


def test_the_daily_loss_closes_and_waits_for_the_next_day():
    outcome = trade(venue_of(FALLING), Limits(max_daily_loss=5), 0, 6, lambda *_: (10, 0, 0))
    assert list(outcome.positions) == [10, 0, 0, 10, 10, 0]
    assert happened(outcome) == {"halted_by_loss": 3}


def test_the_drawdown_closes_for_good_even_on_a_bar_without_a_row():
    outcome = played(FALLING, {0: 10, 4: 10}, limits={"max_drawdown": 5})
    assert list(outcome.positions) == [10, 0, 0, 0, 0, 0]
    assert list(outcome.decisions["lots"]) == [10, 0, 0, 0, 0, 0]


def test_a_halt_survives_a_restart_a_recovery_and_a_broken_decision():
    caps = caps_of(Limits(max_daily_loss=5), CONTRACT)
    guard = watch_losses(watch_losses(Guard(), 7, 10_000, caps), 7, 9_400, caps)
    restored = Guard(**json.loads(json.dumps(guard._asdict(), allow_nan=False)))
    later = watch_losses(restored, 7, 9_990, caps)
    assert plan((math.nan, 0, 0), Position(1.0, 100.0, 0.0, 0.0), guard=later).lots == 0
    assert not is_halted(watch_losses(later, 8, 9_400, caps))


def test_a_backtest_applies_only_the_limits_that_it_is_given():
    orders = {0: (9, 98.1, None)}
    assert played([QUIET] * 2, orders).positions[0] == 9
    assert played([QUIET] * 2, orders, limits={"risk": 1}).positions[0] == 5
