import shutil

import pandas as pd
import pytest

import foretick
from foretick import storage
from foretick.errors import SettingsError, StorageError
from foretick.experiments.jobs import Jobs
from foretick.pipeline.folder import Run
from foretick.pipeline.testing import Test as OwnTest
from tests.experiments.small import TINY, TINY_FLAGS, net, results_of, summary_of, table_of
from tests.helpers import quick_bars, write_export

FOLDS = "training/SYNTHETIC-H1-seed-0"


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk") / "out"
    return foretick.walk_forward(quick_bars(), out=folder, folds=2, **TINY), folder


@pytest.fixture
def copy(walked, tmp_path):
    return shutil.copytree(walked[1], tmp_path / "copy")


def test_its_decisions_give_its_trades_in_a_backtest(walked):
    result, folder = walked
    again = foretick.backtest(
        quick_bars(), folder / "decisions.csv", test_from=result.summary["first"]
    )
    assert len(result.trades) > 0
    pd.testing.assert_frame_equal(again.trades, result.trades)


def test_the_folds_add_up_to_the_whole(walked):
    summary = summary_of(walked[1])
    for figure in ("net_profit", "trades", "bars"):
        assert sum(fold[figure] for fold in summary["folds"]) == pytest.approx(summary[figure])


def test_the_first_fold_is_the_test_of_its_own_run(walked):
    result, folder = walked
    own = OwnTest(Run.open(folder / FOLDS / "fold-1"), device="cpu").outcome.decisions
    pd.testing.assert_frame_equal(result.decisions.loc[: own.index[-1]], own)


@pytest.mark.slow
def test_later_bars_change_no_earlier_decision(walked):
    result, bars = walked[0], quick_bars()
    bars.iloc[1300:, :4] = (2 * bars["close"].iloc[1299] - bars.iloc[1300:, [0, 2, 1, 3]]).values
    changed = foretick.walk_forward(bars, folds=2, **TINY).decisions
    cut = bars.index[1299]
    pd.testing.assert_frame_equal(changed.loc[:cut], result.decisions.loc[:cut])
    assert not changed.equals(result.decisions)


def test_unfinished_work_resumes_without_training_a_fold_twice(walked, copy, monkeypatch):
    for name in ("summary.json", f"{FOLDS}/record.safetensors"):
        (copy / name).unlink()
    (copy / FOLDS / "fold-2/policy.safetensors").unlink()
    trained, train = [], Jobs.train
    monkeypatch.setattr(Jobs, "train", lambda jobs, at: trained.append(at.name) or train(jobs, at))
    foretick.walk_forward(quick_bars(), out=copy, folds=2, **TINY)
    assert trained == ["fold-2"]
    assert results_of(copy) == results_of(walked[1])


def test_nothing_is_replaced_without_the_flag(walked, copy, tmp_path):
    with pytest.raises(StorageError, match="finished experiment"):
        foretick.walk_forward(quick_bars(), out=copy, folds=2, **TINY)
    assert results_of(copy) == results_of(walked[1])
    (copy / "summary.json").unlink()
    with pytest.raises(StorageError, match="other bars or settings"):
        foretick.walk_forward(quick_bars(), out=copy, folds=3, **TINY)
    with pytest.raises(StorageError, match="other files"):
        foretick.walk_forward(quick_bars(), out=tmp_path, **TINY)
    with pytest.raises(StorageError, match="holds a run"):
        foretick.walk_forward(quick_bars(), out=copy / FOLDS / "fold-1", overwrite=True, **TINY)


def test_overwriting_keeps_other_files_and_counts_as_another_try(copy):
    (copy / "notes.txt").write_text("mine", encoding="utf-8")
    foretick.walk_forward(quick_bars(1100), out=copy, overwrite=True, **TINY)
    assert len(summary_of(copy)["folds"]) == 1
    assert summary_of(copy)["trials"] == 2
    assert not (copy / FOLDS / "fold-2").exists()
    assert (copy / "notes.txt").exists()


def test_a_newer_manifest_is_refused(copy):
    storage.write_json(copy / "experiment.json", {"format": "experiment", "version": 99})
    with pytest.raises(StorageError, match="Install a newer foretick"):
        foretick.walk_forward(quick_bars(), out=copy, **TINY)


def test_several_symbols_and_seeds_keep_one_set_of_books(cli, tmp_path):
    files = [
        write_export(quick_bars(count, seed), tmp_path / f"{seed}.csv")
        for seed, count in enumerate([1000, 1100])
    ]
    out, names = tmp_path / "out", ("--symbol", "EURUSD,GBPUSD")
    done = cli(
        "walk-forward", *files, *names, "--seeds", 2, "--workers", 1, "--out", out, *TINY_FLAGS
    )
    assert done.exit_code == 0, done.output

    summary, trades = summary_of(out), table_of(out, "trades")
    profits = [summary_of(folder)["net_profit"] for folder in (out / "training").iterdir()]
    assert len(profits) == 4
    assert summary["net_profit"] == pytest.approx(sum(profits) / 4)
    assert summary["net_profit"] == pytest.approx(net(trades))
    assert table_of(out, "equity").iloc[-1, 1:].tolist() == pytest.approx(
        [10_000 + net(trades)] * 2
    )
    assert summary["trades"] == len(trades) > 0
    accounts = table_of(out, "decisions").groupby(["symbol", "seed"]).size().index.tolist()
    assert accounts == [("EURUSD", 0), ("EURUSD", 1), ("GBPUSD", 0), ("GBPUSD", 1)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "Two files hold SYNTHETIC"),
        ({"symbol": "EURUSD"}, "--symbol names 1"),
        ({"symbol": ["EURUSD", "EURGBP"]}, "EURUSD in USD and EURGBP in GBP"),
        ({"symbol": ["EURUSD", "GBPUSD"], "workers": 0}, "--workers is 0"),
        ({"symbol": ["EURUSD", "GBPUSD"], "workers": 2, "ray": "auto"}, "not both"),
        ({"seeds": 0}, "--seeds is 0"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(flags, cause, tmp_path):
    with pytest.raises(SettingsError, match=cause):
        foretick.walk_forward([quick_bars(1000)] * 2, out=tmp_path / "out", **TINY, **flags)
    assert not (tmp_path / "out").exists()
