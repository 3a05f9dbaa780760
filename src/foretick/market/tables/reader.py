"""From a path or a frame to rows of cells, or to a table in time."""

import csv
import io
from collections import Counter
from typing import Any

import pandas as pd

from foretick.market.tables import binary
from foretick.market.tables.column import Cells, Column
from foretick.market.tables.files import as_utf8, unpack
from foretick.market.tables.text import split_columns, split_rows
from foretick.market.tables.timed import TimeTable
from foretick.storage import PathLike


def read_rows(path: PathLike) -> list[list[str]]:
    """Every row of a text table or a workbook, as text. A workbook's decimals have points."""
    content, name = unpack(path)
    if content.startswith(binary.WORKBOOK):
        return binary.sheet_rows(content, name)
    return split_rows(as_utf8(content, name), name)


def open_table(source: PathLike | pd.DataFrame, **reading: Any) -> TimeTable:
    if isinstance(source, pd.DataFrame):
        return TimeTable(_frame_cells(source), source.attrs.get("source", "The table"), **reading)
    cells, name = _file_cells(source)
    return TimeTable(cells, name, **reading)


def read_time_table(
    source: PathLike | pd.DataFrame, *, date_order: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Any table with a time in it, oldest row first. Numbers are floats, NaN where empty."""
    table = open_table(source, date_order=date_order, decimal=decimal)
    columns, seen = {}, Counter[str]()
    for at in table.value_columns:
        name = table.names[at]
        # A nameless column before the time, under a header, is the row number that pandas adds.
        is_row_number = at < table.time_columns[0] and any(table.names)
        if (not name or name.startswith("Unnamed: ")) and (table.is_empty(at) or is_row_number):
            continue
        name = name or f"column_{at + 1}"
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name}.{seen[name] - 1}"
        columns[unique] = table.numbers(at) if table.is_numeric(at) else table.text(at).array
    frame = pd.DataFrame(columns, index=pd.DatetimeIndex(table.stamps, name="time"))
    if not frame.index.is_monotonic_increasing:
        frame = frame[::-1] if frame.index.is_monotonic_decreasing else frame
        frame = frame.sort_index(kind="stable")
    frame.attrs = {"source": table.source, "notes": table.notes}
    table.close()
    return frame


def _file_cells(path: PathLike) -> tuple[Cells, str]:
    content, name = unpack(path)
    if content.startswith(binary.HISTORY):
        return _frame_cells(binary.read_history(content, name)), name
    if content.startswith(binary.PARQUET):
        return _frame_cells(binary.read_parquet(content, name)), name
    if content.startswith(binary.WORKBOOK):
        content = _as_lines(binary.sheet_rows(content, name)).encode()
    else:
        content = as_utf8(content, name)
    return split_columns(content, name), name


def _as_lines(rows: list[list[str]]) -> str:
    """A sheet as text, so that it is read by the same rules. One column is text already."""
    if all(len(row) == 1 for row in rows):
        return "\n".join(row[0] for row in rows)
    lines = io.StringIO()
    csv.writer(lines, delimiter="\t").writerows(rows)
    return lines.getvalue()


def _frame_cells(frame: pd.DataFrame) -> Cells:
    """The frame's index and columns. Of several levels of names, the most varied counts."""
    levels = map(frame.columns.get_level_values, range(frame.columns.nlevels))
    names = max(levels, key=lambda level: level.nunique())
    columns = [Column.of(name, frame.iloc[:, at]) for at, name in enumerate(names)]
    if not isinstance(frame.index, pd.RangeIndex):
        labels = map(frame.index.get_level_values, range(frame.index.nlevels))
        columns[:0] = [Column.of(level.name or "", pd.Series(level)) for level in labels]
    return Cells(columns, 1, frame.attrs)
