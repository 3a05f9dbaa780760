import shutil

import pandas as pd
import pytest

import foretick
from foretick.deploy.identity import standing
from foretick.errors import DataError, SettingsError, StorageError
from foretick.experiments.merging import merge_bars
from foretick.pipeline.folder import Run
from tests.experiments.small import TINY, results_of, summary_of, table_of
from tests.helpers import quick_bars, write_export

BARS = quick_bars(1400)
OLD, NEWER, NEWEST = BARS.iloc[:1000], BARS.iloc[900:1200], BARS.iloc[1150:]


@pytest.fixture(scope="module")
def generations(tmp_path_factory, cli):
    root = tmp_path_factory.mktemp("retrain")
    first, second, third = (root / name for name in ("first", "second", "third"))
    foretick.run(OLD, out=first, **TINY)
    foretick.retrain(first, bars=NEWER, out=second, device="cpu")
    export = write_export(NEWEST, root / "SYNTHETIC_H1.csv")
    done = cli("retrain", second, "--bars", export, "--out", third, "--device", "cpu")
    assert done.exit_code == 0, done.output
    return first, second, third


def test_each_generation_only_adds_to_the_record(generations):
    first, second, third = (table_of(folder, "decisions") for folder in generations)
    assert len(first) < len(second) < len(third)
    pd.testing.assert_frame_equal(second[: len(first)], first, check_dtype=False)
    pd.testing.assert_frame_equal(third[: len(second)], second, check_dtype=False)


def test_each_policy_is_scored_only_on_bars_after_its_own(generations):
    first, second, _ = (Run.open(folder).policy_record()["digest"] for folder in generations)
    summary = summary_of(generations[2])
    turns = [(row["policy"], pd.Timestamp(row["first"])) for row in summary["record"]]
    assert turns == list(zip([first, first, second], BARS.index[[800, 1000, 1200]], strict=True))
    assert sum(row["net_profit"] for row in summary["record"]) == pytest.approx(
        summary["net_profit"]
    )


def test_the_record_is_what_a_backtest_of_its_decisions_gives(generations):
    again = foretick.backtest(BARS, generations[2] / "decisions.csv", test_from=BARS.index[800])
    assert again.summary["trades"] > 0
    assert again.summary["net_profit"] == summary_of(generations[2])["net_profit"]


def test_the_new_policy_learns_through_the_newest_bar_and_inherits_the_verdict(generations):
    run = Run.open(generations[2])
    pd.testing.assert_frame_equal(run.bars, BARS, check_freq=False, check_index_type=False)
    assert run.periods.test.start == len(BARS) == run.periods.test.stop
    assert standing(run).sentence == summary_of(run.path)["verdict_sentence"]


def test_a_retraining_resumes_and_is_not_replaced_unasked(generations, tmp_path):
    first, second, _ = generations
    copy = shutil.copytree(second, tmp_path / "copy")
    with pytest.raises(StorageError, match="finished run"):
        foretick.retrain(first, bars=NEWER, out=copy, device="cpu")
    (copy / "summary.json").unlink()
    foretick.retrain(first, bars=NEWER, out=copy, device="cpu")
    assert results_of(copy) == results_of(second)
    foretick.retrain(first, bars=NEWER[:-50], out=copy, overwrite=True, device="cpu")
    assert summary_of(copy)["bars"] == 350


def test_the_old_folder_and_old_bars_are_refused(generations, tmp_path):
    with pytest.raises(SettingsError, match="another folder"):
        foretick.retrain(generations[0], bars=NEWER, out=generations[0], overwrite=True)
    with pytest.raises(DataError, match="Export newer bars"):
        foretick.retrain(generations[0], bars=OLD, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def changed(bars, row, column, by):
    copy = bars.copy()
    copy.loc[copy.index[row], column] += by
    return copy


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (BARS.iloc[1100:], "hole between them"),
        (NEWER.iloc[::4], "has H4 bars"),
        (NEWER.shift(2, freq="h"), "clock is 2 h ahead"),
        (NEWER.shift(-30, freq="min"), "shares no bar's time.* 0.5 h behind"),
        (NEWER / 4, "0.25 times the run's"),
        (changed(NEWER, 10, "high", 1e-5), "1 of the 100 .* the high is .* revised"),
        (changed(NEWER, 99, "open", 1e-5), "1 of the 100 .* the open is"),
        (quick_bars(1400, seed=1).iloc[900:], "another symbol"),
    ],
)
def test_an_export_that_does_not_fit_is_refused_with_the_cause(new, cause):
    with pytest.raises(DataError, match=cause):
        merge_bars(OLD, new)


def test_a_bar_that_was_exported_unfinished_is_replaced():
    merged = merge_bars(changed(OLD, -1, "close", 2e-5), NEWER)
    pd.testing.assert_frame_equal(merged, BARS.iloc[:1200], check_freq=False)
