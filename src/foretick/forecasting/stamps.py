"""The rhythm of a table's stamps: which are missing, and which come next."""

from typing import Literal, get_args

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ticks = NDArray[np.int64]
NamedDay = Literal["MonthEnd", "BusinessMonthEnd", "BusinessMonthBegin"]

SECOND = 1_000_000
DAY = 86_400 * SECOND
WEEK = 7 * DAY
# Opening hours are read from this many of the newest weeks or days.
RECENT_CYCLES = 26


def _microseconds(stamps: pd.DatetimeIndex) -> Ticks:
    return stamps.as_unit("us").to_numpy().view(np.int64)


def _months(stamps: pd.DatetimeIndex) -> Ticks:
    return stamps.to_numpy().astype("datetime64[M]").view(np.int64)


def _commonest(values: Ticks) -> int:
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


class Steady(msgspec.Struct, frozen=True, tag=True):
    """Equal steps, of which some may be closed in each week or day. Tick 0 is `last`."""

    last: int
    step: int
    # A byte for each tick of the cycle that starts at `last`: 1 if it has rows.
    timetable: bytes = b"\x01"

    @property
    def is_open(self) -> NDArray[np.bool_]:
        return np.frombuffer(self.timetable, bool)

    def __str__(self) -> str:
        return str(pd.Timedelta(microseconds=self.step).to_pytimedelta())

    def ticks(self, stamps: pd.DatetimeIndex) -> Ticks:
        return (_microseconds(stamps) - self.last + self.step // 2) // self.step

    def stamps(self, ticks: Ticks) -> pd.DatetimeIndex:
        return pd.DatetimeIndex((self.last + ticks * self.step).view("datetime64[us]"), name="time")

    @property
    def season(self) -> int:
        if self.step == DAY:
            return int(self.is_open.sum()) if len(self.is_open) > 1 else 7
        if self.step > DAY or DAY % self.step:
            return 52 if self.step == WEEK else 1
        per_day = DAY // self.step
        if len(self.is_open) == 1:
            return per_day
        by_day = self.is_open.reshape(-1, per_day)
        return int((by_day.sum(0) > len(by_day) / 2).sum()) or int(self.is_open.sum())


class Monthly(msgspec.Struct, frozen=True, tag=True):
    """Steps of whole months, each stamped on a day that is numbered or named."""

    last: int
    step: int
    day: int | NamedDay
    time_of_day: int

    def __str__(self) -> str:
        return f"{self.step} month{'s' * (self.step > 1)}"

    @property
    def is_open(self) -> NDArray[np.bool_]:
        return np.ones(1, bool)

    def ticks(self, stamps: pd.DatetimeIndex) -> Ticks:
        return (_months(stamps) - self.last + self.step // 2) // self.step

    def stamps(self, ticks: Ticks) -> pd.DatetimeIndex:
        months = (self.last + ticks * self.step).view("datetime64[M]").astype("datetime64[us]")
        eves = pd.DatetimeIndex(months, name="time") - pd.Timedelta(days=1)
        if isinstance(self.day, int):
            ends = eves + pd.offsets.MonthEnd()
            days = ends.where(ends.day < self.day, eves + pd.Timedelta(days=self.day))
        else:
            days = eves + getattr(pd.offsets, self.day)()
        return days + pd.Timedelta(microseconds=self.time_of_day)

    @property
    def season(self) -> int:
        return 1 if 12 % self.step else 12 // self.step


Rhythm = Steady | Monthly


def find_rhythm(stamps: pd.DatetimeIndex, likely: Rhythm | None = None) -> Rhythm:
    """The rhythm of sorted stamps: `likely` if they keep to it or are too few to tell."""
    stamps = stamps.unique()
    if likely and (len(stamps) < 2 or _keeps_to(likely, stamps)):
        return likely
    moments = _microseconds(stamps)
    gaps = np.diff(moments)
    step = _commonest(gaps)
    is_regular = (gaps == step).mean() > 0.25
    if np.median(gaps) >= 28 * DAY and not (step % WEEK == 0 and (gaps == step).mean() > 0.8):
        return _monthly(stamps)
    if not is_regular:
        step = _rounded(float(np.median(gaps)))
    always = Steady(int(moments[-1]), step)
    return Steady(always.last, step, _open_ticks(always.ticks(stamps), step).tobytes())


def open_between(rhythm: Rhythm, start: int, stop: int) -> Ticks:
    ticks = np.arange(start, stop)
    return ticks[rhythm.is_open[ticks % len(rhythm.is_open)]]


def stamps_after(rhythm: Rhythm, stamp: pd.Timestamp, count: int) -> pd.DatetimeIndex:
    start = int(rhythm.ticks(pd.DatetimeIndex([stamp]))[0]) + 1
    cycles = -(-count // int(rhythm.is_open.sum()))
    return rhythm.stamps(open_between(rhythm, start, start + cycles * len(rhythm.is_open))[:count])


def _keeps_to(rhythm: Rhythm, stamps: pd.DatetimeIndex) -> bool:
    ticks = rhythm.ticks(stamps)
    is_on_time = (rhythm.stamps(ticks) == stamps) & rhythm.is_open[ticks % len(rhythm.is_open)]
    return is_on_time.mean() > 0.9 and _commonest(np.diff(ticks)) == 1


def _rounded(gap: float) -> int:
    """A logger's stamps jitter around its step: take the nearest round one."""
    units = (DAY, 3_600 * SECOND, 60 * SECOND, SECOND, 1_000, 1)
    unit = next(each for each in units if gap > 0.9 * each)
    return round(gap / unit) * unit


def _open_ticks(ticks: Ticks, step: int) -> NDArray[np.bool_]:
    """Weekends and nights: the places in a week or a day that are nearly always empty."""
    for cycle in (WEEK, DAY):
        size = cycle // step
        recent = np.unique(ticks[ticks > -RECENT_CYCLES * size])
        if cycle % step or not 1 < size <= WEEK // SECOND or -recent[0] < 1.5 * size:
            continue
        chances = np.bincount(np.arange(recent[0], 1) % size, minlength=size)
        filled = np.bincount(recent % size, minlength=size) / chances
        is_open = filled > 0.3
        # A few empty places, or a table full of holes, are missing values and no timetable.
        if 0 < is_open.mean() < 0.9 and filled[is_open].mean() > 0.8:
            return is_open
    return np.ones(1, bool)


def _monthly(stamps: pd.DatetimeIndex) -> Monthly:
    months, time_of_day = _months(stamps), int(_microseconds(stamps)[-1] % DAY)
    step = max(_commonest(np.diff(months)), 1)
    days = (_commonest(stamps.day.to_numpy()), *get_args(NamedDay))
    rhythms = [Monthly(int(months[-1]), step, day, time_of_day) for day in days]
    return max(rhythms, key=lambda each: (each.stamps(each.ticks(stamps)) == stamps).sum())
