"""A table with its time found: which columns hold it, and which rows are not data."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from foretick.errors import DataError, unknown_name
from foretick.market.tables import dates, numbers
from foretick.market.tables.spellings import fold, is_moment

DECIMAL_MARKS = {"point": ".", "comma": ","}

_TIME_NAME = re.compile(
    r"date|time|stamp|unix|epoch|^(?:utc|gmt|ts|ds|dt|t|day|week|month|period|year|index)$|datum|"
    r"zeit|fecha|^data|hora|^ora|heure|czas|tijd|tarih|saat|дата|время|日期|时间|日付|時間|日時"
)
_TIME_OF_DAY_NAME = re.compile(r"^(?:time|hour|(?:uhr)?zeit|h?ora|heure|czas|tijd|время|时间)$")
_CALENDAR = ("year", "month", "day", "hour", "minute")
_MAX_ROUNDED_DIGITS = 8


def name_words(name: str) -> list[str]:
    """`<Tick Vol.>` and `tickVol` are both `tick` and `vol`."""
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def plain_name(name: str) -> str:
    return "".join(name_words(name))


class TimeTable:
    """The rows of a table that have a time, in the file's order. Columns are read on demand."""

    def __init__(
        self,
        cells: pd.DataFrame,
        source: str,
        *,
        date_order: str | None = None,
        decimal: str | None = None,
    ) -> None:
        """`cells` holds text or typed columns, and its index numbers their lines."""
        if decimal not in (None, *DECIMAL_MARKS):
            raise unknown_name("decimal mark", str(decimal), DECIMAL_MARKS)
        self.source = source
        self.attrs: dict[Any, Any] = dict(cells.attrs)
        self.notes: list[str] = []
        self.names = [str(name).strip() for name in cells.columns]
        self._given_mark = DECIMAL_MARKS.get(decimal or "")
        self._separator = self.attrs.pop("separator", None)
        self._lines = cells.index
        self._numbers: dict[int, NDArray[np.float64]] = {}
        self._columns = [_typed(column) for _, column in cells.items()]
        self._samples = [_sample(column) for column in self._columns]
        self.time_columns = self._find_time()
        self.value_columns = [at for at in range(len(self.names)) if at not in self.time_columns]
        self.stamps = self._read_time(date_order)
        self._drop_untimed_rows()

    def is_numeric(self, at: int) -> bool:
        """Whether most of the column's filled cells are numbers. An empty column counts."""
        column, cells = self._columns[at], self._samples[at]
        if not isinstance(column, pa.Array):
            return column.dtype.kind == "f"
        return not cells or dates.is_counted(cells)

    def is_empty(self, at: int) -> bool:
        return not self._samples[at]

    def numbers(self, at: int) -> NDArray[np.float64]:
        """The column as floats, NaN where it is empty. Any other text is an error."""
        if at not in self._numbers:
            self._numbers[at] = self._read_numbers(at)
        return self._numbers[at]

    def _read_numbers(self, at: int) -> NDArray[np.float64]:
        column = self._columns[at]
        if not isinstance(column, pa.Array):
            if column.dtype.kind != "f":
                raise self._bad_cell(0, at, "a number")
            values, doubtful = column, np.flatnonzero(np.isinf(column))
        else:
            mark = self._given_mark or numbers.shown_mark(self._samples[at]) or self._mark
            values = numbers.parse_numbers(column, mark)
            doubtful = np.flatnonzero(~np.isfinite(values))
            doubtful = doubtful[~numbers.is_missing(column.take(doubtful))]
        if len(doubtful):
            raise self._bad_cell(doubtful[0], at, "a number")
        return values

    def text(self, at: int) -> pd.Series:
        return pd.Series(self._columns[at], dtype="str").str.strip()

    def place(self, row: int) -> str:
        return f"{self.source}, line {self._lines[row]}"

    @cached_property
    def _mark(self) -> str:
        written = [at for at in self.value_columns if isinstance(self._columns[at], pa.Array)]
        samples = [self._samples[at] for at in written if self.is_numeric(at) and self._samples[at]]
        cells = [cell for sample in samples for cell in sample]
        if self._separator == ";" and any("," in cell for cell in cells):
            # Spreadsheets separate by semicolons where the comma is the decimal mark.
            return numbers.shown_mark(cells) or ","
        return numbers.table_mark(samples, self.source)

    def _find_time(self) -> list[int]:
        """The column of dates and any of times of day, or else the year's, month's and so on."""
        plain = [plain_name(name) for name in self.names]
        if set(_CALENDAR[:2]) <= set(plain) and not any(map(self._is_written, range(len(plain)))):
            return [plain.index(part) for part in _CALENDAR if part in plain]
        named = [at for at, name in enumerate(plain) if _TIME_NAME.search(name)]
        if not len(self._lines) and named:
            return named[:1]
        # A time of closing gives way to any other, and a bare year to a full date.
        named.sort(key=lambda at: ("close" in plain[at]) + (plain[at] == "year"))
        unnamed = [at for at in range(len(plain)) if at not in named]
        candidates = [
            *(at for at in named if self._holds_dates(at, may_be_count=True)),
            *(at for at in unnamed if self._is_written(at) and self._holds_dates(at)),
            *(at for at in unnamed[:3] if self._holds_dates(at, may_be_count=at == 0)),
        ]
        if not candidates:
            shown = ", ".join(self.names[:8]) if any(self.names) else "unnamed"
            raise DataError(
                f"{self.source} has no column of dates or times; its columns are {shown[:200]}. "
                "Add one, with dates such as 2024-01-31 23:00."
            )
        date = candidates[0]
        return [date, *[at for at in named + unnamed if self._is_time_of_day(at, date)][:1]]

    def _is_written(self, at: int) -> bool:
        cells = self._samples[at]
        return not self.is_numeric(at) and sum(map(is_moment, cells)) >= len(cells) / 2

    def _sampled_stamps(self, at: int) -> NDArray[np.datetime64]:
        readings = (dates.parse_times(self._samples[at], order) for order in dates.DATE_ORDERS)
        return min(readings, key=lambda stamps: np.isnat(stamps).sum())

    def _holds_dates(self, at: int, may_be_count: bool = False) -> bool:
        """`may_be_count` admits years and spreadsheets' day counts, which look like prices."""
        cells = self._samples[at]
        if not cells or not (self.is_numeric(at) or self._is_written(at)):
            return False
        if self.is_numeric(at) and not may_be_count and not numbers.parse_numbers(cells)[0] > 1e7:
            return False
        return np.isnat(self._sampled_stamps(at)).mean() <= 0.5

    def _is_time_of_day(self, at: int, date: int) -> bool:
        name, cells = plain_name(self.names[at]), self._samples[at]
        is_named = bool(_TIME_OF_DAY_NAME.match(name))
        if at == date or not cells or not (is_named or abs(at - date) == 1):
            return False
        days = self._sampled_stamps(date)
        if (days > days.astype("M8[D]")).any():
            return False
        if self.is_numeric(at) and not is_named:
            # Without a name, only HHMMSS or HHMM beside dates that repeat is taken for a time.
            is_packed = all(re.fullmatch(r"\d{4}|\d{6}", cell) for cell in cells)
            first_days = self._columns[date][:3]
            if name or at < date or not is_packed or first_days[0] != first_days[-1]:
                return False
        return np.isnat(dates.read_time_of_day(cells)).mean() < 0.5

    def _read_time(self, date_order: str | None) -> NDArray[np.datetime64]:
        at, *others = self.time_columns
        column = self._columns[at]
        if plain_name(self.names[at]) == "year" and others and self.is_numeric(at):
            return self._read_calendar()
        within = dates.read_time_of_day(self._as_text(others[0])) if others else None
        if not isinstance(column, pa.Array):
            stamps = column if column.dtype.kind == "M" else dates.stamps_from_numbers(column)
            return stamps if within is None else stamps + within
        for cell in self._samples[at]:
            if re.fullmatch(rf"\d[.,]\d{{1,{_MAX_ROUNDED_DIGITS - 1}}}E\+?\d+", cell):
                raise DataError(
                    f"{self.source} has times such as {cell}: a spreadsheet has rounded them. "
                    "Use the file as it was exported."
                )
        times = dates.read_times(column, date_order, self.source, within)
        self.notes += [times.note] if times.note else []
        if times.utc_offset is not None:
            self.attrs["utc_offset"] = times.utc_offset
        elif re.search("utc|gmt", plain_name(self.names[at])):
            self.attrs["utc_offset"] = 0.0
        return times.stamps

    def _read_calendar(self) -> NDArray[np.datetime64]:
        parts = {
            plain_name(self.names[at]): numbers.parse_numbers(self._as_text(at))
            for at in self.time_columns
        }
        year, month = parts["year"], parts.get("month", np.ones(len(self._lines)))
        days = dates.compose_days(year, month, parts.get("day", np.ones_like(year)))
        minutes = np.clip(parts.get("hour", 0 * year) * 60 + parts.get("minute", 0), 0, 1440)
        return days + minutes.astype("m8[m]")

    def _as_text(self, at: int) -> pa.Array:
        column = self._columns[at]
        return column if isinstance(column, pa.Array) else numbers.as_text(self.text(at))

    def _drop_untimed_rows(self) -> None:
        """Empty rows, repeated headers, remarks and closing totals go. Data needs its time."""
        is_timed = ~np.isnat(self.stamps)
        if is_timed.all():
            return
        untimed = np.flatnonzero(~is_timed)
        labels = pd.Series(self._as_text(self.time_columns[0]).take(untimed), dtype="str")
        is_data = np.zeros(len(untimed), bool)
        for at in filter(self.is_numeric, self.value_columns):
            cells = self._as_text(at).take(untimed)
            is_name = pd.Series(cells, dtype="str").to_numpy() == self.names[at]
            is_data |= ~np.isnan(numbers.parse_numbers(cells)) & ~is_name
        is_total = labels.str.fullmatch(r"\D*[^\d\s]\D*").to_numpy() & ~numbers.is_missing(
            numbers.as_text(labels)
        )
        is_total &= untimed > np.flatnonzero(is_timed).max(initial=len(is_timed) * ~is_timed.any())
        if (is_data & ~is_total).any():
            row = untimed[is_data & ~is_total][0]
            written = " ".join(self._as_text(at)[row].as_py() for at in self.time_columns)
            raise DataError(
                f"{self.place(row)}: {written.strip()[:40]!r} is not a possible date and time. "
                "Mend or remove that row."
            )
        if is_data.any():
            self.notes.append(f"Left out {is_data.sum():,} closing rows without a time.")
        self.stamps, self._lines = self.stamps[is_timed], self._lines[is_timed]
        self._columns = [
            column.filter(is_timed) if isinstance(column, pa.Array) else column[is_timed]
            for column in self._columns
        ]
        self._samples = [_sample(column) for column in self._columns]

    def _bad_cell(self, row: int, at: int, wanted: str) -> DataError:
        column = repr(self.names[at][:40]) if self.names[at] else at + 1
        cell = self._as_text(at)[row].as_py()[:40]
        return DataError(
            f"{self.place(row)}: column {column} holds {cell!r}, which is not {wanted}. "
            "Mend or remove that row."
        )


def _typed(column: pd.Series) -> Any:
    """A column as an array of floats, of naive stamps, or of text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).as_unit("us").to_numpy()
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return numbers.as_text(pa.array(column.astype("str")))


def _sample(column: Any) -> list[str]:
    if isinstance(column, pa.Array):
        return numbers.sample(column)
    picked = column[~np.isnan(column)] if np.isnan(column[:1]).any() else column
    picked = picked[:: 1 + len(picked) // 20]
    return [str(cell).removesuffix(".0") for cell in picked[~np.isnan(picked)]]
