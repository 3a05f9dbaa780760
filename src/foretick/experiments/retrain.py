"""One step of a walk-forward in real life: judge the old policy, then learn from the new bars."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from foretick import progress
from foretick.agent.inputs import Inputs
from foretick.agent.periods import Span
from foretick.agent.policy_training import Reward
from foretick.errors import DataError, SettingsError
from foretick.experiments.joined import figure_table
from foretick.experiments.merging import merge_bars
from foretick.experiments.plans import changed
from foretick.experiments.record import follow, new_record, turn_figures
from foretick.experiments.workers import one_thread
from foretick.market.bars import as_bars
from foretick.pipeline.backtest import Moment, Table
from foretick.pipeline.folder import Run
from foretick.pipeline.plan import Plan, describe_table, plan_run
from foretick.pipeline.result import Result
from foretick.pipeline.run import trained_on
from foretick.pipeline.sections import period_table, size_sentence
from foretick.report.content import Section
from foretick.settings import to_dict
from foretick.storage import PathLike
from foretick.training.device import pick_device

RECORD = "record"
_TEST_DATES = ("test_from", "test_to")


def retrain(
    folder: PathLike,
    *,
    bars: Table,
    out: PathLike | None = None,
    overwrite: bool = False,
    convert: Table | None = None,
    finer: Table | None = None,
    train_from: Moment = None,
    seed: int | None = None,
    steps: int | None = None,
    device: str | None = None,
    inputs: Inputs | None = None,
    reward: Reward | None = None,
    **reading: Any,
) -> Result:
    """Trade the newer `bars` with the policy in `folder`, then train one through the newest bar.

    The result is the out-of-sample record of all the policies so far. `out` becomes a run that
    holds the new policy and carries this record on. `folder` is not changed.
    """
    pick_device(device)
    old = Run.open(folder, inputs)
    if out is not None and Path(out).resolve() == old.path.resolve():
        raise SettingsError(f"Give --out another folder: {folder} keeps the old policy.")
    if old.manifest.has_own_reward and reward is None:
        raise SettingsError(
            f"{folder} was trained with your own reward. Call foretick.retrain from Python, with "
            "reward=your_function."
        )
    tables = _merged_tables(old, {"convert": convert, "finer": finer}, as_bars(bars, **reading))
    kept = {
        k: v for k, v in to_dict(old.settings).items() if v is not None and k not in _TEST_DATES
    }
    plan = plan_run(
        **tables,
        symbol=old.symbol,
        config=kept,
        inputs=old.inputs,
        has_own_reward=reward is not None,
        untested=True,
        train_from=train_from,
        seed=seed,
        steps=steps,
    )
    plan = _with_history(plan, old, device)
    with ExitStack() as stack:
        target = stack.enter_context(TemporaryDirectory()) if out is None else out
        run = stack.enter_context(
            trained_on(
                plan, target, device=device, overwrite=overwrite, inputs=inputs, reward=reward
            )
        )
        result = _result(run)
        if out is not None:
            result.save(out)
        progress.say("The record of the earlier policies, on bars that they had not seen:")
        progress.say(figure_table(result.summary[RECORD]).to_string(index=False))
        return result


def _merged_tables(old: Run, extras: dict[str, Table | None], bars: pd.DataFrame) -> dict[str, Any]:
    if bars.index[-1] <= old.bars.index[-1]:
        raise DataError(
            f"{bars.attrs.get('source', 'The table of bars')} ends at {bars.index[-1]}, and "
            f"{old.path} already has bars through {old.bars.index[-1]}. Export newer bars."
        )
    tables = {"bars": merge_bars(old.bars, bars)}
    for name, given in extras.items():
        stored = old.table(name)
        if given is not None and stored is None:
            raise SettingsError(f"{old.path} had no --{name}, which would now rewrite its record.")
        tables[name] = stored if given is None else merge_bars(stored, as_bars(given))
    return tables


def _with_history(plan: Plan, old: Run, device: str | None) -> Plan:
    """The plan, with the old run's clock and deals, and its record brought up to the newest bar."""
    plan = changed(plan, clock=old.clock)
    tables = {**plan.tables, RECORD: _extended_record(plan, old, device)}
    if (deals := old.table("deals")) is not None:
        deals = deals[deals.index >= tables["bars"].index[plan.manifest.periods.train.start]]
        tables |= {"deals": deals} if len(deals) else {}
    described = {name: describe_table(table) for name, table in tables.items()}
    return changed(Plan(plan.manifest, tables), tables=described)


def _extended_record(plan: Plan, old: Run, device: str | None) -> pd.DataFrame:
    venue, earlier = plan.venue(), old.table(RECORD)
    span, digest = Span(old.periods.test.start, len(venue.bars)), old.policy_record()["digest"]
    with one_thread():
        record = new_record(venue, old.settings.limits, [(old, span)], device, earlier)
    tries = old.count_trials(record.index)
    history: dict[str, Any] = {"turns": [], "trials": tries}
    history |= {} if earlier is None else earlier.attrs
    starts = sorted({span.start, len(old.bars)})
    turns = [{"policy": digest, "start": start} for start in starts]
    record.attrs = {"turns": [*history["turns"], *turns], "trials": history["trials"]}
    return record


def _result(run: Run) -> Result:
    record, policy = run.table(RECORD), run.policy_record()
    assert record is not None
    outcome, turns = follow(record, run.venue, run.settings.limits), record.attrs["turns"]
    starts = [turn["start"] for turn in turns]
    spans = map(Span, starts, [*starts[1:], outcome.stop])
    rows = [
        {"policy": turn["policy"], **figures}
        for turn, figures in zip(turns, turn_figures(outcome, spans), strict=True)
    ]
    sections = [
        Section(
            "The record",
            "Everything above is what the earlier policies made, one after another on one account, "
            "on bars that they had not learned from. The last row holds the newest export.",
            figure_table(rows),
        ),
        Section(
            "The new policy",
            f"Policy {policy['digest']} learned through the newest bar, so it has no test of its "
            f"own: the verdict speaks for the way it was trained. {size_sentence(run)}",
            period_table(run).rename_axis("period"),
        ),
    ]
    return Result(
        outcome,
        title=f"{run.symbol.name} record, {run.settings.model} encoder",
        trials=record.attrs["trials"],
        sections=sections,
        extra_summary={
            "model": run.settings.model,
            "seed": run.settings.seed,
            "policy": policy["digest"],
            "evidence": policy["strength"],
            "size": policy["size"],
            "periods": period_table(run).drop(columns="use").to_dict("index"),
            RECORD: rows,
        },
        settings={**to_dict(run.settings), "account": run.venue.account, "symbol": run.symbol},
    )
