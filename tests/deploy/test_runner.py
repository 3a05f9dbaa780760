import math

import numpy as np
import pytest

from foretick.deploy.journal_records import Answered, Dealt, Decided, Finished, Settled
from foretick.deploy.runner import Manner
from foretick.deploy.terminal import TerminalError
from foretick.errors import ForetickError
from foretick.trading.step import ACCOUNT_FIELDS
from tests.deploy.schedules import HISTORY, MAGIC, Desk, on_both_accounts
from tests.deploy.simulated import START, Killed, Simulated

pytestmark = on_both_accounts


@pytest.fixture
def desk(hedging, tmp_path):
    def make(script, faults=(), manner=None, symbol=None, **limits):
        terminal = Simulated(hedging, **symbol or {})
        terminal.faults = list(faults)
        return Desk(terminal, tmp_path, script, manner, **limits)

    return make


def trade_by_hand(terminal, magic=0):
    request = {"action": 1, "type": 0, "volume": 1.0, "sl": 0.0, "tp": 0.0, "magic": magic}
    terminal.execute(request)


@pytest.mark.parametrize(("mask", "sent"), [(0, 2), (1, 0), (2, 1), (3, 0)])
def test_the_filling_mask_is_translated(desk, mask, sent):
    ran = desk([0.1], symbol={"filling_mode": mask}).run(1)
    assert [each["type_filling"] for each in ran.deal_requests] == [sent]
    assert ran.terminal.net() == 0.1


def test_the_filling_mode_can_be_overridden_and_a_refused_one_is_not_resent(desk):
    ran = desk([0.1], manner=Manner(filling="fok")).run(1)
    assert [each["type_filling"] for each in ran.deal_requests] == [0]
    assert "--filling" in ran.lines(Answered)[0].text


@pytest.mark.parametrize(("fault", "held"), [("unanswered", 0.1), ("lost", 0.0)])
def test_no_answer_carries_the_last_error_and_the_entry_is_not_resent(desk, fault, held):
    ran = desk([0.1], [fault]).run(1)
    assert "order_send (error -1)" in ran.lines(Answered)[0].text
    assert (len(ran.deal_requests), ran.terminal.net()) == (1, held)
    assert ran.run(4).terminal.net() == 0.1


def test_each_try_has_a_fresh_quote_and_only_the_account_confirms_it(desk):
    ran = desk([0.1], [10004, 10020, 10009]).run(2)
    assert len({each["price"] for each in ran.deal_requests}) == 3
    assert ran.terminal.net() == 0 and ran.lines(Settled)[0].lots == 0
    assert all(each.lots == 0 for each in ran.lines(Finished))


def test_a_refusal_is_not_taken_for_a_fill(desk):
    ran = desk([0.1], [10015]).run(1)
    assert len(ran.deal_requests) == 1
    assert ran.lines(Finished) == [Finished(0.0, 0.0, "the broker did not fill the order")]


@pytest.mark.parametrize("side", [1, -1])
def test_stops_lie_on_the_tick_grid_and_outside_the_stops_level(desk, side):
    symbol = {"trade_tick_size": 5e-5, "trade_stops_level": 80}
    made = desk([(side * 0.1, 0.000123456, 0.00234567)], symbol=symbol)
    made.terminal.prices = (made.terminal.prices / 5e-5).round() * 5e-5
    (request,), (plan,) = made.run(1).deal_requests, made.lines(Decided)
    closing = plan.bid if side > 0 else plan.ask
    assert request["sl"] == round(closing - side * 0.0008, 5)
    assert request["tp"] == round(closing + side * 0.00235, 5)
    assert made.terminal.net() == side * 0.1


def test_a_close_names_its_ticket_and_opens_nothing(desk):
    ran = desk([0.1, 0.3, 0.15, -0.2, 0.0])
    for bars, held in enumerate([0.1, 0.3, 0.15, -0.2, 0.0], start=1):
        terminal = ran.run(bars).terminal
        assert terminal.net() == held
        assert sum(each.volume for each in terminal.positions) == pytest.approx(abs(held))
    assert [r["volume"] for r in ran.deal_requests if "position" not in r] == [0.1, 0.2, 0.2]


def test_a_repeated_signal_trades_once_under_the_cap_and_never_loosens_the_stop(desk):
    ran = desk([(5.0, 0.005, 0.0), (5.0, 0.02, 0.0)], max_lots=0.5).run(6)
    (request,), (position,) = ran.terminal.requests, ran.terminal.positions
    assert (position.volume, position.sl) == (0.5, request["sl"])
    assert len(ran.asked) == 6


def test_the_policy_sees_closed_bars_in_server_time_and_never_the_forming_one(desk):
    ran = desk([0.0]).run(3)
    rates = ran.terminal.copy_rates_from_pos("EURUSD", 2, 0, 100)
    times, bars, _ = ran.asked[-1]
    closed = rates[rates["time"] < START + 240][-HISTORY:]
    assert times.tolist() == closed["time"].tolist() and times[-1] == START + 120
    assert bars[:, 3].tolist() == closed["close"].tolist()


def test_deals_are_found_on_a_server_years_from_this_computers_clock(desk):
    ran = desk([0.0, 0.1]).run(1)
    assert ran.lines(Dealt) == []
    assert [each.lots for each in ran.run(2).lines(Dealt)] == [0.1]


def test_the_account_fields_survive_a_restart(desk):
    ran = desk([-0.2]).run(2).run(3)
    before, now = (dict(zip(ACCOUNT_FIELDS, each[2], strict=True)) for each in ran.asked[1:])
    assert (now["lots"], now["age_hours"], now["price_value"]) == (-0.2, 4 / 60, 100_000)
    assert now["previous_equity"] == before["equity"] != now["equity"]
    assert now["profit"] == pytest.approx(now["equity"] - now["balance"])
    assert now["spread"] == pytest.approx(1e-4)


@pytest.mark.parametrize("fault", ["killed_after", "killed_late"])
def test_a_kill_between_send_and_reply_doubles_nothing(desk, fault):
    ran = desk([0.1], [fault])
    with pytest.raises(Killed):
        ran.run(1)
    assert (len(ran.run(4).deal_requests), ran.terminal.net()) == (1, 0.1)


def test_the_rest_of_a_partial_fill_is_sent_and_slippage_is_journalled(desk):
    made = desk([-0.3], ["partial"])
    made.terminal.slippage = 3
    assert made.run(1).terminal.net() == -0.3
    assert [each.slippage for each in made.lines(Settled)] == [3, 3]


def test_a_refused_close_is_tried_until_it_is_done(desk):
    ran = desk([0.1, 0.0]).run(1)
    ran.terminal.faults = [10018] * 6 + [10027]
    assert ran.run(2).terminal.net() == 0


def test_a_position_that_the_broker_leaves_without_a_stop_is_closed(desk):
    assert desk([0.1], ["stop_dropped", 10016]).run(1).terminal.positions == []


def test_a_stopped_position_is_not_opened_again_in_the_same_bar(desk):
    ran = desk([(0.1, 0.001, 0.0)]).run(0.1)
    ran.terminal.move(-200)
    assert ran.run(1).terminal.net() == 0
    assert [each.reason for each in ran.lines(Dealt)] == ["signal", "stop_loss"]


def test_other_positions_are_never_touched(desk, hedging):
    made = desk([-0.1, 0.0])
    trade_by_hand(made.terminal)
    assert made.run(1).terminal.net(MAGIC) == (-0.1 if hedging else 0)
    assert ("someone else's" in made.runner.state) != hedging
    assert made.run(2).terminal.net() == 1.0


def test_a_position_with_our_magic_number_is_taken_over(desk):
    made = desk([0.4])
    trade_by_hand(made.terminal, MAGIC)
    (position,) = made.run(1).terminal.positions
    assert position.volume == 0.4 and position.sl > 0


def test_a_late_start_closes_but_does_not_enter(desk):
    made = desk([-0.1])
    trade_by_hand(made.terminal, MAGIC)
    made.terminal.sleep(60)
    assert made.run(1).terminal.net() == 0
    assert made.run(2).terminal.net() == -0.1


def stop_quoting(terminal):
    terminal.is_quoting = False


def disconnect(terminal):
    terminal.state.connected = False


def shorten_history(terminal):
    terminal.state.maxbars = HISTORY


def hold_back_bars(terminal):
    old = terminal.copy_rates_from_pos
    terminal.copy_rates_from_pos = lambda *asked: old(*asked[:3], asked[3] + 2)[:-2]


def spoil_a_bar(terminal):
    terminal.prices[19 * 24] = np.nan


@pytest.mark.parametrize(
    "spoil", [stop_quoting, disconnect, shorten_history, hold_back_bars, spoil_a_bar]
)
def test_a_stale_or_broken_market_means_no_order(desk, spoil):
    made = desk([0.1])
    spoil(made.terminal)
    assert made.run(2).terminal.requests == [] == made.asked
    assert made.runner.state.startswith("Waiting")


def test_an_output_that_is_not_finite_means_no_order(desk):
    ran = desk([0.1, math.nan, (0.0, math.inf, 0.0)]).run(2).run(3)
    assert len(ran.terminal.requests) == 1
    assert [each.event for each in ran.lines(Decided)] == ["none", "not_finite", "not_finite"]


def test_a_wide_spread_blocks_an_entry_and_not_a_close(desk):
    ran = desk([0.1, -0.1], max_spread=20).run(1)
    ran.terminal.spread = 50
    assert ran.run(3).terminal.net() == 0


def test_a_decision_waits_for_a_calm_spread(desk):
    made = desk([0.1], manner=Manner(calm_spread=3e-4))
    made.terminal.spread = 90
    assert made.run(0.15).asked == []
    made.terminal.spread = 30
    assert made.run(1).terminal.net() == 0.1


@pytest.mark.parametrize("limit", ["max_drawdown", "max_daily_loss"])
def test_a_loss_limit_closes_and_survives_a_restart_and_a_recovery(desk, limit):
    ran = desk([(2.0, 0.01, 0.0)], **{limit: 3}).run(0.5)
    ran.terminal.move(-300)
    assert ran.run(2).terminal.net() == 0
    ran.terminal.account.balance += 5000
    assert ran.run(4).terminal.net() == 0
    assert ran.lines(Decided)[-1].event == "halted_by_loss"


def test_a_withdrawal_is_no_drawdown(desk):
    ran = desk([0.1], max_drawdown=10, max_daily_loss=5).run(1.5)
    ran.terminal.add_deal(2, profit=-5000.0)
    assert ran.run(3).terminal.net() == 0.1


def test_the_runner_stops_if_the_terminal_changes_its_account(desk):
    ran = desk([0.0, 0.1]).run(1)
    ran.terminal.account.login = 9
    with pytest.raises(ForetickError, match="from account 7001 to 9"):
        ran.run(2)
    assert ran.terminal.requests == []


def test_reconnecting_is_bounded_and_explains_the_code(desk):
    made = desk([0.1], ["link_lost"])
    made.terminal.drop_link = lambda _: Simulated.drop_link(made.terminal, 10**6)
    with pytest.raises(TerminalError, match=r"-10005.*did not answer in time"):
        made.run(1000)
    assert len(made.terminal.logins) == 1 + 30
