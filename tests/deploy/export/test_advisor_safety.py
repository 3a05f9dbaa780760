"""When the Expert Advisor must stay idle, and what it then says."""

import msgspec
import numpy as np
import pytest

from foretick.deploy.advisor import MODEL_FILE, SELF_TEST_CASES, SELF_TEST_FILE
from foretick.market.clock import Clock
from tests.deploy.export.runs import set_verdict

REAL = {"ACCOUNT_TRADE_MODE": 2}
BOTH_SWITCHES = {"AllowRealMoney": True, "AllowWithoutEdge": True}


def trades(terminal, **facts):
    terminal.facts |= facts
    terminal.script = lambda fields: [0.1, 0.005, 0.01]
    return bool(terminal.start().tick())


def test_real_money_needs_both_switches_without_an_edge(attach):
    assert trades(attach())
    assert not trades(terminal := attach(AllowWithoutEdge=True), **REAL)
    assert "Idle: this is real money" in terminal.chart
    assert not trades(terminal := attach(AllowRealMoney=True), **REAL)
    assert "Idle: no edge was found" in terminal.chart
    assert trades(attach(**BOTH_SWITCHES), **REAL)


def test_an_account_that_turns_out_to_be_real_after_the_start_is_not_traded(attach):
    terminal = attach().start()
    terminal.facts |= REAL
    assert terminal.tick() == []
    assert "real money" in terminal.chart


def test_an_edge_needs_one_switch_and_its_sentence_stays_text(attach, variant):
    sentence = 'Edge"; OrderSend(); // \\x41 %s \N{EURO SIGN}1 */'
    program = variant(lambda run: set_verdict(run, "edge", sentence))
    assert not trades(attach(program=program), **REAL)
    assert trades(terminal := attach(program=program, AllowRealMoney=True), **REAL)
    assert terminal.chart.splitlines()[:2] == ["foretick EURUSD H1, verdict: edge", sentence]
    assert "wants 0.1 lots, stop 500 and take 1000 points away" in terminal.chart


def test_a_run_on_synthetic_bars_never_trades_real_money(attach, variant):
    def make_synthetic(run):
        run.update(symbol=msgspec.structs.replace(run.symbol, kind="synthetic"))
        set_verdict(run, "edge")

    program = variant(make_synthetic)
    assert trades(attach(program=program))
    assert not trades(terminal := attach(program=program, **BOTH_SWITCHES), **REAL)
    assert "never trades real money" in terminal.chart


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("period", 15, "it needs a chart of"),
        ("digits", 4, "5 digits and a contract size of 100000, not 4"),
        ("name", "GBPUSD", "it is for EURUSD"),
        ("utc_error", 3600, "Correct the two clock inputs"),
        ("SYMBOL_TRADE_CONTRACT_SIZE", 1000, "not 5 and 1000"),
        ("TERMINAL_CONNECTED", 0, "not connected"),
        ("TERMINAL_TRADE_ALLOWED", 0, "Algo Trading"),
        ("SERIES_SYNCHRONIZED", 0, "not up to date"),
        ("now", 2_000_000_000, "not up to date"),
    ],
)
def test_it_says_why_it_is_idle(attach, name, value, reason):
    terminal = attach(SummerTime=0) if name == "now" else attach()
    (terminal.facts if name.isupper() else vars(terminal))[name] = value
    assert not trades(terminal)
    assert reason in terminal.chart.splitlines()[-1]


def test_a_brokers_suffix_is_the_same_symbol(attach):
    terminal = attach()
    terminal.name = "eurusd.pro"
    assert trades(terminal)


def test_it_needs_enough_bars_and_never_reads_the_unfinished_one(attach):
    terminal = attach(SummerTime=0)
    terminal.go_to(100)
    assert not trades(terminal)
    assert "closed bars" in terminal.chart
    terminal.go_to(1700)
    terminal.tick()
    closed = terminal.venue.bars.iloc[:1700, :5].to_numpy()
    assert np.array_equal(terminal.feed["bars"], closed[-len(terminal.feed["bars"]) :])


def test_in_the_tester_it_sits_out_the_dates_that_it_learned_from(attach):
    def on_bar(offset, **inputs):
        terminal = attach(**inputs)
        terminal.go_to(terminal.bar + offset)
        # The tester takes the kind of account from the terminal, but risks no money.
        return trades(terminal, MQL_TESTER=1, **REAL)

    assert (on_bar(-1), on_bar(0), on_bar(-1, TradeTrainingDates=True)) == (False, True, True)


@pytest.mark.parametrize(("spoiled", "passes"), [(1, True), (2, False)])
def test_the_self_test_forgives_one_tie_and_no_more(attach, spoiled, passes):
    terminal = attach()
    stored = np.frombuffer(terminal.resources[SELF_TEST_FILE]).copy()
    stored[1:].reshape(SELF_TEST_CASES, -1)[:spoiled, -3] += 0.01
    terminal.resources[SELF_TEST_FILE] = stored.tobytes()
    assert trades(terminal) == passes
    assert ("failed its self-test" in terminal.chart) != passes


def test_an_advisor_beside_another_policys_files_stays_idle(attach):
    terminal = attach()
    terminal.resources[SELF_TEST_FILE] = bytes(8) + terminal.resources[SELF_TEST_FILE][8:]
    assert not trades(terminal)
    assert "another policy" in terminal.chart


def test_a_large_model_is_read_from_a_file_and_its_absence_is_named(attach, variant):
    terminal = attach(program=variant(is_embedded=False))
    model, path = terminal.resources.pop(MODEL_FILE), "foretick_EURUSD_H1\\policy.onnx"
    assert not trades(terminal)
    assert f"MQL5\\Files\\{path} does not load: 5019 ERR_FILE_NOT_EXIST" in terminal.chart
    terminal.files[path] = model
    assert trades(terminal)


@pytest.mark.parametrize("comes_in", [True, False])
def test_it_can_wait_a_while_for_the_rollovers_spread_to_come_in(attach, comes_in):
    terminal = attach(SpreadWaitMinutes=10)
    usual, terminal.spread = terminal.spread, 0.0009
    assert not trades(terminal)
    assert terminal.tick(9 * 60) == []
    terminal.spread = usual if comes_in else terminal.spread
    assert terminal.tick(1 if comes_in else 60)


def test_it_trades_at_a_broker_on_the_clock_of_the_runs_bars(attach, variant, venue_with):
    program = variant(lambda run: run.update(clock=Clock("Europe/Athens", 0, "supplied")))
    terminal = attach(venue_with(clock="Europe/Athens"), program)
    # In these weeks of March, New York has changed to summer time and Europe has not.
    terminal.go_to(int(terminal.venue.bars.index.searchsorted("2018-03-20")))
    assert trades(terminal)
    assert terminal.feed["times"][-1] == terminal.stamps[terminal.bar - 1] + 3600
