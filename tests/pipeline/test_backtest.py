import json

import numpy as np
import pandas as pd
import pytest

import foretick
from benchmarks.calibration import holding, random_sides, random_walk
from foretick import storage
from foretick.errors import StorageError
from foretick.pipeline.result import RESULT_FILES

BARS = random_walk(0, 500)
DECISIONS = holding(BARS, random_sides(500, np.random.default_rng(0)))


@pytest.fixture
def backtest(cli, tmp_path):
    BARS.to_csv(tmp_path / "SYNTHETIC_H1.csv")
    DECISIONS.to_csv(tmp_path / "mine.csv")

    def run(*flags, out="out"):
        files = [tmp_path / "SYNTHETIC_H1.csv", "--decisions", tmp_path / "mine.csv"]
        return cli("backtest", *files, "--out", tmp_path / out, *flags)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_result_files_agree_with_each_other(backtest, tmp_path):
    run = backtest("--commission", 3, "--swap-long", -2, "--deposit", 5000, "--json")
    summary = json.loads(run.stdout)
    assert summary == json.loads((tmp_path / "out/summary.json").read_bytes())
    trades, equity = (pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("trades", "equity"))
    net = trades[["profit", "commission", "swap"]].to_numpy().sum()
    assert summary["net_profit"] == pytest.approx(net)
    assert equity.iloc[-1][["balance", "equity"]].tolist() == pytest.approx([5000 + net] * 2)
    assert (summary["trades"], summary["deposit"]) == (len(trades), 5000)
    again = foretick.backtest(BARS, tmp_path / "out/decisions.csv", commission=3, swap_long=-2)
    assert again.summary["net_profit"] == pytest.approx(net)


def test_a_synthetic_market_is_labelled_everywhere(backtest, tmp_path):
    assert "Synthetic market" in backtest().stdout
    assert json.loads((tmp_path / "out/summary.json").read_bytes())["synthetic"] is True
    assert b"Synthetic market" in (tmp_path / "out/report.html").read_bytes()


def test_the_terminal_gives_the_costs_and_the_verdict(backtest):
    said = backtest("--spread", 7).stdout
    assert "7 points, fixed (supplied)" in said
    assert "too short to judge" in said


def test_the_period_includes_its_start_and_excludes_its_end():
    result = foretick.backtest(BARS, DECISIONS, test_from=BARS.index[24], test_to=BARS.index[48])
    assert result.equity.index.equals(BARS.index[24:48])


@pytest.mark.parametrize("lots", [0, 0.1])
def test_two_bars_are_enough_for_a_verdict_and_a_report(tmp_path, lots):
    result = foretick.backtest(BARS[:2], holding(BARS[:2], np.full(2, lots * 10)), out=tmp_path)
    assert (result.summary["verdict"], result.summary["trades"]) == ("no-evidence", lots > 0)
    assert set(RESULT_FILES) <= set(contents(tmp_path))


def test_a_ruined_account_still_gets_its_report(tmp_path):
    result = foretick.backtest(BARS, DECISIONS * 5, deposit=700, spread=300, out=tmp_path)
    assert result.summary["net_profit"] < -100


def test_decisions_that_saw_their_own_bar_get_a_warning():
    bars = random_walk(0, 2_000)
    bars.attrs = {}
    result = foretick.backtest(
        bars, holding(bars, np.sign(bars["close"] - bars["open"])), symbol="EURUSD"
    )
    assert all("rarely real" in text for text in (str(result), result.report()))
    assert foretick.backtest(bars, DECISIONS, symbol="EURUSD").summary["warning"] is None


def test_nothing_is_judged_until_it_is_asked_for():
    result = foretick.backtest(BARS, DECISIONS)
    assert len(result.trades) and len(result.equity)
    assert not {"verdict", "statistics", "sensitivity"} & set(vars(result.findings))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--test-from", "2030-01-01"], "there are 0"),
        (["--test-from", "2018-01-10", "--test-to", "2018-01-05"], "before --test-to"),
        (["--test-to", "2018-02-30"], "--test-to"),
        (["--spread", "-1"], "spread"),
        (["--trials", "0"], "--trials"),
    ],
)
def test_bad_flags_get_one_message_and_leave_no_folder(backtest, tmp_path, flags, message):
    run = backtest(*flags)
    assert (run.exit_code, message in run.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_keyword_gets_the_right_one():
    for wrong, right in (("sprad", "spread"), ("max_lot", "max_lots")):
        with pytest.raises(foretick.ForetickError, match=f"Did you mean '{right}'"):
            foretick.backtest(BARS, DECISIONS, **{wrong: 1})


def test_results_are_replaced_only_on_request_and_other_files_never(backtest, tmp_path):
    backtest()
    (tmp_path / "out/notes.txt").write_bytes(b"mine")
    before = contents(tmp_path / "out")
    assert "already holds results" in backtest("--spread", 1).stderr
    assert contents(tmp_path / "out") == before
    assert backtest("--spread", 1, "--overwrite").exit_code == 0
    after = contents(tmp_path / "out")
    assert after["summary.json"] != before["summary.json"]
    assert after["notes.txt"] == b"mine"


def test_a_users_own_decisions_file_is_not_taken_for_a_leftover(backtest, tmp_path):
    storage.write_text(tmp_path / "out/decisions.csv", "time,lots\n")
    assert "other files, such as decisions.csv" in backtest().stderr
    assert backtest(out="mine.csv").exit_code == 2


def test_a_save_that_fails_leaves_no_summary_and_can_be_run_again(tmp_path, monkeypatch):
    foretick.backtest(BARS, DECISIONS, out=tmp_path)

    def full_disk(*arguments, **options):
        raise StorageError("No space left")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(storage, "write_csv", full_disk)
        foretick.backtest(BARS, DECISIONS, out=tmp_path, overwrite=True)
    assert "summary.json" not in contents(tmp_path)
    foretick.backtest(BARS, DECISIONS, out=tmp_path)
    assert set(contents(tmp_path)) - {storage.LOCK_NAME} == set(RESULT_FILES)
