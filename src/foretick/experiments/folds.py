"""One symbol's folds: when each policy is trained, and which bars it then trades."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from foretick.errors import ForetickError, SettingsError
from foretick.experiments.plans import replanning_flags
from foretick.pipeline.backtest import Table
from foretick.pipeline.plan import FEWEST_TRAINING_BARS, Plan, plan_run

USUAL_FOLDS = 5
MOST_FOLDS = 500
# By default: the share of the bars that only trains, and the shortest test worth a new policy.
TRAINED_SHARE = 0.4
SHORTEST_FOLD = 250


def plan_folds(
    bars: Table, folds: int | None, rolling: bool, flags: Mapping[str, Any]
) -> list[Plan]:
    """A checked plan for each fold. `flags` are those of `plan_run`, and bound the whole test."""
    whole = plan_run(bars, **{**flags, "deals": ()})
    stamps, settings = whole.tables["bars"].index, whole.manifest.settings
    first, test = whole.manifest.periods.train.start, whole.manifest.periods.test
    start = test.start
    if not settings.test_from:
        learned = max(int(TRAINED_SHARE * (test.stop - first)), 2 * FEWEST_TRAINING_BARS)
        start = min(_on_calendar(stamps, first + learned, learned // 10), test.start)
    edges = _edges(stamps, start, test.stop, folds)

    shared, plans = replanning_flags(whole, flags), []
    for number, (begin, end) in enumerate(pairwise(edges), 1):
        dates = {"test_from": stamps[begin], "test_to": stamps[end] if end < len(stamps) else None}
        if rolling:
            dates["train_from"] = stamps[first + begin - start]
        try:
            plans.append(plan_run(**shared | dates))
        except ForetickError as error:
            where = f"{whole.manifest.symbol.name}, fold {number}, tested from {stamps[begin]}"
            raise type(error)(f"{where}: {error}") from error
    return plans


def _edges(stamps: pd.DatetimeIndex, start: int, stop: int, folds: int | None) -> list[int]:
    """The first bar of each fold, and then `stop`."""
    count = stop - start
    if folds is None:
        folds = max(1, min(USUAL_FOLDS, count // SHORTEST_FOLD))
    most = min(count // 2, MOST_FOLDS)
    if not 1 <= folds <= most:
        raise SettingsError(
            f"--folds is {folds}, but the {count:,} bars from {stamps[start]} allow 1 to {most}."
        )
    inner = (start + number * count // folds for number in range(1, folds))
    return [start, *(_on_calendar(stamps, bar, count // folds // 8) for bar in inner), stop]


def _on_calendar(stamps: pd.DatetimeIndex, bar: int, reach: int) -> int:
    """The nearest bar within `reach` that starts a year, or else a month or a day; else `bar`."""
    low = max(bar - reach, 1)
    near = stamps[low - 1 : bar + reach + 1].to_numpy()
    for unit in "YMD":
        starts = low + np.flatnonzero(np.diff(near.astype(f"M8[{unit}]").astype(np.int64)))
        if len(starts):
            return int(starts[np.abs(starts - bar).argmin()])
    return bar
