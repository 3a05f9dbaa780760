"""A table of decisions: `time,lots,stop_loss,take_profit`."""

import re

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.market.tables import read_time_table
from foretick.storage import PathLike
from foretick.trading.terms import Floats

COLUMNS = ("lots", "stop_loss", "take_profit")
_SPELLINGS = {
    "lots": "lots",
    "stoploss": "stop_loss",
    "sl": "stop_loss",
    "takeprofit": "take_profit",
    "tp": "take_profit",
    "time": "time",
}
_LAYOUT = "Decisions need the columns time and lots, and may have stop_loss and take_profit."


def read_decisions(
    source: pd.DataFrame | PathLike, *, date_order: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """The three columns as floats, indexed by time, oldest first. An empty level is NaN or 0."""
    if isinstance(source, pd.DataFrame):
        name, table = "The table of decisions", source
    elif isinstance(source, pd.Series):
        name, table = "The series of lots", source.to_frame("lots")
    else:
        table = read_time_table(source, date_order=date_order, decimal=decimal)
        name = table.attrs["source"]
    found = _find_columns(table, name)
    times = _times(table[found["time"]] if "time" in found else table.index, name)
    columns = {
        column: _numbers(table[found[column]], column, times, name)
        if column in found
        else np.broadcast_to(np.nan, len(table))
        for column in COLUMNS
    }
    decisions = pd.DataFrame(columns, index=times, copy=False)
    is_shuffled = (times.asi8[1:] < times.asi8[:-1]).any()
    return decisions.sort_index(kind="stable") if is_shuffled else decisions


def decisions_table(orders: Floats, stamps: pd.DatetimeIndex) -> pd.DataFrame:
    """A row of (lots, stop, take) per stamp, without the bars that sent no order."""
    table = pd.DataFrame(blank_levels(orders), index=stamps, columns=COLUMNS, copy=False)
    return table.dropna(subset="lots")


def blank_levels(orders: Floats) -> Floats:
    """A copy with NaN, not 0, for a level that is not set."""
    orders = orders.copy()
    levels = orders[:, 1:]
    levels[(levels == 0) | np.isnan(orders[:, :1])] = np.nan
    return orders


def _find_columns(table: pd.DataFrame, name: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for label in table.columns.tolist():
        spelling = re.sub("[^a-z]", "", str(label).lower())
        column = _SPELLINGS.get(spelling)
        if column in found:
            raise DataError(f"{name} has two columns for {column}. Keep one.")
        if column:
            found[column] = label
        elif spelling.startswith(("stop", "take")):
            # A test that ignored a misspelt level would look as if it had used it.
            raise DataError(f"{name} has the column {label!r}. {_LAYOUT} Rename or remove it.")
    if "lots" not in found:
        labels = ", ".join(map(str, table.columns[:12])) or "none but the time"
        raise DataError(f"{name} has no column lots; it has {labels}. {_LAYOUT}")
    return found


def _times(stamps: pd.Index | pd.Series, name: str) -> pd.DatetimeIndex:
    if not pd.api.types.is_datetime64_any_dtype(stamps):
        try:
            if len(stamps) and pd.api.types.is_numeric_dtype(stamps):
                raise ValueError("numbers are not times")
            stamps = pd.to_datetime(stamps, format="ISO8601")
        except (ValueError, TypeError) as error:
            raise DataError(
                f"{name} is not indexed by time. Give it the bars' DatetimeIndex, or a column "
                "time with values such as 2024-01-31 23:00:00."
            ) from error
    times = stamps if isinstance(stamps, pd.DatetimeIndex) else pd.DatetimeIndex(stamps)
    if times.hasnans:
        raise DataError(f"{name} has no time in row {times.isna().argmax() + 1}. Give it one.")
    if times.tz is not None:
        times = times.tz_localize(None)
    return times if times.name == "time" else times.rename("time")


def _numbers(cells: pd.Series, column: str, times: pd.DatetimeIndex, name: str) -> Floats:
    numbers = cells
    if not pd.api.types.is_numeric_dtype(cells):
        numbers = pd.to_numeric(cells, errors="coerce")
        is_text = (
            numbers.isna() & cells.notna() & (cells.astype(str).str.strip() != "")
        ).to_numpy()
        if is_text.any():
            row = int(is_text.argmax())
            raise DataError(
                f"{name} has {column} {cells.iloc[row]!r} at {times[row]}. Write a number."
            )
    values = numbers.to_numpy(np.float64)
    is_bad = np.isinf(values) if column == "lots" else np.isinf(values) | (values < 0)
    if is_bad.any():
        row = int(is_bad.argmax())
        advice = "a finite number" if column == "lots" else "a price, or leave it empty"
        raise DataError(f"{name} has {column} {values[row]:g} at {times[row]}. Write {advice}.")
    return values
