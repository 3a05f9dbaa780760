"""From a user's table, wide or long, to series."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from foretick import progress
from foretick.errors import DataError, unknown_name
from foretick.forecasting.grid import Block
from foretick.forecasting.series import Series
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.stamps import Rhythm, find_rhythm
from foretick.market.tables import name_words, read_time_table
from foretick.storage import PathLike

Source: TypeAlias = PathLike | pd.DataFrame | pd.Series

LONG_ID = "unique_id"
# Attention across columns grows with their number squared, and ridge keeps a matrix for each.
MOST_JOINT_COLUMNS = 32
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Table:
    source: str
    # A series of one column for each name.
    columns: dict[str, Series]
    # Whether they share their stamps and covariates.
    is_wide: bool
    # What was done to the rows.
    notes: list[str]

    def series(self, separate: bool) -> list[Series]:
        """All columns as one series, unless there are many or that would lose many early rows."""
        apart = list(self.columns.values())
        if separate or len(apart) > MOST_JOINT_COLUMNS:
            return apart
        joint = self.joint(list(self.columns))
        return [joint] if joint and len(joint) >= 0.9 * max(map(len, apart)) else apart

    def joint(self, names: Sequence[str]) -> Series | None:
        """These columns from the first row that has them all, if there is one."""
        chosen = [self.columns[name] for name in names]
        if not self.is_wide and len(chosen) > 1:
            return None
        shortest = min(chosen, key=len)
        values = np.hstack([each.values[-len(shortest) :] for each in chosen])
        for first in np.flatnonzero(~np.isnan(values).any(1))[:1]:
            return replace(
                shortest,
                names=tuple(names),
                times=shortest.times[first:],
                values=values[first:],
                covariates=shortest.covariates[first:],
            )
        return None


def read_table(
    source: Source,
    settings: ForecastSettings,
    *,
    as_is: bool = False,
    likely: Rhythm | None = None,
    **reading: str | None,
) -> Table:
    """With `as_is` the rows are the steps, as in the papers: none is added or merged."""
    if isinstance(source, pd.Series):
        source = source.to_frame("y" if source.name is None else source.name)
    elif not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise DataError(f"A {type(source).__name__} has no times. Pass a DataFrame or a path.")
    frame = read_time_table(source, **reading)
    name, notes = frame.attrs["source"], list(frame.attrs["notes"])
    if frame.empty or frame.index[0] == frame.index[-1]:
        raise DataError(f"{name} has no values at two different times, so nothing to go on.")
    ids = next((column for column in frame if "_".join(name_words(column)) == LONG_ID), None)
    if not ids:
        _refuse_stacked(frame, name)
    targets = _targets(frame.drop(columns=ids or []), settings, name, notes)
    values = frame[[*targets, *settings.covariates]]
    if ids:
        blocks = _long_blocks(values, _labels(frame[ids], name), targets, likely)
    else:
        blocks = [
            Block(targets, frame.index, values.to_numpy(float), find_rhythm(frame.index, likely))
        ]
    if not as_is:
        blocks = _on_grid(blocks, notes)
    columns = {
        each.names[0]: each for block in blocks for each in block.columns(name, settings.horizon)
    }
    notes += _gap_notes(columns, blocks)
    for note in notes:
        progress.say(f"{name}: {note}")
    return Table(name, columns, len(blocks) == 1, notes)


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _targets(
    frame: pd.DataFrame, settings: ForecastSettings, source: str, notes: list[str]
) -> list[str]:
    numeric = [name for name in frame.select_dtypes("number") if frame[name].notna().any()]
    for name in (*settings.columns, *settings.covariates):
        if name not in frame:
            raise unknown_name("column", name, frame.columns)
        if name not in numeric:
            raise DataError(f"{source}: column {name!r} holds no numbers.")
    targets = [name for name in settings.columns or numeric if name not in settings.covariates]
    if not targets:
        raise DataError(f"{source} has no column of numbers to forecast.")
    if frame[[*targets, *settings.covariates]].abs().max(axis=None) > LARGEST_VALUE:
        raise DataError(f"{source} holds values beyond {LARGEST_VALUE:g}. Remove them.")
    others = [name for name in frame if name not in numeric]
    if others and not settings.columns:
        notes.append(f"Left out columns without numbers: {listed(others)}.")
    return list(dict.fromkeys(targets))


def _refuse_stacked(frame: pd.DataFrame, source: str) -> None:
    """Series that are stacked under another label than unique_id must not be averaged into one."""
    if frame.index.duplicated().mean() < 0.3:
        return
    most = frame.index.value_counts().max()
    for name in frame:
        if frame[name].nunique() <= 2 * most and frame.set_index(name, append=True).index.is_unique:
            raise DataError(
                f"{source} has a row for each {name!r} at every time. "
                f"Rename that column to {LONG_ID} to forecast each as a series."
            )


def _labels(ids: pd.Series, source: str) -> pd.Series:
    if ids.isna().any():
        raise DataError(f"{source}: a row at {ids.index[ids.isna()][0]} has no {LONG_ID}.")
    if ids.dtype.kind == "f":
        return ids.astype(str).str.removesuffix(".0")
    return ids.str.normalize("NFKC")


def _long_blocks(
    values: pd.DataFrame, labels: pd.Series, targets: list[str], likely: Rhythm | None
) -> list[Block]:
    """A block for each id, or one for all if they could as well have been a wide table."""
    cells, blocks = values.to_numpy(float), []
    rows_of = labels.groupby(labels.to_numpy(), sort=False).indices
    likely = find_rhythm(
        values.index[max(rows_of.values(), key=len)].union(values.index[[0, -1]]), likely
    )
    for label, rows in rows_of.items():
        names = [label] if len(targets) == 1 else [f"{label}_{name}" for name in targets]
        times = values.index[rows]
        blocks.append(Block(names, times, cells[rows], find_rhythm(times, likely)))
    lined_up = len(blocks) <= MOST_JOINT_COLUMNS and all(
        each.rhythm == likely and each.times[-1] == values.index[-1] and each.times.is_unique
        for each in blocks
    )
    if not lined_up or cells.shape[1] > len(targets):
        return blocks
    frames = [pd.DataFrame(each.cells, each.times, each.names) for each in blocks]
    wide = pd.concat(frames, axis=1, sort=True)
    return [Block(list(wide), wide.index, wide.to_numpy(), likely)]


def _on_grid(blocks: list[Block], notes: list[str]) -> list[Block]:
    merged = [each.merged() for each in blocks]
    completed = [each.completed() for each in merged]
    given, distinct, steps = (
        sum(len(b.times) for b in each) for each in (blocks, merged, completed)
    )
    if given > distinct:
        notes.append(f"Rows averaged with another in the same time step: {given - distinct:,}.")
    if steps > distinct:
        notes.append(f"Time steps without a row, taken as missing values: {steps - distinct:,}.")
    return completed


def _gap_notes(columns: dict[str, Series], blocks: list[Block]) -> list[str]:
    starts = {name: block.times[0] for block in blocks for name in block.names}
    gaps = {name: int(np.isnan(each.values).sum()) for name, each in columns.items()}
    found = {
        "Missing values, filled from earlier rows and not scored": [
            f"{count:,} in {name}" for name, count in gaps.items() if count
        ],
        "Columns that begin with missing values, read from their first value on": [
            name for name, each in columns.items() if each.times[0] > starts[name]
        ],
        f"Series of a single row (is the {LONG_ID} misspelt?)": [
            name for name, each in columns.items() if len(each) == 1
        ],
    }
    return [f"{what}: {listed(names)}." for what, names in found.items() if names]
