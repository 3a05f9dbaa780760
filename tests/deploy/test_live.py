import json
import shutil
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from foretick.cli.app import app
from foretick.deploy.identity import Standing, magic_number, standing
from foretick.deploy.journal import read_journal
from foretick.deploy.journal_outcome import of_kind
from foretick.deploy.journal_records import Dealt, Decided, Reset
from foretick.deploy.journal_report import report_journal
from foretick.deploy.live import live
from foretick.deploy.runner_policy import Policy
from foretick.deploy.terminal import Access
from foretick.errors import SettingsError, StorageError
from foretick.pipeline.folder import Run
from tests.deploy.schedules import on_both_accounts
from tests.deploy.simulated import START, Simulated

SECRET = "hunter-2-secret"


def hourly(hedging=False, **symbol):
    terminal = Simulated(hedging, length=3600, pace=50, past=1000, **symbol)
    terminal.spread = 12
    return terminal


@pytest.fixture
def trade(quick_run, tmp_path):
    def run(terminal, hours=1, **flags):
        flags = {"symbol": terminal.symbol.name, "out": tmp_path / "journal"} | flags
        ends = START + hours * 3600
        live(
            quick_run,
            Access(api=terminal),
            timer=terminal,
            goes_on=lambda: terminal.now < ends,
            **flags,
        )
        return read_journal(flags["out"])

    return run


@pytest.fixture
def always_long(monkeypatch):
    policy = Policy(lambda *_: (0.1, 0.004, 0.0), 10)
    monkeypatch.setattr("foretick.deploy.live.policy_of", lambda *_: policy)


@pytest.fixture
def bridged(monkeypatch):
    """The commands reach this terminal through a stand-in for the mt5linux package."""
    terminal = hourly()
    bridge = SimpleNamespace(MetaTrader5=lambda host, port: terminal)
    monkeypatch.setitem(sys.modules, "mt5linux", bridge)
    return terminal


@on_both_accounts
def test_a_run_trades_on_a_demo_account(trade, hedging):
    terminal = hourly(hedging, name="EURUSD.m")
    plans = of_kind(trade(terminal, hours=12), Decided)
    assert len(plans) == 12 and terminal.net() == plans[-1].lots
    assert not terminal.is_linked
    assert {each["magic"] for each in terminal.requests} <= {magic_number("SYNTHETIC", "H1")}


@on_both_accounts
@pytest.mark.parametrize(
    ("verdict", "synthetic", "switches", "cause"),
    [
        ("edge", False, [], "--real-money"),
        ("edge", False, ["ignore_verdict"], "--real-money"),
        ("no-evidence", False, ["real_money"], "--ignore-verdict"),
        ("untested", False, ["real_money"], "--ignore-verdict"),
        ("edge", True, ["real_money", "ignore_verdict"], "synthetic"),
        ("edge", False, ["real_money"], None),
        ("loses", False, ["real_money", "ignore_verdict"], None),
    ],
)
def test_real_money_needs_its_switches(
    trade, always_long, monkeypatch, hedging, verdict, synthetic, switches, cause
):
    monkeypatch.setattr(
        "foretick.deploy.live.standing", lambda _: Standing(verdict, "", synthetic, 0)
    )
    terminal = hourly(hedging)
    terminal.account.trade_mode = 2
    if cause is None:
        trade(terminal, 0.1, **dict.fromkeys(switches, True))
    else:
        with pytest.raises(SettingsError, match=cause):
            trade(terminal, 0.1, **dict.fromkeys(switches, True))
    assert terminal.net() == (0 if cause else 0.1)


def test_a_verdict_belongs_only_to_the_policy_that_was_tested(quick_run, tmp_path):
    run = Run.open(shutil.copytree(quick_run, tmp_path / "run"))
    summary = json.loads(run.file("summary.json").read_bytes())
    assert standing(run)[:3] == (summary["verdict"], summary["verdict_sentence"], True)
    run.file("summary.json").write_text(json.dumps(summary | {"policy": "older"}), "utf-8")
    assert standing(run).verdict == "untested"


def test_the_magic_number_is_fixed_and_differs_by_symbol_and_timeframe():
    assert magic_number("EURUSD", "H1") == 1_174_381_368
    assert len({magic_number(s, t) for s in ("EURUSD", "XAUUSD") for t in ("H1", "M15")}) == 4


@on_both_accounts
@pytest.mark.parametrize(
    ("symbol", "cause"),
    [({"digits": 4}, "Digits: 4 at"), ({"trade_contract_size": 1000.0}, "Contract size: 1000 at")],
)
def test_another_specification_is_refused(trade, hedging, symbol, cause):
    with pytest.raises(SettingsError, match=cause):
        trade(hourly(hedging, **symbol))


@on_both_accounts
def test_an_account_in_another_currency_is_sized_in_that_currency(trade, always_long, hedging):
    terminal = hourly(hedging, trade_tick_value=150.0)
    terminal.account.currency, terminal.account.balance = "JPY", 300_000.0
    (plan,) = of_kind(trade(terminal), Decided)
    # 1% of 300,000 yen, over 412 points at 150 yen a lot.
    assert (plan.lots, plan.event) == (0.04, "trimmed_for_risk")


@on_both_accounts
def test_paper_sends_nothing_and_keeps_its_account_over_a_restart(
    trade, always_long, hedging, tmp_path
):
    terminal = hourly(hedging)
    terminal.account.trade_mode, terminal.state.trade_allowed = 2, False
    first = trade(terminal, 1.5, paper=True)
    assert [each.price for each in of_kind(first, Dealt)] == [of_kind(first, Decided)[0].ask]
    assert of_kind(trade(terminal, 2.5, paper=True), Decided)[-1].account["lots"] == 0.1
    # The stop is reached while no runner is at work.
    terminal.move(-900)
    terminal.sleep(2.5 * 3600)
    terminal.delayed.append((terminal.now + 600, lambda: terminal.drop_link(100)))
    records = trade(terminal, 7.5, paper=True)
    assert [each.reason for each in of_kind(records, Dealt)] == ["signal", "stop_loss", "signal"]
    trades = report_journal(tmp_path / "journal").trades
    assert trades["close_price"][0] == of_kind(records, Decided)[2].stop
    assert terminal.requests == []


def test_a_journal_belongs_to_one_account_and_mode(trade, always_long):
    terminal = hourly()
    assert Reset() in trade(terminal, 0.1, reset_limits=True)
    with pytest.raises(StorageError, match="records live trading"):
        trade(terminal, paper=True)
    terminal.account.login = 8
    with pytest.raises(StorageError, match="on account 7001"):
        trade(terminal)


@pytest.mark.parametrize("asked", [False, True])
def test_a_password_comes_from_the_environment_or_a_prompt_and_is_never_shown(bridged, asked):
    def initialize(*path, **login):
        bridged.logins.append(login)
        raise OSError(f"initialize({login})")

    bridged.initialize = initialize
    arguments = ["doctor", "--bridge", "stand-in:1", "--login", "7001"]
    environment = {"FORETICK_MT5_PASSWORD": None if asked else SECRET}
    ran = CliRunner().invoke(app, arguments, input=SECRET + "\n", env=environment)
    assert bridged.logins == [{"login": 7001, "password": SECRET}]
    assert ran.exit_code == 2 and SECRET not in ran.output + repr(Access(password=SECRET))


def test_the_doctor_finds_each_obstacle_and_sends_nothing(bridged, quick_run, cli):
    def doctor(*flags):
        return cli("doctor", quick_run, "--bridge", "stand-in:1", *flags)

    assert "Nothing stands in the way" in doctor("--symbol", "EURUSD").stdout
    assert "It has EURUSD" in doctor("--symbol", "eurusd").stderr
    bridged.state.trade_allowed, bridged.state.maxbars = False, 100
    problems = doctor("--symbol", "EURUSD").stderr
    assert "Algo Trading button" in problems and "scroll back" in problems
    bridged.drop_link(1)
    assert "(error -10005): the terminal did not answer in time" in doctor().stderr
    assert bridged.requests == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--replay", "bars.csv", "--paper"], "--paper does not go with --replay"),
        (["--replay", "bars.csv"], "Give --out"),
        (["--test-from", "2024-01-01"], "--test-from goes only with --replay"),
        (["--bridge", "stand-in"], "Give HOST:PORT"),
        (["--password", "x"], "No such option"),
    ],
)
def test_flags_that_make_no_sense_are_refused(quick_run, cli, flags, cause):
    ran = cli("live", quick_run, *flags)
    assert ran.exit_code == 2 and cause in ran.stderr
