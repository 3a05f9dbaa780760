"""Bars as plain arrays while they are being read, with a record of what was done to them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.market.timeframes import usual_step

COLUMNS = ("open", "high", "low", "close", "tick_volume", "spread")


@dataclass
class RawBars:
    source: str
    stamps: NDArray[np.datetime64]
    columns: dict[str, NDArray[np.float64]]
    attrs: dict[Any, Any]
    notes: list[str] = field(default_factory=list)
    borrowed: dict[str, tuple[NDArray[np.float64], pd.Series]] = field(default_factory=dict)
    """Columns that are views of the user's frame, with the series that each is a view of."""

    def __len__(self) -> int:
        return len(self.stamps)

    def keep(self, rows: Any) -> None:
        self.stamps = self.stamps[rows]
        self.columns = {name: values[rows] for name, values in self.columns.items()}

    def drop(self, is_dropped: NDArray[np.bool_], what: str) -> None:
        if is_dropped.any():
            first = self.moment(int(np.argmax(is_dropped)))
            self.notes.append(f"Dropped {what}: {is_dropped.sum():,}, the first at {first}.")
            self.keep(~is_dropped)

    def moment(self, row: int) -> pd.Timestamp:
        return pd.Timestamp(self.stamps[row])

    def bar_seconds(self, rows: slice = slice(None)) -> int:
        return usual_step(self.stamps[rows])

    def frame(self) -> pd.DataFrame:
        """A frame that can be written to. pandas copies a borrowed column only then."""
        index = pd.DatetimeIndex(self.stamps, name="time", copy=False)
        bars = pd.DataFrame(
            {name: self._column(name, index) for name in COLUMNS}, index, copy=False
        )
        bars.attrs = {
            "synthetic": self.source.upper().startswith("SYNTHETIC"),
            **self.attrs,
            "notes": list(dict.fromkeys([*self.attrs.get("notes", []), *self.notes])),
        }
        return bars

    def _column(self, name: str, index: pd.Index) -> pd.Series | NDArray[np.float64]:
        view, series = self.borrowed.get(name, (None, None))
        if series is not None and view is self.columns[name]:
            series.index = index
            return series
        return np.require(self.columns[name], requirements=("C", "W"))
