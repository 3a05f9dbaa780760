"""A sweep's trials. They are given no bar of the test period."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from foretick import progress
from foretick.errors import ForetickError, import_extra
from foretick.evidence.performance import daily_returns, sharpe
from foretick.experiments.folder import start_run
from foretick.experiments.jobs import FAILURE_FILE, RECORD_FILE, Jobs, traded
from foretick.experiments.plans import fingerprint
from foretick.experiments.space import Space, Values, with_values
from foretick.experiments.workers import Workers
from foretick.pipeline.folder import Run
from foretick.pipeline.plan import plan_run

# A small space runs out: after this many repeats in a row, the search ends.
MOST_REPEATS = 200


@dataclass
class Trial:
    number: int
    values: Values
    # Each validation day's change, as a share of the deposit. None if the trial failed.
    daily: pd.Series | None = None
    trades: int | None = None
    failure: str | None = None

    @property
    def score(self) -> float | None:
        return None if self.daily is None else sharpe(self.daily)


class Search:
    """Trials are asked for and told in rounds, so their order does not depend on the workers.

    Nor is Optuna's state stored: a resumed search asks again, and finds the answers on disk.
    `flags` are those of `plan_run`, with the validation stretch as the test period.
    """

    def __init__(
        self, space: Space, flags: Mapping[str, Any], root: Path, team: Workers, jobs: Jobs
    ) -> None:
        self._space, self._flags, self._root = space, flags, root
        self._team, self._jobs = team, jobs
        self._trials: list[Trial] = []
        self._by_plan: dict[str, Trial] = {}

    def run(self, count: int, round_size: int, seed: int) -> list[Trial]:
        with _study(seed, round_size) as study:
            # The settings as given come first: the others have them to beat.
            self._trial_for({})
            settled = 0
            while settled < count:
                asked = self._ask(study, min(settled + round_size, count))
                if settled == len(self._trials):
                    break
                self._settle(self._trials[settled:], count)
                settled = len(self._trials)
                worst = min((t.score or 0.0 for t in self._trials), default=0.0)
                for question, trial in asked:
                    study.tell(question, worst - 1 if trial.score is None else trial.score)
        return self._trials

    def _ask(self, study: Any, total: int) -> list[tuple[Any, Trial]]:
        asked, repeats = [], 0
        while len(self._trials) < total and repeats < MOST_REPEATS:
            question, before = study.ask(), len(self._trials)
            asked.append((question, self._trial_for(self._space.draw(question))))
            repeats = 0 if len(self._trials) > before else repeats + 1
        return asked

    def _trial_for(self, values: Values) -> Trial:
        """A new trial, laid out in its folder, unless an earlier one has these settings."""
        if repeated := [trial for trial in self._trials if trial.values == values]:
            return repeated[0]
        trial = Trial(len(self._trials) + 1, values)
        try:
            plan = plan_run(**with_values(self._flags, values))
        except ForetickError as error:
            trial.failure = str(error)
        else:
            if (first := self._by_plan.setdefault(fingerprint(plan), trial)) is not trial:
                return first
            start_run(self._folder(trial), plan, self._jobs.inputs)
        self._trials.append(trial)
        return trial

    def _settle(self, trials: list[Trial], count: int) -> None:
        folders = {self._folder(trial): trial for trial in trials if trial.failure is None}
        undone = [
            folder
            for folder in folders
            if not any((folder / name).exists() for name in (RECORD_FILE, FAILURE_FILE))
        ]
        list(self._team.run(self._jobs.attempt, undone, "Trials"))
        for folder, trial in folders.items():
            if (folder / FAILURE_FILE).exists():
                trial.failure = (folder / FAILURE_FILE).read_text(encoding="utf-8")
            else:
                outcome = traded(folder, Run.open(folder))
                trial.daily, trial.trades = daily_returns([outcome]), len(outcome.trades)
        for trial in trials:
            found = trial.failure or f"Sharpe {trial.score:+.2f} on validation"
            progress.say(f"Trial {trial.number} of {count} ({spelt(trial.values)}): {found}")

    def _folder(self, trial: Trial) -> Path:
        return self._root / f"trial-{trial.number}"


def spelt(values: Values) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items()) or "settings as given"


@contextmanager
def _study(seed: int, round_size: int) -> Iterator[Any]:
    optuna = import_extra("optuna", "sweep")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        # The first round is random. The liar keeps the trials of a later round apart.
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=max(round_size - 1, 4), constant_liar=True
        )
        yield optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
