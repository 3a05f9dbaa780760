import json

import numpy as np
import pandas as pd
import pytest

from foretick.deploy.decide import decide
from foretick.pipeline import testing
from foretick.pipeline.folder import Run
from tests.helpers import write_export


def test_the_decision_is_the_tests_for_the_same_bars_and_position(quick_run):
    run = Run.open(quick_run)
    outcome = testing.Test(run).outcome
    before = np.r_[0.0, outcome.positions[:-1]]
    changes = np.flatnonzero(before != outcome.positions)
    stopped = outcome.trades.query("reason != 'signal'")["close_time"]
    places = [
        at
        for at in (*changes[:6], *changes[:3] + 1)
        if at and outcome.equity.index[at - 1] not in set(stopped)
    ]
    assert len(places) > 2
    for at in places:
        bar, (lots, stop, take) = outcome.start + at, np.nan_to_num(outcome.orders[at])
        held = dict(
            zip(
                ["stop_loss", "take_profit"], np.nan_to_num(outcome.orders[at - 1, 1:]), strict=True
            )
        )
        equity = outcome.equity["equity"].iloc[at - 1]
        found = decide(quick_run, run.bars.iloc[:bar], lots=before[at], equity=equity, **held)
        assert run.bars["open"].iloc[bar] == found["last_close"]
        assert (found["lots"], found["stop_loss"] or 0, found["take_profit"] or 0) == (
            lots,
            stop,
            take,
        )
        if lots > 0:
            assert found["stop_distance"] == pytest.approx(found["last_close"] - stop)


def test_the_command_prints_one_object_and_explains_a_short_file(quick_run, tmp_path, cli):
    bars = Run.open(quick_run).bars
    file = write_export(bars, tmp_path / "bars.csv")
    found = json.loads(cli("decide", quick_run, "--bars", file, "--json").stdout)
    assert pd.Timestamp(found["last_bar"]) == bars.index[-1] and found["synthetic"]
    assert "Stop distance" in cli("decide", quick_run, "--bars", file, "--lots", -0.01).stdout
    for flags, cause in (
        (["--bars", write_export(bars[:50], tmp_path / "short.csv")], "Export more history"),
        (["--bars", file, "--entry", 1.1], "give --lots too"),
        (["--bars", file, "--lots", "nan"], "finite"),
        (["--bars", file, "--equity", -5], "equity"),
    ):
        ran = cli("decide", quick_run, *flags)
        assert ran.exit_code == 2 and cause in ran.stderr
