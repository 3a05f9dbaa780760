"""Users' files and frames as one clean frame of bars."""

from typing import Any

import numpy as np
import pandas as pd

from foretick.errors import unknown_name
from foretick.market.adjustments import adjust_splits, scale_prices
from foretick.market.cleaning import clean
from foretick.market.extraction import count_spread_in_points, extract_bars
from foretick.market.gaps import gap_notes
from foretick.market.meanings import PRICES
from foretick.market.resampling import resample
from foretick.market.series import COLUMNS, RawBars
from foretick.market.tables import open_table
from foretick.market.timeframes import (
    MINUTE,
    bar_seconds,
    parse_moment,
    timeframe_name,
    timeframe_seconds,
)
from foretick.storage import PathLike

__all__ = ["READING_KEYS", "as_bars", "bar_seconds", "parse_moment", "read_bars", "timeframe_name"]

READING_KEYS = ("timeframe", "date_order", "decimal", "price_scale", "split")


def read_bars(
    path: PathLike | pd.DataFrame,
    *,
    timeframe: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    price_scale: float | None = None,
    split: str | None = None,
) -> pd.DataFrame:
    """Read a file of bars or ticks, from MetaTrader or any other source.

    The frame is indexed by `time`, on the file's own clock, and has the columns open, high, low,
    close, tick_volume and spread (in points; 0 if unknown). `.attrs["notes"]` says what was mended.

    Args:
        timeframe: Build bars of this length, such as "H1". Ticks become "M1" by default.
        date_order: "dmy", "mdy" or "ymd", for dates that do not show their order.
        decimal: "point" or "comma", for numbers that do not show their decimal mark.
        price_scale: Multiply the prices, as by 0.00001 for a file of whole points.
        split: Share splits to adjust for, as "2020-08-31:4".
    """
    seconds = None if timeframe is None else timeframe_seconds(timeframe)
    raw = _ready_made(path) if isinstance(path, pd.DataFrame) else None
    if raw is None:
        table = open_table(path, date_order=date_order, decimal=decimal)
        raw = extract_bars(table, seconds or MINUTE)
        table.close()
    clean(raw)
    count_spread_in_points(raw)
    if price_scale is not None:
        scale_prices(raw, price_scale)
    if split is not None:
        adjust_splits(raw, split)
    if seconds:
        resample(raw, seconds)
    bars = raw.frame()
    if not isinstance(path, pd.DataFrame):
        bars.attrs["source"] = raw.source
        bars.attrs["notes"] += gap_notes(bars)
    return bars


def as_bars(source: pd.DataFrame | PathLike, **reading: Any) -> pd.DataFrame:
    """`read_bars` with checked keywords. A frame that is clean already is not copied."""
    for key in reading.keys() - READING_KEYS:
        raise unknown_name("setting", key, READING_KEYS)
    return read_bars(source, **reading)


def _ready_made(frame: pd.DataFrame) -> RawBars | None:
    """The arrays of a frame that has our names and types, and so needs no recognising."""
    index, names = frame.index, {str(name).lower(): name for name in frame.columns}
    if "tick_volume" not in names and "volume" in names:
        names["tick_volume"] = names.pop("volume")
    is_timed = isinstance(index, pd.DatetimeIndex) and index.tz is None and not index.hasnans
    is_ours = set(PRICES) <= names.keys() <= {*COLUMNS, "real_volume"}
    is_plain = len(names) == frame.shape[1] and all(kind.kind in "iuf" for kind in frame.dtypes)
    if not (len(frame) and is_timed and is_ours and is_plain):
        return None
    stamps = index.to_numpy().astype("M8[us]", copy=False)
    raw = RawBars(frame.attrs.get("source", "The table"), stamps, {}, dict(frame.attrs))
    for name in COLUMNS:
        series = (
            frame[names[name]] if name in names else pd.Series(np.zeros(len(frame)), copy=False)
        )
        series = series if series.dtype == np.float64 else series.astype(np.float64)
        raw.columns[name] = series.to_numpy()
        raw.borrowed[name] = raw.columns[name], series
    return raw
