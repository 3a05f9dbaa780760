"""Train, trade the next stretch, train again: the history of a policy that is kept up to date."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike as AnyPath
from pathlib import Path
from typing import Any

import pandas as pd

from foretick import progress
from foretick.agent.inputs import Inputs
from foretick.agent.policy_training import Reward
from foretick.errors import SettingsError
from foretick.experiments.folder import RUNS, add_trials, claimed, digest, start_run
from foretick.experiments.folds import plan_folds
from foretick.experiments.jobs import RECORD_FILE, Jobs, device_for, hired, traded
from foretick.experiments.joined import JoinedResult, figure_table
from foretick.experiments.plans import (
    announce_market,
    fingerprint,
    trial_of,
    with_seed,
)
from foretick.experiments.record import turn_figures
from foretick.market.bars import bar_seconds, timeframe_name
from foretick.pipeline.backtest import Table
from foretick.pipeline.folder import POLICY_FILE, Run
from foretick.pipeline.plan import Plan, Trial, count_tries
from foretick.pipeline.result import Result
from foretick.report.content import Chart, Section
from foretick.settings import to_dict
from foretick.storage import TIME_FORMAT, PathLike

MOST_SEEDS = 100
PER_FILE = ("symbol", "convert", "finer")


@dataclass(frozen=True)
class Track:
    """One symbol and seed: a plan for each fold, and one account through them all."""

    plans: Sequence[Plan]

    @property
    def name(self) -> str:
        manifest, seconds = self.plans[0].manifest, bar_seconds(self.plans[0].tables["bars"])
        symbol = re.sub(r"[^A-Za-z0-9]", "_", manifest.symbol.name)
        return f"{symbol}-{timeframe_name(seconds)}-seed-{manifest.settings.seed}"

    def trial(self, policy: str) -> Trial:
        first, last = (self.plans[end].manifest.periods.test for end in (0, -1))
        return trial_of(policy, self.plans[0], first.start, last.stop)

    def folders(self, root: Path) -> list[Path]:
        return [root / self.name / f"fold-{number + 1}" for number in range(len(self.plans))]


def walk_forward(
    bars: Table | Sequence[Table],
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    folds: int | None = None,
    rolling: bool = False,
    seeds: int = 1,
    workers: int | None = 1,
    ray: str | None = None,
    device: str | None = None,
    inputs: Inputs | None = None,
    reward: Reward | None = None,
    **flags: Any,
) -> Result:
    """Train a policy before each fold of the test period, trade the folds in turn, and judge them.

    `bars` is one table or a list of them; `symbol`, `convert` and `finer` may then be lists too.
    With `rolling`, each fold trains on as many bars as the first. `seeds` counts up from `seed`.
    Other `flags` are those of `foretick.run`. The runs are kept only if `out` is given.
    """
    if not 1 <= seeds <= MOST_SEEDS:
        raise SettingsError(f"--seeds is {seeds}; it counts the seeds, from 1 to {MOST_SEEDS}.")
    flags |= {"inputs": inputs, "has_own_reward": reward is not None}
    markets = [plan_folds(table, folds, rolling, own) for table, own in _per_file(bars, flags)]
    tracks = [
        Track([with_seed(plan, plan.manifest.settings.seed + offset) for plan in plans])
        for plans in markets
        for offset in range(seeds)
    ]
    _check_joinable(tracks[::seeds])
    runs = {track.name: [fingerprint(plan) for plan in track.plans] for track in tracks}
    device = device_for(device, ray)
    identity, jobs = {"kind": "walk-forward", "runs": runs}, Jobs(device, inputs, reward)
    with hired(workers, ray, device) as team, claimed(out, identity, overwrite) as folder:
        root, untrained = folder / RUNS, {}
        for track in tracks:
            for path, plan in zip(track.folders(root), track.plans, strict=True):
                if not start_run(path, plan, inputs).file(POLICY_FILE).exists():
                    untrained[path] = len(plan.manifest.periods.known)
        for plans in markets:
            _announce(plans)
        # The longest first, so that the workers finish together.
        queue = sorted(untrained, key=untrained.__getitem__, reverse=True)
        for done, path in enumerate(team.run(jobs.train, queue, "Training folds"), 1):
            progress.say(f"Trained {path.parent.name} {path.name} ({done} of {len(queue)})")
        untraded = [root / name for name in runs if not (root / name / RECORD_FILE).exists()]
        list(team.run(jobs.trade, untraded, "Trading"))

        own = [track.trial(digest(identity)) for track in tracks]
        tries = count_tries(own, add_trials(folder, own))
        accounts = [_account_result(root, track, tries) for track in tracks]
        result = accounts[0] if len(accounts) == 1 else _joined_result(accounts)
        if out is not None:
            for track, account in zip(tracks, accounts, strict=True):
                if account is not result:
                    account.save(root / track.name)
            result.save(folder)
        return result


def _per_file(
    bars: Table | Sequence[Table], flags: dict[str, Any]
) -> Iterator[tuple[Table, dict[str, Any]]]:
    tables = [bars] if isinstance(bars, pd.DataFrame | str | AnyPath) else list(bars)
    if not tables:
        raise SettingsError("Give the bars of one symbol or more.")
    if len(tables) > 1 and flags.get("deals"):
        raise SettingsError("--deals belong to one symbol. Give one file of bars with them.")
    lists = {}
    for name in PER_FILE:
        given = flags.get(name)
        lists[name] = [None] * len(tables) if given is None else given
        if not isinstance(lists[name], list | tuple):
            lists[name] = [given]
        if len(lists[name]) != len(tables):
            raise SettingsError(
                f"There are {len(tables)} files of bars, but --{name} names {len(lists[name])}. "
                "Give one for each, in the same order, separated by commas; any may be empty."
            )
    for number, table in enumerate(tables):
        yield table, flags | {name: values[number] for name, values in lists.items()}


def _check_joinable(tracks: Sequence[Track]) -> None:
    names, currencies = set(), {}
    for track in tracks:
        venue = track.plans[0].venue()
        if track.name.lower() in names:
            raise SettingsError(
                f"Two files hold {venue.symbol.name} on the same timeframe. Give each symbol "
                "once, or name them with --symbol."
            )
        names.add(track.name.lower())
        currencies[venue.currency] = venue.symbol.name
    if len(currencies) > 1:
        found = " and ".join(f"{name} in {currency}" for currency, name in currencies.items())
        raise SettingsError(
            f"The profits cannot be joined: {found}. Give --convert the bars that convert each "
            "cross (one entry for each file, separated by commas), or test them apart."
        )


def _announce(plans: Sequence[Plan]) -> None:
    announce_market(plans[0])
    stamps = plans[0].tables["bars"].index
    for number, plan in enumerate(plans, 1):
        train, test = plan.manifest.periods.train, plan.manifest.periods.test
        learned, first, last = stamps[[train.start, test.start, test.stop - 1]]
        progress.say(f"Fold {number} learns from {learned}, and trades {first} to {last}")


def _account_result(root: Path, track: Track, tries: int) -> Result:
    runs = [Run.open(path) for path in track.folders(root)]
    run, outcome = runs[0], traded(root / track.name, runs[0])
    rows: list[dict[str, Any]] = []
    for each, figures in zip(
        runs, turn_figures(outcome, (r.periods.test for r in runs)), strict=True
    ):
        record, learned = each.policy_record(), run.bars.index[each.periods.train.start]
        rows.append(
            {"fold": len(rows) + 1, "train_from": learned.strftime(TIME_FORMAT), **figures}
            | {"evidence": record["strength"], "size": record["size"]}
        )
    settings = {**to_dict(run.settings), "account": run.venue.account, "symbol": run.symbol}
    del settings["train_from"], settings["test_from"], settings["test_to"]
    return Result(
        outcome,
        title=f"Walk-forward of {run.symbol.name}, {run.settings.model} encoder",
        trials=tries,
        sections=[_fold_section(rows)],
        extra_summary={"model": run.settings.model, "seed": run.settings.seed, "folds": rows},
        settings=settings,
    )


def _joined_result(accounts: Sequence[Result]) -> Result:
    model = accounts[0].summary["model"]
    rows = [
        {key: each.summary[key] for key in ("symbol", "timeframe", "seed")} | fold
        for each in accounts
        for fold in each.summary["folds"]
    ]
    return JoinedResult(
        accounts,
        title=f"Walk-forward of {len(accounts)} accounts, {model} encoder",
        sections=[_fold_section(rows, len(accounts))],
        extra_summary={"model": model, "folds": rows},
    )


def _fold_section(rows: Sequence[dict[str, Any]], accounts: int = 1) -> Section:
    table = figure_table(rows).drop(columns="bars")
    for name in ("train from", "first", "last"):
        table[name] = table[name].str[: len("2024-01-31")]
    profits = (table.groupby("fold")[["net profit"]].sum() / accounts).round(2)
    text = (
        "Each fold's policy learned only from earlier bars, and took over the account and any open "
        "position from the one before. Evidence is its profit on bars held out before the fold, in "
        "standard errors; size is the share of the risk budget that this earned it. If one fold "
        "makes all the profit, suspect luck."
    )
    chart = Chart("By fold", "bar", profits.rename(index="Fold {}".format), signed=True, wide=True)
    return Section("Folds", text, table, [chart])
