"""Stamps, how long a bar lasts, and MetaTrader's names for those lengths."""

import re
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.errors import DataError, SettingsError
from foretick.market.tables import parse_times

MINUTE = 60
HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 30 * DAY
FIRST_SUNDAY = 3 * DAY  # Of 1970.

_UNITS = {"MN": MONTH, "W": WEEK, "D": DAY, "H": HOUR, "M": MINUTE, "S": 1}
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SAMPLED_RUNS, _RUN = 40, 25


def epoch_seconds(index: pd.Index, out: NDArray[np.int64] | None = None) -> NDArray[np.int64]:
    """Naive stamps as whole seconds since 1970."""
    return np.floor_divide(index.asi8, _TICKS_PER_SECOND[index.unit], out=out)


def weekday(days: NDArray[np.int64]) -> NDArray[np.int64]:
    """MetaTrader's day of the week (Sunday is 0) of days since 1970, which began on a Thursday."""
    return (days + 4) % 7


def bar_seconds(bars: pd.DataFrame) -> int:
    """The usual step between bars. A month counts as 30 days, and a lone bar as one day."""
    return usual_step(bars.index.to_numpy())


def usual_step(stamps: NDArray[np.datetime64]) -> int:
    if len(stamps) < 2:
        return DAY
    # Runs of bars, since single ones at a fixed stride could all fall on a session's last bar.
    starts = np.arange(0, len(stamps) - 1, max(_RUN, len(stamps) // _SAMPLED_RUNS))
    earlier = (starts[:, None] + np.arange(_RUN)).ravel()
    earlier = earlier[earlier < len(stamps) - 1]
    steps = (stamps[earlier + 1] - stamps[earlier]).astype("m8[s]").view(np.int64)
    # Daily stamps on another clock move by an hour with daylight saving.
    steps = np.where(steps >= DAY - HOUR, (steps + DAY // 2) // DAY * DAY, steps)
    steps[(steps >= 28 * DAY) & (steps <= 31 * DAY)] = MONTH
    lengths, counts = np.unique(steps, return_counts=True)
    # A thin market skips bars, so the shortest step that is common is the bar's length.
    return max(1, int(lengths[counts >= counts.max() / 4][0]))


def timeframe_name(seconds: int) -> str:
    """`3600` is `H1`."""
    unit = next(unit for unit, length in _UNITS.items() if seconds % length == 0)
    return f"{unit}{seconds // _UNITS[unit]}"


def timeframe_seconds(name: str) -> int:
    """`H1` (or `1h`) is `3600`."""
    spelling = str(name).strip().upper().replace("MIN", "M")
    match = re.fullmatch(r"(MN|[WDHMS])(\d{1,4})", re.sub(r"^(\d+)(\D+)$", r"\2\1", spelling))
    seconds = _UNITS[match[1]] * int(match[2]) if match else 0
    if seconds == 0 or (DAY % seconds and seconds not in (WEEK, MONTH)):
        raise SettingsError(
            f"There is no timeframe {name!r}. Give one that divides a day, such as M5, M15, H1, "
            "H4 or D1, or else W1 or MN1."
        )
    return seconds


def parse_moment(moment: str | date | np.datetime64, flag: str) -> pd.Timestamp:
    """A date flag's value on the file's own clock: a zone, if it has one, is dropped."""
    try:
        (stamp,) = parse_times([str(moment).strip()])
    except DataError:
        stamp = np.datetime64("NaT")
    if np.isnat(stamp):
        raise SettingsError(
            f"{flag} is {moment!r}, which is not a possible date, or could be read in two ways. "
            "Write it as 2024-01-31 or '2024-01-31 23:00'."
        )
    return pd.Timestamp(stamp)
