"""A table with its time found, and without the rows that are not data."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretick.errors import DataError, unknown_name
from foretick.market.tables.column import Cells, Column
from foretick.market.tables.numbers import is_missing, parse_numbers, shown_mark, table_mark
from foretick.market.tables.time_columns import find_time_columns, read_time_columns

DECIMAL_MARKS = {"point": ".", "comma": ","}

_ROWS_WORTH_RELEASING = 100_000


class TimeTable:
    """The rows of a table that have a time, in the file's order. Columns are read on demand."""

    def __init__(
        self,
        cells: Cells,
        source: str,
        *,
        date_order: str | None = None,
        decimal: str | None = None,
    ) -> None:
        if decimal not in (None, *DECIMAL_MARKS):
            raise unknown_name("decimal mark", str(decimal), DECIMAL_MARKS)
        self.source = source
        self.attrs: dict[Any, Any] = dict(cells.attrs)
        self._given_mark = DECIMAL_MARKS.get(decimal or "")
        self._separator = cells.separator
        self._numbers: dict[int, NDArray[np.float64]] = {}
        self._columns = cells.columns
        self.names = [column.name for column in self._columns]
        self.time_columns = find_time_columns(self._columns, source)
        self.value_columns = [at for at in range(len(self.names)) if at not in self.time_columns]
        timing = [self._columns[at] for at in self.time_columns]
        self.stamps, utc_offset, note = read_time_columns(timing, date_order, source)
        self._lines = pd.RangeIndex(len(self.stamps)) + cells.first_line
        self.notes = [note] if note else []
        if utc_offset is not None:
            self.attrs["utc_offset"] = utc_offset
        if np.isnat(self.stamps).any():
            self._drop_untimed_rows(timing)

    def is_numeric(self, at: int) -> bool:
        return self._columns[at].is_numeric

    def is_empty(self, at: int) -> bool:
        return not self._columns[at].sample

    def numbers(self, at: int) -> NDArray[np.float64]:
        """The column as floats, NaN where it is empty. Any other text is an error."""
        if at not in self._numbers:
            self._numbers[at] = self._read_numbers(at)
        return self._numbers[at]

    def text(self, at: int) -> pd.Series:
        return pd.Series(self._columns[at].cells(), dtype="str").str.strip()

    def close(self) -> None:
        """Hand the cells' memory back to the system: it is several times the numbers'."""
        self._columns.clear()
        self._numbers.clear()
        if len(self.stamps) > _ROWS_WORTH_RELEASING:
            pa.default_memory_pool().release_unused()

    def _read_numbers(self, at: int) -> NDArray[np.float64]:
        column = self._columns[at]
        if column.is_text:
            mark = self._given_mark or shown_mark(column.sample) or self._mark
            values = parse_numbers(column.values, mark)
        else:
            values = column.values if column.is_numeric else np.full(len(self.stamps), np.nan)
        doubtful = np.flatnonzero(~np.isfinite(values))
        for row in doubtful[~is_missing(column.cells(doubtful))][:1] if len(doubtful) else ():
            name = repr(column.name[:40]) if column.name else at + 1
            raise DataError(
                f"{self.source}, line {self._lines[row]}: column {name} holds "
                f"{column.cells([row])[0].as_py()[:40]!r}, which is not a number. "
                "Mend or remove that row."
            )
        return values

    @cached_property
    def _mark(self) -> str:
        columns = (self._columns[at] for at in self.value_columns)
        samples = [column.sample for column in columns if column.is_text and column.is_numeric]
        cells = [cell for sample in samples for cell in sample]
        if self._separator == ";" and any("," in cell for cell in cells):
            # Spreadsheets separate by semicolons where the comma is the decimal mark.
            return shown_mark(cells) or ","
        return table_mark(samples, self.source)

    def _drop_untimed_rows(self, timing: list[Column]) -> None:
        """Empty rows, repeated headers, remarks and closing totals go. Data needs its time."""
        is_timed = ~np.isnat(self.stamps)
        untimed = np.flatnonzero(~is_timed)
        is_data = np.zeros(len(untimed), bool)
        for column in (self._columns[at] for at in self.value_columns if self.is_numeric(at)):
            cells = column.cells(untimed)
            is_name = np.asarray(pc.equal(cells, column.name))
            is_data |= ~np.isnan(parse_numbers(cells)) & ~is_name
        is_total = untimed > np.flatnonzero(is_timed).max(initial=-1)
        is_total &= _is_labelled(untimed, timing[0]) | _is_labelled(untimed, self._columns[0])
        for row in untimed[is_data & ~is_total][:1]:
            written = " ".join(column.cells([row])[0].as_py() for column in timing).strip()
            raise DataError(
                f"{self.source}, line {self._lines[row]}: {written[:40]!r} is not a possible date "
                "and time. Mend or remove that row."
            )
        if is_data.any():
            self.notes.append(f"Left out closing rows without a time: {is_data.sum():,}.")
        self.stamps, self._lines = self.stamps[is_timed], self._lines[is_timed]
        self._columns = [column.kept(is_timed) for column in self._columns]


def _is_labelled(rows: NDArray[np.intp], column: Column) -> NDArray[np.bool_]:
    """Whether these rows have a word of their own in the column, such as Total."""
    cells = column.cells(rows)
    is_word = np.asarray(pc.match_substring_regex(cells, r"^\D*$")) & ~is_missing(cells)
    return is_word & np.asarray(pc.not_equal(cells, column.cells([max(rows[0] - 1, 0)])[0]))
