"""One column of a table, of text or already typed, and what a sample says about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from foretick.market.tables.dates import is_counted
from foretick.market.tables.numbers import as_text, sample
from foretick.market.tables.spellings import fold, is_moment

_TYPED_SAMPLE = 20


def name_words(name: str) -> list[str]:
    """`<Tick Vol.>` and `tickVol` are both `tick` and `vol`."""
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


@dataclass
class Column:
    name: str
    values: Any  # Arrow strings (perhaps in chunks), or a NumPy array of floats or of naive stamps.

    @classmethod
    def of(cls, name: object, series: pd.Series) -> "Column":
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind == "M":
            values = pd.DatetimeIndex(series).tz_localize(None).to_numpy().astype("M8[us]")
        elif series.dtype.kind in "iuf":
            values = series.to_numpy(np.float64, na_value=np.nan)
        else:
            values = as_text(pa.array(series.astype("str")))
        return cls(str(name).strip(), values)

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def plain_name(self) -> str:
        return "".join(name_words(self.name))

    @cached_property
    def sample(self) -> list[str]:
        """Some of the filled cells, from all over the column."""
        if self.is_text:
            return sample(self.values)
        is_empty = np.isnan(self.values)
        filled = self.values[~is_empty] if is_empty.any() else self.values
        return _written(filled[:: 1 + len(filled) // _TYPED_SAMPLE])

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most filled cells are numbers. An empty column counts."""
        if not self.is_text:
            return self.values.dtype.kind == "f"
        return not self.sample or is_counted(self.sample)

    @cached_property
    def is_temporal(self) -> bool:
        """Whether most filled cells are written as dates or times."""
        return not self.is_numeric and sum(map(is_moment, self.sample)) >= len(self.sample) / 2

    def cells(self, rows: Any = None) -> pa.Array:
        """The column, or these rows of it, as text."""
        values = self.values if rows is None else self.values.take(rows)
        return as_text(values if self.is_text else _written(values))

    def kept(self, is_kept: NDArray[np.bool_]) -> "Column":
        return Column(
            self.name, self.values.filter(is_kept) if self.is_text else self.values[is_kept]
        )


class Cells(NamedTuple):
    """A table before anything is known about what it holds."""

    columns: list[Column]
    first_line: int
    attrs: dict[Any, Any]
    separator: str = ""


def _written(values: NDArray[Any]) -> list[str]:
    return [str(value).removesuffix(".0") for value in values]
