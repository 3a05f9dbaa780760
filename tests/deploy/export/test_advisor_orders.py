"""How the Expert Advisor deals with a broker that does not simply say yes."""

import pytest

from tests.deploy.export.runs import MAGIC
from tests.deploy.export.shim.broker import DEAL, DONE, INVALID_STOPS, KILLED, Ticket

TRADE, TRANSFER = 1, 2
REQUOTE, PLACED, PARTIAL, TIMEOUT, CLOSED, NO_MONEY = 10004, 10008, 10010, 10012, 10018, 10019


@pytest.fixture(params=[False, True], ids=["netting", "hedging"])
def terminal(request, attach, venue_with):
    """Its model asks for 0.4 lots, until a test says otherwise."""
    terminal = attach(venue_with(hedging=request.param)).start()
    want(terminal, 0.4)
    return terminal


def want(terminal, lots):
    terminal.script = lambda fields: [lots, 0.005, 0.01]


def next_bar(terminal):
    terminal.go_to(terminal.bar + 1)
    return terminal.tick()


def deals_among(requests):
    return [request for request in requests if request.action == DEAL]


@pytest.mark.parametrize(("mask", "filling"), [(0, 2), (1, 0), (2, 1), (3, 0)])
def test_the_mask_of_filling_modes_becomes_the_requests_value(terminal, mask, filling):
    terminal.facts["SYMBOL_FILLING_MODE"], terminal.fillings = mask, {filling}
    terminal.tick()
    assert terminal.lots == 0.4


@pytest.mark.parametrize(("choice", "filling"), [(1, 0), (2, 1), (3, 2)])
def test_the_filling_mode_can_be_overridden(attach, choice, filling):
    terminal = attach(FillingMode=choice).start()
    want(terminal, 0.4)
    assert terminal.tick()[0].filling == filling


def test_a_repeated_signal_does_not_pile_up_lots(terminal):
    sent = terminal.tick() + terminal.tick(1) + next_bar(terminal) + next_bar(terminal)
    assert len(deals_among(sent)) == 1
    assert terminal.lots == 0.4


def test_a_close_names_its_ticket(terminal):
    terminal.tick()
    (ticket,) = terminal.tickets
    want(terminal, 0)
    assert [request.position for request in next_bar(terminal)] == [ticket]
    assert not terminal.tickets


def test_a_requote_is_tried_again_at_the_fresh_price_with_fresh_levels(terminal):
    terminal.faults = [(REQUOTE, 0)]
    (first,) = terminal.tick()
    assert "10004 REQUOTE" in terminal.chart
    terminal.bid += 0.0003
    (second,) = terminal.tick(1)
    assert (second.price - first.price, second.sl - first.sl) == pytest.approx((0.0003, 0.0003))
    assert terminal.lots == 0.4


def test_it_gives_a_bar_up_after_five_requotes(terminal):
    terminal.faults = [(REQUOTE, 0)] * 20
    assert sum(len(terminal.tick(1)) for _ in range(20)) == 5


def test_a_refusal_is_named_and_not_sent_again(terminal):
    terminal.faults = [(NO_MONEY, 0)]
    assert len(terminal.tick() + terminal.tick(600)) == 1
    assert "10019 NO_MONEY" in terminal.chart


def test_a_refused_close_opens_nothing_on_the_other_side(terminal):
    terminal.tick()
    want(terminal, -0.4)
    terminal.faults = [(10006, 0)]
    assert len(next_bar(terminal)) == 1
    assert terminal.lots == 0.4


def test_it_waits_for_a_closed_market_to_open(terminal):
    terminal.faults = [(CLOSED, 0)] * 9
    assert sum(len(terminal.tick(10)) for _ in range(40)) == 10
    assert terminal.lots == 0.4


@pytest.mark.parametrize("code", [0, DONE, PLACED, PARTIAL, TIMEOUT, KILLED])
@pytest.mark.parametrize("filled", [0, 0.5, 1])
def test_no_reply_is_believed_and_no_order_is_doubled(terminal, code, filled):
    terminal.faults = [(code, filled)]
    terminal.tick()
    if code == KILLED:
        terminal.start()
    assert terminal.tick(5) == []
    terminal.tick(200)
    assert terminal.lots == (0.4 * filled if code == KILLED else 0.4)
    next_bar(terminal)
    assert terminal.lots == 0.4


def test_a_fill_that_comes_late_is_not_repeated(terminal):
    terminal.faults = [(TIMEOUT, 0)]
    (request,) = terminal.tick()
    terminal.working_orders, terminal.facts["ORDER_MAGIC"] = 1, MAGIC
    assert terminal.tick(300) + next_bar(terminal) == []
    terminal.working_orders = 0
    terminal.add(Ticket(0.4, request.price, terminal.now, MAGIC, request.sl, request.tp))
    assert deals_among(terminal.tick(1)) == []


def test_a_stop_between_two_tries_is_not_undone(terminal):
    terminal.tick()
    want(terminal, 0.8)
    terminal.faults = [(REQUOTE, 0)]
    next_bar(terminal)
    terminal.tickets.clear()
    assert terminal.tick(1) == []


def test_a_restart_within_a_bar_does_not_decide_again(terminal):
    terminal.tick()
    terminal.tickets.clear()
    assert terminal.start().tick(60) == []


def test_late_in_a_bar_it_closes_but_does_not_open(terminal):
    terminal.add(Ticket(-0.4, terminal.bid, terminal.stamps[terminal.bar - 3], MAGIC))
    terminal.tick(16 * 60)
    assert (terminal.deals, terminal.lots) == ([0.4], 0)
    assert "late in the bar" in terminal.chart


def test_a_market_that_opens_in_the_middle_of_a_bar_is_not_late(terminal):
    terminal.first_minute += 30 * 60
    terminal.tick(31 * 60)
    assert terminal.lots == 0.4


def test_a_position_whose_stop_is_refused_is_closed(terminal):
    terminal.add(Ticket(0.4, terminal.bid, terminal.stamps[terminal.bar - 3], MAGIC))
    terminal.faults = [(INVALID_STOPS, 0)]
    terminal.tick()
    assert terminal.lots == 0


def test_a_withdrawal_is_no_loss_and_a_deposit_hides_none(terminal):
    terminal.tick()
    terminal.book(TRANSFER, -50_000)
    for _ in range(2):
        next_bar(terminal)
        assert "Halted" not in terminal.chart
    terminal.book(TRADE, -15_000)
    terminal.book(TRANSFER, 15_000)
    next_bar(terminal)
    assert "Halted" in terminal.chart
    assert terminal.lots == 0


def test_it_takes_over_the_position_of_the_policy_that_it_replaces(terminal):
    terminal.add(Ticket(0.4, terminal.bid, terminal.stamps[terminal.bar - 3], MAGIC))
    assert deals_among(terminal.tick()) == []
    assert all(each.sl and each.tp for each in terminal.tickets.values())


def test_it_leaves_other_positions_alone(terminal):
    others = [Ticket(-1, 1.2, 0, magic=7), Ticket(2, 1.2, 0, MAGIC, symbol="GBPUSD")]
    for each in others:
        terminal.add(each)
    terminal.tick()
    if terminal.venue.account.hedging:
        assert terminal.deals == [0.4]
        assert terminal.feed["account"][[0, 3]].tolist() == [0, 0]
    else:
        assert "another's position" in terminal.chart
        assert terminal.requests == []
    want(terminal, 0)
    next_bar(terminal)
    assert [(each.lots, each.sl) for each in terminal.tickets.values()] == [(-1, 0), (2, 0)]
