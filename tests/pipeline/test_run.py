import json
import shutil

import numpy as np
import pandas as pd
import pytest

import foretick
from foretick.models.registry import MODEL_NAMES
from foretick.pipeline.folder import Run
from tests.helpers import QUICK, QUICK_FLAGS, quick_bars, write_export

PRICES = ["open", "high", "low", "close"]


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


@pytest.fixture
def own_run(quick_run, tmp_path):
    return shutil.copytree(quick_run, tmp_path / "run")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return write_export(quick_bars(), tmp_path_factory.mktemp("bars") / "SYNTHETIC_H1.csv")


def test_the_same_seed_gives_the_same_decisions_from_a_file_or_a_frame(
    cli, export, quick_run, tmp_path
):
    done = cli("run", export, "--out", tmp_path, *QUICK_FLAGS)
    assert (tmp_path / "decisions.csv").read_bytes() == (quick_run / "decisions.csv").read_bytes()
    lines = done.stdout.splitlines()
    stages = next(at for at, line in enumerate(lines) if line.startswith("Collected"))
    before = "\n".join(lines[:stages])
    assert all(word in before for word in ("Synthetic", "Train", "Test", "Spread", "assumed"))
    assert "too short to judge" in done.stdout


def test_rewriting_later_bars_changes_no_earlier_decision(quick_run):
    bars, cut = quick_bars(), 1350
    other = quick_bars(seed=9).iloc[cut:].copy()
    other[PRICES] = (other[PRICES] - other["open"].iloc[0] + bars["open"].iloc[cut]).round(5)
    bars.iloc[cut:] = other.assign(spread=30.0)
    changed = foretick.run(bars, **QUICK).decisions
    original = foretick.test(quick_run, test_from=changed.index[0]).decisions
    pd.testing.assert_frame_equal(changed[: bars.index[cut]], original[: bars.index[cut]])
    assert not changed.equals(original)


def test_no_bar_of_the_test_reaches_the_policy(quick_run):
    bars, start = quick_bars(), Run.open(quick_run).periods.test.start
    bars.iloc[start:] = quick_bars(seed=9).iloc[start:]
    assert foretick.run(bars, **QUICK).summary["policy"] == summary_of(quick_run)["policy"]


def test_the_books_add_up(quick_run):
    summary = summary_of(quick_run)
    trades, equity = (pd.read_csv(quick_run / name) for name in ("trades.csv", "equity.csv"))
    net = trades[["profit", "commission", "swap"]].sum().sum()
    assert summary["trades"] == len(trades) > 0
    assert summary["net_profit"] == pytest.approx(net)
    assert equity.iloc[-1, 1:].tolist() == pytest.approx([summary["deposit"] + net] * 2)


def test_backtest_replays_a_runs_decisions_to_the_same_trades(cli, export, quick_run, tmp_path):
    decisions, first = quick_run / "decisions.csv", summary_of(quick_run)["first"]
    cli("backtest", export, "--decisions", decisions, "--test-from", first, "--out", tmp_path)
    for name in ("trades.csv", "equity.csv"):
        assert (tmp_path / name).read_bytes() == (quick_run / name).read_bytes()


def test_the_periods_follow_each_other_with_gaps(quick_run):
    run = Run.open(quick_run)
    periods, gap = run.periods, run.settings.encoder.horizon
    assert periods.validation.start - periods.train.stop == gap
    assert periods.evidence.start - periods.validation.stop == gap
    assert periods.test.start - periods.evidence.stop == gap
    assert len(periods.test) == len(run.bars) / 5


def test_the_stages_repeat_the_run_and_a_new_policy_is_another_trial(cli, own_run, quick_run):
    for stage in ("collect", "train-encoder", "train-policy", "test"):
        assert cli(stage, own_run).exit_code == 0
    assert summary_of(own_run) == summary_of(quick_run)
    cli("train-policy", own_run, "--seed", 1)
    assert json.loads(cli("test", own_run, "--json").stdout)["trials"] == 2


def test_overwriting_a_run_keeps_count_of_its_trials(own_run):
    (own_run / "notes.txt").write_text("mine", encoding="utf-8")
    result = foretick.run(quick_bars(), out=own_run, overwrite=True, model="none", **QUICK)
    assert result.summary["trials"] == 2
    assert (own_run / "notes.txt").exists()


def test_another_file_is_traded_from_the_test_start(cli, quick_run, tmp_path):
    longer = quick_bars()
    later = quick_bars(1700).iloc[1500:].copy()
    later[PRICES] = (later[PRICES] - later["open"].iloc[0] + longer["close"].iloc[-1]).round(5)
    file = write_export(pd.concat([longer, later]).iloc[500:], tmp_path / "SYNTHETIC_new.csv")
    cli("test", quick_run, "--bars", file, "--out", tmp_path / "out")
    old, new = (pd.read_csv(each / "decisions.csv") for each in (quick_run, tmp_path / "out"))
    assert len(new) == len(old) + 200
    pd.testing.assert_frame_equal(new[: len(old)], old)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--train-from", "2018-03-20", "--test-from", "2018-03-01"], "overlap"),
        (["--test-from", "2018-03-10", "--test-to", "2018-03-01"], "before --test-to"),
        (["--test-from", "2018-01-20"], "too few bars"),
        (["--test-from", "2018-02-30"], "--test-from"),
        (["--model", "psfromer"], "Did you mean 'psformer'"),
        (["--preset", "papr"], "Did you mean 'paper'"),
        (["--spread", "-1"], "spread"),
        (["--risk", "nan"], "risk"),
        (["--steps", "0"], "steps"),
        (["--deposit", "50"], "It needs --deposit"),
        (["--max-lots", "0.001"], "minimum lot"),
        (["--device", "cuda:63"], "cuda:63"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--deals", "missing.csv"], "missing.csv"),
    ],
)
def test_bad_flags_get_one_message_and_leave_no_folder(cli, export, tmp_path, flags, cause):
    done = cli("run", export, "--out", tmp_path / "out", *flags)
    assert (done.exit_code, len(done.stderr.strip().splitlines())) == (2, 1)
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "bars.csv"),
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(4000)), "bars.csv"),
        (lambda path: write_export(quick_bars(500), path), "too few bars"),
        (
            lambda path: write_export(quick_bars().assign(**dict.fromkeys(PRICES, 1.1)), path),
            "constant",
        ),
    ],
)
def test_bad_files_get_one_message(cli, tmp_path, write, cause):
    write(tmp_path / "bars.csv")
    done = cli("run", tmp_path / "bars.csv", "--out", tmp_path / "out")
    assert (done.exit_code, len(done.stderr.strip().splitlines())) == (2, 1)
    assert cause in done.stderr


def test_a_test_on_dates_that_were_learned_from_is_refused(quick_run):
    with pytest.raises(foretick.ForetickError, match="overlap"):
        foretick.test(quick_run, test_from="2018-02-15")


@pytest.mark.slow
def test_the_demo_finds_its_planted_edge_and_says_that_it_is_synthetic(cli, tmp_path):
    done = cli("demo", "--out", tmp_path)
    summary = summary_of(tmp_path)
    assert (summary["verdict"], summary["synthetic"]) == ("edge", True)
    assert "Synthetic market" in done.stdout
    assert "Synthetic market" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("model", MODEL_NAMES)
def test_every_model_serves_as_the_encoder(model, tiny_gpt2, tmp_path):
    config = {"encoder": {"config": tiny_gpt2}} if model == "tempo" else None
    first = foretick.run(quick_bars(1000), model=model, config=config, out=tmp_path, **QUICK)
    pd.testing.assert_frame_equal(foretick.test(tmp_path).decisions, first.decisions)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["fedw-tide", "tempo-plr", "psformer-relative"])
def test_the_articles_agent_studies_in_rounds(model, tmp_path):
    settings = {"policy": {"passes": 2}}
    foretick.run(
        quick_bars(1300), model=model, preset="article", config=settings, out=tmp_path, steps=3
    )
    run = Run.open(tmp_path)
    assert list(run.policy_record()["curves"])[-3:] == [f"Policy, round {n}" for n in (1, 2, 3)]
    before, after = (each.outlook.encoder.model for each in (run.new_decider(), run.decider()))
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    assert any(not old.equal(new) for old, new in pairs)


@pytest.mark.slow
def test_the_articles_experiment_trades_and_is_too_short_to_judge(data):
    file = data / "bars" / "EURUSD_H1_2023-2024.csv"
    summary = foretick.run(file, test_from="2024-01-01", test_to="2024-02-01").summary
    assert summary["trades"] > 0
    assert "too short to judge" in summary["verdict_sentence"]
