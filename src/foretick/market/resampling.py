"""Longer bars from shorter ones, on the file's own clock."""

import numpy as np

from foretick.errors import SettingsError
from foretick.market.series import RawBars
from foretick.market.timeframes import FIRST_SUNDAY, MONTH, WEEK, timeframe_name


def resample(raw: RawBars, seconds: int) -> None:
    length = raw.bar_seconds()
    if length == seconds or len(raw) < 2:
        return
    if seconds < length or seconds % length:
        raise SettingsError(
            f"{raw.source} holds {timeframe_name(length)} bars, from which "
            f"{timeframe_name(seconds)} bars cannot be built. Export shorter bars, or give "
            "--timeframe a multiple of theirs."
        )
    merge(raw, seconds, f"{timeframe_name(length)} bars")


def merge(raw: RawBars, seconds: int, parts: str) -> None:
    """As MetaTrader does: weeks start on Sunday, and a bar's spread is its smallest."""
    if seconds == MONTH:
        starts = raw.stamps.astype("M8[M]").astype("M8[s]")
    else:
        origin = FIRST_SUNDAY if seconds == WEEK else 0
        counted = raw.stamps.astype("M8[s]").view(np.int64) - origin
        starts = (counted - counted % seconds + origin).view("M8[s]")
    firsts = np.flatnonzero(np.append(True, starts[1:] != starts[:-1]))
    lasts = np.append(firsts[1:], len(raw)) - 1
    raw.notes.append(
        f"Built {len(firsts):,} {timeframe_name(seconds)} bars from {len(raw):,} {parts}."
    )
    raw.stamps = starts[firsts].astype("M8[us]")
    raw.columns = {
        "open": raw.columns["open"][firsts],
        "high": np.maximum.reduceat(raw.columns["high"], firsts),
        "low": np.minimum.reduceat(raw.columns["low"], firsts),
        "close": raw.columns["close"][lasts],
        "tick_volume": np.add.reduceat(raw.columns["tick_volume"], firsts),
        "spread": np.fmin.reduceat(raw.columns["spread"], firsts),
    }
