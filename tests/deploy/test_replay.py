import json

import numpy as np
import pandas as pd
import pytest

import foretick
from foretick.agent.periods import Span
from foretick.deploy.journal import JOURNAL_FILE, read_journal
from foretick.deploy.journal_outcome import outcome_of
from foretick.deploy.replay import drive, replay
from foretick.deploy.runner_policy import Policy
from foretick.trading.backtest import trade
from foretick.trading.settings import Limits
from tests.deploy.schedules import on_both_accounts
from tests.deploy.test_journal import SAMPLE
from tests.helpers import QUICK, quick_bars, write_export
from tests.trading.hand_made import random_bars, venue_of

TABLES = ("trades.csv", "decisions.csv", "equity.csv")
YEN = {"calc_mode": 0, "currency_base": "USD", "currency_profit": "JPY", "contract_size": 1000}
MARKETS = {
    "costs": ({"commission": 0.7, "swap_long": -3, "swap_short": 1.5}, Limits()),
    "limits": ({}, Limits(risk=0.1, max_lots=2, max_daily_loss=0.2)),
    "jumping spread": ({"spread": None, "symbol": {"stops_level": 40}}, Limits(max_spread=30)),
    "short of margin": ({"deposit": 150, "leverage": 20, "fills": "mt5"}, Limits()),
    "coarse lots": (
        {"symbol": {"volume_min": 0.5, "volume_step": 0.1, "tick_size": 0.05}},
        Limits(),
    ),
    "yen": ({"symbol": YEN}, Limits(risk=1)),
}


@on_both_accounts
@pytest.mark.parametrize("market", MARKETS)
def test_the_runner_gives_any_policy_the_testers_fields_and_fills(tmp_path, hedging, market):
    random, bars, (account, limits) = np.random.default_rng(1), random_bars(260), MARKETS[market]
    bars["spread"] = random.choice([2.0, 20.0, 90.0], len(bars), p=[0.7, 0.15, 0.15])
    venue, span = venue_of(bars, hedging=hedging, **account), Span(10, len(bars))
    sides = np.cumprod(random.choice([1, -1], len(bars), p=[0.85, 0.15]))
    lots = sides * random.choice([0, 0.5, 0.7, 1.3, 3], len(bars))
    wishes = np.column_stack([lots, *random.choice([0, 0.1, 0.6, 2, 3], (2, len(bars)))])
    tested, replayed = [], []

    def as_tested(bar, fields):
        tested.append(fields)
        return wishes[bar]

    def as_replayed(times, closed, fields):
        replayed.append(fields)
        return wishes[np.searchsorted(venue.server_seconds, times[-1]) + 1].tolist()

    test = trade(venue, limits, span.start, span.stop, as_tested)
    drive(venue, span, Policy(as_replayed, 5), limits, "script", tmp_path)
    outcome = outcome_of(read_journal(tmp_path), venue)
    assert len(test.trades) > 40
    np.testing.assert_allclose(replayed, tested, atol=1e-9)
    for table in ("trades", "decisions", "equity"):
        pd.testing.assert_frame_equal(
            getattr(outcome, table), getattr(test, table), atol=1e-9, rtol=0
        )


def test_a_replay_writes_the_files_of_the_test(quick_run, tmp_path, cli):
    # The file goes on past the run's last bar, and the replay must not.
    bars = quick_bars()
    later = bars.iloc[-5:].set_axis(bars.index[-5:] + pd.Timedelta(days=7))
    file = write_export(pd.concat([bars, later]), tmp_path / "SYNTHETIC_H1.csv")
    ran = cli("live", quick_run, "--replay", file, "--out", tmp_path / "out", "--json")
    ours, theirs = json.loads(ran.stdout), json.loads((quick_run / "summary.json").read_bytes())
    assert ours["trades"] > 0 and ours["verdict_sentence"] == theirs["verdict_sentence"]
    for name in TABLES:
        assert (tmp_path / "out" / name).read_bytes() == (quick_run / name).read_bytes()
    assert (
        "already holds"
        in cli("live", quick_run, "--replay", file, "--out", tmp_path / "out").stderr
    )


def test_a_replay_never_replaces_a_real_journal_or_a_run(quick_run, tmp_path, cli):
    (tmp_path / JOURNAL_FILE).write_bytes(SAMPLE.read_bytes())
    for out in (tmp_path, quick_run):
        ran = cli("live", quick_run, "--replay", "bars.csv", "--out", out, "--overwrite")
        assert ran.exit_code == 2 and "a folder of its own" in ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("USDJPY_H1_2018-2024.csv.gz", {"hedging": True, "commission": 3.5}),
        ("XAUUSD_H1_2018-2024.csv.gz", {"deposit": 100_000}),
    ],
)
def test_a_replay_of_real_bars_gives_the_trades_of_the_test(data, tmp_path, file, flags):
    bars = foretick.read_bars(data / "bars" / file).iloc[-4000:]
    foretick.run(bars, out=tmp_path / "run", **QUICK, **flags)
    assert len(replay(tmp_path / "run", bars, tmp_path / "replay").trades)
    for name in TABLES:
        assert (tmp_path / "replay" / name).read_bytes() == (tmp_path / "run" / name).read_bytes()
