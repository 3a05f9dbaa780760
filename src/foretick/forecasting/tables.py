"""From a user's table, wide or long, to series on an even grid of stamps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from foretick.errors import DataError, unknown_name
from foretick.forecasting.series import Series
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.stamps import find_rhythm, open_between
from foretick.market.tables import read_time_table
from foretick.storage import PathLike

Source = PathLike | pd.DataFrame

LONG_ID = "unique_id"
# Attention across columns grows with their number squared, and ridge keeps a matrix for each.
MOST_JOINT_COLUMNS = 32
# Past this many grid places per row, the stamps are no grid and the rows count as equal steps.
MOST_PLACES_PER_ROW = 10
LARGEST_VALUE = 1e100


@dataclass
class Table:
    """A table's series: `apart` holds one per column, `joint` all together if they line up."""

    source: str
    apart: list[Series] = field(default_factory=list)
    joint: Series | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def suits_joint(self) -> bool:
        """Whether reading the columns together is affordable and loses few early rows."""
        if self.joint is None or len(self.apart) > MOST_JOINT_COLUMNS:
            return False
        return len(self.joint) >= 0.9 * max(map(len, self.apart))


def read_table(
    source: Source, settings: ForecastSettings, *, as_is: bool = False, **reading: str | None
) -> Table:
    """With `as_is`, the rows are the steps, as in the papers: none is added or merged."""
    if isinstance(source, pd.Series):
        source = source.to_frame("y" if source.name is None else source.name)
    frame = read_time_table(source, **reading)
    table = Table(frame.attrs["source"], notes=list(frame.attrs["notes"]))
    if frame.index.nunique() < 2:
        raise DataError(f"{table.source} has fewer than two dates, so there is nothing to go on.")
    ids = next((name for name in frame if name.strip().lower() == LONG_ID), None)
    targets = _targets(frame.drop(columns=ids or []), settings, table)
    covariates = list(settings.covariates)
    if ids and not covariates and (wide := _widened(frame, ids, targets)) is not None:
        frame, ids, targets = wide, None, list(wide)
    if ids:
        pieces = [
            (own.rename(columns=names), list(names.values()))
            for label, own in frame.groupby(_labels(frame[ids]).to_numpy())
            for names in [{name: _joined(str(label), name, targets) for name in targets}]
        ]
    else:
        pieces = [(frame, targets)]
    rhythm = find_rhythm(frame.index)
    merged = added = 0
    for piece, names in pieces:
        piece = piece[[*names, *covariates]]
        own_rhythm = find_rhythm(piece.index) if ids and piece.index.nunique() > 2 else rhythm
        blank = Series(table.source, (), piece.index, own_rhythm, np.empty(0), np.empty(0))
        if not as_is:
            gridded, distinct = _gridded(piece, blank)
            merged, added = merged + len(piece) - distinct, added + len(gridded) - distinct
            piece = gridded
        piece = _with_covariates_filled(piece, covariates, table)
        rows = _history_rows(piece[names], settings)
        present = [name for name in names if piece[name].notna().any()]
        table.apart += [_series(piece, [name], covariates, rows, blank) for name in present]
        if not ids and piece[names].notna().all(axis=1).any():
            table.joint = _series(piece, names, covariates, rows, blank)
    _note_repairs(table, merged, added)
    return table


def series_of(table: Table, separate: bool) -> list[Series]:
    return [table.joint] if table.joint and table.suits_joint and not separate else table.apart


def _targets(frame: pd.DataFrame, settings: ForecastSettings, table: Table) -> list[str]:
    numeric = [name for name in frame.select_dtypes("number") if frame[name].notna().any()]
    for name in (*settings.columns, *settings.covariates):
        if name not in frame:
            raise unknown_name(f"column in {table.source} called", name, frame.columns)
        if name not in numeric:
            raise DataError(f"{table.source}: column {name!r} holds no numbers.")
    targets = [name for name in settings.columns or numeric if name not in settings.covariates]
    if not targets:
        raise DataError(f"{table.source} has no column of numbers to forecast.")
    if frame[[*targets, *settings.covariates]].abs().max(axis=None) > LARGEST_VALUE:
        raise DataError(f"{table.source} holds values beyond {LARGEST_VALUE:g}. Remove them.")
    others = [name for name in frame if name not in numeric]
    if others and not settings.columns:
        _refuse_stacked(frame, others, table.source)
        table.notes.append(f"Left out columns without numbers: {listed(others)}.")
    return list(dict.fromkeys(targets))


def _refuse_stacked(frame: pd.DataFrame, texts: list[str], source: str) -> None:
    """Several series stacked under another label than unique_id must not be averaged into one."""
    if frame.index.duplicated().mean() < 0.3:
        return
    for name in texts:
        if (
            frame[name].nunique() > 1
            and not frame.set_index(name, append=True).index.has_duplicates
        ):
            raise DataError(
                f"{source} has a row for each {name!r} at every time. "
                f"Rename that column to {LONG_ID} to forecast each as a series."
            )


def _labels(ids: pd.Series) -> pd.Series:
    if ids.isna().any():
        raise DataError(f"The row at {ids.index[ids.isna()][0]} has no {LONG_ID}. Fill it in.")
    return ids.astype(str).str.removesuffix(".0") if ids.dtype.kind == "f" else ids


def _joined(label: str, name: str, targets: Sequence[str]) -> str:
    return label if len(targets) == 1 else f"{label}_{name}"


def _widened(frame: pd.DataFrame, ids: str, targets: list[str]) -> pd.DataFrame | None:
    """A long table as a wide one, if its series are few and end together."""
    labelled = frame[targets].set_index(_labels(frame[ids]), append=True)
    ends = frame.index.to_series().groupby(labelled.index.get_level_values(1)).max()
    if ends.nunique() > 1 or len(ends) > MOST_JOINT_COLUMNS or labelled.index.has_duplicates:
        return None
    wide = labelled.unstack().dropna(axis=1, how="all")
    return wide.set_axis([_joined(label, name, targets) for name, label in wide], axis=1)


def _gridded(piece: pd.DataFrame, like: Series) -> tuple[pd.DataFrame, int]:
    """A row for each step of the rhythm, and how many of them the table had."""
    rhythm = like.rhythm
    ticks = rhythm.ticks(piece.index)
    if (ticks[-1] - ticks[0]) * rhythm.is_open.mean() > MOST_PLACES_PER_ROW * len(piece):
        merged = piece.groupby(level=0).mean()
        return merged, len(merged)
    merged = piece.groupby(ticks).mean()
    grid = np.union1d(merged.index, open_between(rhythm, ticks[0], ticks[-1]))
    return merged.reindex(grid).set_axis(rhythm.stamps(grid)), len(merged)


def _with_covariates_filled(piece: pd.DataFrame, names: list[str], table: Table) -> pd.DataFrame:
    if not names:
        return piece
    known = piece[names].ffill()
    begun = known.notna().all(axis=1)
    if not begun.any():
        raise DataError(f"{table.source}: {piece.columns[0]!r} has no values of {listed(names)}.")
    # Future rows that hold nothing at all tell nothing about the covariates.
    begun &= piece.notna().any(axis=1)[::-1].cummax()[::-1]
    return piece.assign(**dict(known.items()))[begun.to_numpy()]


def _history_rows(targets: pd.DataFrame, settings: ForecastSettings) -> int:
    """Closing rows without values are the future if they could hold it, and else a gap."""
    blank = int(targets.notna().any(axis=1).to_numpy()[::-1].argmax())
    is_future = settings.covariates or blank >= settings.horizon
    return len(targets) - blank if is_future else len(targets)


def _series(
    piece: pd.DataFrame, names: list[str], covariates: list[str], rows: int, like: Series
) -> Series:
    values = piece[names].to_numpy(np.float64)
    first = int(np.isnan(values).any(axis=1).argmin())
    return replace(
        like,
        names=tuple(names),
        times=piece.index[first:rows],
        values=values[first:rows],
        covariates=piece[covariates].to_numpy(np.float64)[first:],
    )


def _note_repairs(table: Table, merged: int, added: int) -> None:
    if merged:
        table.notes.append(f"Rows averaged with another of the same time step: {merged:,}.")
    if added:
        table.notes.append(f"Time steps without a row, taken as missing values: {added:,}.")
    gaps = {each.names[0]: int(np.isnan(each.values).sum()) for each in table.apart}
    if any(gaps.values()):
        counts = listed([f"{count:,} in {name}" for name, count in gaps.items() if count])
        table.notes.append(f"Missing values, filled from earlier rows and not scored: {counts}.")


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
