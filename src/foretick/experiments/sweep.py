"""Search for settings on validation bars, then test the best of them once."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from foretick import progress
from foretick.agent.inputs import Inputs
from foretick.agent.policy_training import Reward
from foretick.errors import ForetickError, SettingsError, TrainingError, import_extra
from foretick.evidence.overfitting import deflated_sharpe, overfitting_probability
from foretick.evidence.verdict import FEWEST_TRADES
from foretick.experiments.folder import RUNS, add_trials, claimed, start_run
from foretick.experiments.jobs import Jobs, device_for, hired
from foretick.experiments.joined import figure_table
from foretick.experiments.plans import announce_market, fingerprint, replanning_flags
from foretick.experiments.search import Search, Trial, spelt
from foretick.experiments.space import Space, read_space, with_values
from foretick.experiments.workers import one_thread
from foretick.market.bars import parse_moment
from foretick.pipeline.backtest import Moment, Table
from foretick.pipeline.plan import Plan, plan_run
from foretick.pipeline.result import Result
from foretick.pipeline.testing import test_run
from foretick.report.content import Chart, Section, shown
from foretick.storage import TIME_FORMAT, PathLike

BEST = "best"
VALIDATED_SHARE = 0.25
MOST_TRIALS = 10_000
CURVES_SHOWN = 8
_NOT_SETTINGS = ("bars", "symbol", "convert", "finer", "deals", "deals_shift")


def sweep(
    bars: Table,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    trials: int = 24,
    round_size: int = 8,
    space: PathLike | Mapping[str, Any] | None = None,
    vary: Sequence[str] = (),
    validate_from: Moment = None,
    workers: int | None = 1,
    ray: str | None = None,
    device: str | None = None,
    inputs: Inputs | None = None,
    reward: Reward | None = None,
    **flags: Any,
) -> Result:
    """Try up to `trials` settings on the bars before the test, and test the best once.

    `space` maps settings to lists or ranges, as in `{"policy.stop": "3..12", "model": ["tide",
    "psformer"]}`, or names a TOML file of them. Other `flags` are those of `foretick.run`. The
    result is the test; `summary["sweep"]` holds the trials and what they say of overfitting.
    """
    if not 2 <= trials <= MOST_TRIALS or round_size < 1:
        raise SettingsError(f"--trials must be 2 to {MOST_TRIALS:,}, and --round-size 1 or more.")
    import_extra("optuna", "sweep")
    own_code: dict[str, Any] = {"inputs": inputs, "has_own_reward": reward is not None}
    whole = plan_run(bars, **flags, **own_code)
    tested = replanning_flags(whole, flags)
    varied = read_space(space, vary, {k: v for k, v in tested.items() if k not in _NOT_SETTINGS})
    tested |= own_code
    validated, stretch = _before_the_test(whole, tested, validate_from)

    identity: dict[str, Any] = {
        "kind": "sweep",
        "run": fingerprint(whole),
        "space": varied.describe(),
    }
    identity |= {"validation": stretch, "trials": trials, "round_size": round_size}
    device = device_for(device, ray)
    jobs = Jobs(device, inputs, reward)
    with hired(workers, ray, device) as team, claimed(out, identity, overwrite) as folder:
        announce_market(whole)
        progress.say("Trials are scored from {first} to {last}, before the test.".format(**stretch))
        search = Search(varied, validated, folder / RUNS, team, jobs)
        tried = search.run(trials, round_size, whole.manifest.settings.seed)
        found = {"validation": stretch, "space": varied.describe(), **_findings(tried)}
        progress.say(_sentence(found))

        best = start_run(
            folder / RUNS / BEST, plan_run(**with_values(tested, found["best"])), inputs
        )
        list(team.run(jobs.train, [best.path], "Training the best settings"))
        trial = best.trial_on(best.bars.index[best.periods.test.rows])
        best.update(trials=add_trials(folder, [trial]))
        with one_thread():
            result = test_run(best, "cpu" if ray else device)
        result.summary["sweep"] = found
        result.title = f"Sweep: {result.title}"
        result.sections = [*_sections(found, tried, varied), *result.sections]
        if out is not None:
            result.save(folder)
            progress.say(f"The best settings' run, ready to export or retrain: {best.path}")
        return result


def _before_the_test(
    whole: Plan, flags: Mapping[str, Any], validate_from: Moment
) -> tuple[dict[str, Any], dict[str, str]]:
    """The flags of a run that ends where the test starts, and the stretch that it is scored on."""
    periods, stamps = whole.manifest.periods, whole.tables["bars"].index
    stop = periods.test.start
    start = stop - int(VALIDATED_SHARE * (stop - periods.train.start))
    if validate_from is not None:
        start = int(stamps.searchsorted(parse_moment(validate_from, "--validate-from")))
        if stop - start < 2:
            raise SettingsError(f"--validate-from must lie before the test, from {stamps[stop]}.")
    cut = {"bars": whole.tables["bars"].iloc[:stop], "test_from": stamps[start]}
    validated = {**flags, **cut, "test_to": stamps[stop]}
    try:
        plan_run(**validated)
    except ForetickError as error:
        raise type(error)(f"Trials are tested from {stamps[start]}: {error}") from error
    first, last = stamps[[start, stop - 1]].strftime(TIME_FORMAT)
    return validated, {"first": first, "last": last}


def _daily(trials: Sequence[Trial]) -> pd.DataFrame:
    days = {trial.number: trial.daily for trial in trials if trial.daily is not None}
    if not days:
        raise TrainingError(f"All {len(trials)} trials failed. The first: {trials[0].failure}")
    return pd.concat(days, axis=1, sort=True).fillna(0.0)


def _findings(trials: Sequence[Trial]) -> dict[str, Any]:
    daily = _daily(trials)
    best = max((trials[number - 1] for number in daily), key=lambda trial: trial.score or 0.0)
    return {
        "trials": len(trials),
        "best_trial": best.number,
        "best": best.values,
        "validation_sharpe": best.score,
        "validation_trades": best.trades,
        "deflated_sharpe": deflated_sharpe(daily, daily.columns.get_loc(best.number), len(trials)),
        "overfitting_probability": overfitting_probability(daily),
        "results": [
            {"trial": t.number, "values": t.values, "sharpe": t.score, "trades": t.trades}
            | {"failure": t.failure}
            for t in trials
        ],
    }


def _sentence(found: Mapping[str, Any]) -> str:
    deflated, overfitted = (
        shown(None if found[key] is None else round(found[key], 2))
        for key in ("deflated_sharpe", "overfitting_probability")
    )
    trades = found["validation_trades"]
    warning = f" These rest on too few trades to trust: {trades}." * (trades < FEWEST_TRADES)
    return (
        f"The best of {found['trials']} trials is number {found['best_trial']} "
        f"({spelt(found['best'])}), with a Sharpe ratio of {found['validation_sharpe']:.2f} on "
        f"validation. Deflated Sharpe ratio: {deflated}. Probability of backtest overfitting: "
        f"{overfitted}.{warning}"
    )


def _sections(found: Mapping[str, Any], trials: Sequence[Trial], space: Space) -> list[Section]:
    stretch = found["validation"]
    text = (
        f"{_sentence(found)}\n\n"
        "The deflated Sharpe ratio is the confidence that the best trial beats the best that luck "
        "would give among so many; look for 0.95 or more. The probability of overfitting is how "
        "often the best trial on half of the days falls below the median on the other half; near "
        "0.5, choosing was no better than chance.\n\n"
        f"Trials were scored from {stretch['first']} to {stretch['last']}, which they had not "
        "learned from. None was given a bar of the test, so the verdict does not count them."
    )
    ranked = sorted((t for t in trials if t.score is not None), key=lambda t: -(t.score or 0.0))
    rows = [{"trial": t.number, "sharpe": t.score, "trades": t.trades} for t in ranked]
    table = figure_table(rows)
    for name in space.dimensions:
        table[name] = [str(trial.values.get(name, "as given")) for trial in ranked]
    curves = 100 * _daily(trials)[[trial.number for trial in ranked[:CURVES_SHOWN]]].cumsum()
    chart = Chart(
        "The best trials on validation",
        "line",
        curves.rename(columns="Trial {}".format),
        y_label="% of the deposit",
        wide=True,
    )
    failures = [f"Trial {t.number} ({spelt(t.values)}): {t.failure}" for t in trials if t.failure]
    return [
        Section("The search", text, charts=[chart], facts=space.describe()),
        Section("Trials", table=table, notes=failures),
    ]
