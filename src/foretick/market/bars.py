"""Users' files and frames as one clean frame of bars."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foretick.errors import DataError, SettingsError
from foretick.market.timeframes import bar_seconds, timeframe_name
from foretick.storage import PathLike

__all__ = ["READING_KEYS", "as_bars", "bar_seconds", "parse_moment", "read_bars", "timeframe_name"]

READING_KEYS = ("timeframe", "date_order", "price_scale", "split")
COLUMNS = ["open", "high", "low", "close", "tick_volume", "spread"]


def read_bars(path: PathLike, **reading: Any) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, sep="[\t,]", engine="python")
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path}: {error}.") from error
    table.columns = [name.strip("<>").lower().replace("tickvol", "tick_volume") for name in table]
    stamps = table["date"] + " " + table.get("time", "") if "date" in table else table["time"]
    table.index = pd.to_datetime(stamps, unit="s" if stamps.dtype.kind == "i" else None)
    name = Path(path).name
    table.attrs = {"source": name, "synthetic": name.upper().startswith("SYNTHETIC")}
    return as_bars(table)


def as_bars(source: pd.DataFrame | PathLike, **reading: Any) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        return read_bars(source, **reading)
    bars = source.reindex(columns=COLUMNS, fill_value=0).astype(np.float64)
    bars.index = pd.DatetimeIndex(source.index, name="time").as_unit("us")
    bars.attrs = {"notes": [], "synthetic": False, **source.attrs}
    return bars


def parse_moment(moment: Any, flag: str) -> pd.Timestamp:
    try:
        return pd.Timestamp(moment)
    except ValueError as error:
        raise SettingsError(f"{flag} is {moment!r}; write a date as 2024-01-31.") from error
