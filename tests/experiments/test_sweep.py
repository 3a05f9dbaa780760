import shutil

import pandas as pd
import pytest

import foretick
from foretick.errors import SettingsError, TrainingError
from foretick.experiments.jobs import Jobs
from foretick.experiments.space import Range, read_space, with_values
from foretick.pipeline.folder import Run
from tests.experiments.small import TINY, TINY_FLAGS, results_of, summary_of
from tests.helpers import quick_bars, write_export

pytest.importorskip("optuna")

SEARCH = {"trials": 3, "round_size": 2, "space": {"policy.stop": "1..4"}, **TINY}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep") / "out"
    foretick.sweep(quick_bars(), out=folder, **SEARCH)
    return folder


def test_no_trial_holds_a_bar_of_the_test_or_learns_from_its_own_score(swept):
    summary = summary_of(swept)
    scored = summary["sweep"]["validation"]
    trials = [Run.open(folder) for folder in (swept / "training").glob("trial-*")]
    assert len(trials) == summary["sweep"]["trials"] == 3
    for run in trials:
        assert run.bars.index[-1] == pd.Timestamp(scored["last"]) < pd.Timestamp(summary["first"])
        assert run.bars.index[run.periods.known.stop] < pd.Timestamp(scored["first"])


def test_the_best_on_validation_is_tested_once(swept):
    summary, best = summary_of(swept), Run.open(swept / "training/best")
    found = summary["sweep"]
    winner = max(found["results"], key=lambda trial: trial["sharpe"])
    assert len({trial["sharpe"] for trial in found["results"]}) > 1
    assert found["best"] == winner["values"]
    assert best.settings.policy.stop == winner["values"].get("policy.stop", 6)
    assert [trial.policy for trial in best.manifest.trials] == [summary["policy"]]
    assert 0 <= found["deflated_sharpe"] <= 1
    assert 0 <= found["overfitting_probability"] <= 1
    assert b"Probability of backtest overfitting" in results_of(swept)["report.html"]


def test_a_resumed_sweep_asks_the_same_and_repeats_no_trial(swept, tmp_path, monkeypatch):
    copy = shutil.copytree(swept, tmp_path / "copy")
    (copy / "summary.json").unlink()
    shutil.rmtree(copy / "training/trial-3")
    tried, attempt = [], Jobs.attempt
    monkeypatch.setattr(
        Jobs, "attempt", lambda jobs, at: tried.append(at.name) or attempt(jobs, at)
    )
    foretick.sweep(quick_bars(), out=copy, **SEARCH)
    assert tried == ["trial-3"]
    assert results_of(copy) == results_of(swept)


@pytest.mark.slow
def test_a_small_space_ends_early_and_failed_trials_count(cli, tmp_path, monkeypatch):
    def diverge(jobs, folder):
        if Run.open(folder).settings.limits.risk == 2:
            raise TrainingError("The loss is not finite.")
        train(jobs, folder)

    train, out = Jobs.train, tmp_path / "out"
    monkeypatch.setattr(Jobs, "train", diverge)
    bars = write_export(quick_bars(), tmp_path / "SYNTHETIC_H1.csv")
    done = cli("sweep", bars, "--vary", "risk=1,2,1e-9", "--workers", 1, "--out", out, *TINY_FLAGS)
    assert done.exit_code == 0, done.output
    found = summary_of(out)["sweep"]
    failures = {trial["values"].get("risk"): trial["failure"] for trial in found["results"]}
    assert found["trials"] == 3
    assert failures[None] is None
    assert "not finite" in failures[2]
    assert "minimum lot" in failures[1e-9]


def test_flags_and_files_state_the_same_space(tmp_path):
    file = tmp_path / "space.toml"
    file.write_text(
        '[space]\nmodel = ["tide", "psformer"]\npolicy.imitation = "0..1"\n'
        "[space.encoder]\nlookback = {low = 16, high = 256, log = true}\n",
        encoding="utf-8",
    )
    flags = ["model=tide, psformer", "policy.imitation=0..1", "encoder.lookback=16..256:log"]
    assert read_space(file, (), {}) == read_space(None, flags, {})
    assert read_space(file, (), {}).dimensions == {
        "model": ["tide", "psformer"],
        "policy.imitation": Range(0, 1),
        "encoder.lookback": Range(16, 256, log=True, is_whole=True),
    }


def test_the_default_space_leaves_fixed_settings_alone():
    flags = {"model": "tide", "config": {"policy": {"stop": 4}}}
    varied = read_space(None, (), flags).dimensions
    assert "policy.take" in varied
    assert not varied.keys() & {"model", "policy.stop"}


def test_a_varied_setting_wins_over_its_flag():
    changed = with_values({"risk": 1, "policy": {"take": 5}}, {"limits.risk": 2, "policy.stop": 3})
    assert changed == {"risk": 2, "policy": {"take": 5, "stop": 3}}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("policy.stpo=3..12", "Did you mean 'stop'"),
        ("model=tide,psfromer", "Did you mean 'psformer'"),
        ("policy.stop", "has no values"),
        ("policy.stop=", "a list of values"),
        ("policy.stop=9..3", "must rise"),
        ("policy.stop=a..b", "not two numbers"),
        ("encoder.lookback=2..64", "encoder.lookback"),
        ("test_from=2020-01-01,2021-01-01", "cannot vary"),
    ],
)
def test_a_faulty_space_is_refused_with_the_cause(entry, cause):
    with pytest.raises(SettingsError, match=cause):
        read_space(None, [entry], {})
