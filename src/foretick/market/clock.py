"""Where the daily rollover, 17:00 in New York, falls on a file's clock."""

import re
from typing import Literal
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.errors import SettingsError
from foretick.market.symbols import Symbol, resolve_symbol
from foretick.market.timeframes import DAY, FIRST_SUNDAY, HOUR, WEEK, bar_seconds, epoch_seconds
from foretick.settings import Settings

NEW_YORK = "America/New_York"
SERVER_HOURS = 7  # Most MetaTrader servers run this far ahead of New York.

_NAMED = {
    "server": (NEW_YORK, SERVER_HOURS),
    "new-york": (NEW_YORK, 0),
    "ny": (NEW_YORK, 0),
    "utc": ("UTC", 0),
    "gmt": ("UTC", 0),
    "london": ("Europe/London", 0),
    "est": ("UTC", -5),
    "cet": ("Europe/London", 1),
    "eet": ("Europe/London", 2),
}
# One zone for each rule of daylight saving, and any shift of it. A tie goes to the earlier.
_CANDIDATES = [
    *dict.fromkeys(_NAMED.values()),
    *((zone, hours) for zone in ("UTC", NEW_YORK, "Europe/London") for hours in range(-12, 20)),
]
_LATE_OPENERS = ("metal", "index", "energy")  # Their week starts an hour after the currencies'.
_SAMPLED_WEEKS = 160
_WINTER_AND_SUMMER = pd.DatetimeIndex(["2024-01-15", "2024-07-15"])


class Clock(Settings, frozen=True):
    """A file's stamps are the wall time of `zone`, plus `hours`."""

    zone: str = NEW_YORK
    hours: float = SERVER_HOURS
    origin: Literal["assumed", "found", "supplied"] = "assumed"

    def server_seconds(
        self, index: pd.Index, out: NDArray[np.int64] | None = None
    ) -> NDArray[np.int64]:
        """The stamps on the clock whose midnight is the rollover."""
        seconds = epoch_seconds(index, out)
        shift = round(self.hours * HOUR)
        if self.zone != NEW_YORK and len(seconds):
            days = (seconds - shift) // DAY
            first = days.min()
            seconds -= _lead_on_new_york(self.zone, np.arange(first, days.max() + 1))[days - first]
        if shift != SERVER_HOURS * HOUR:
            seconds += SERVER_HOURS * HOUR - shift
        return seconds

    @property
    def name(self) -> str:
        """What `--clock` calls it."""
        names = {clock: name for name, clock in reversed(_NAMED.items())}
        shifted = f"{names.get((self.zone, 0), self.zone)}{self.hours:+g}".removesuffix("+0")
        return names.get((self.zone, self.hours), shifted)  # type: ignore[arg-type]

    def describe(self) -> str:
        rollovers = -self.server_seconds(_WINTER_AND_SUMMER) % DAY // 60
        times = (f"{minute // 60:02}:{minute % 60:02}" for minute in rollovers)
        when = " or, in July, ".join(dict.fromkeys(times))
        origin = "found from the weekly opens" if self.origin == "found" else self.origin
        return f"Clock: {self.name}, with the rollover at {when} ({origin})"


def find_clock(
    bars: pd.DataFrame, name: str | Clock | None = None, symbol: Symbol | None = None
) -> Clock:
    """The clock called `name`, or else the one on which the file's weeks open and close on time."""
    if isinstance(name, Clock):
        return name
    if name is not None:
        return _named_clock(name)
    length = bar_seconds(bars)
    if length >= DAY:
        return Clock()
    closes, opens = _weekends(bars.index.to_numpy(), length)
    if len(opens):
        opens_late = (symbol or resolve_symbol(None, bars)).kind in _LATE_OPENERS
        if found := _fit(closes, opens, length, opens_late):
            return found
    return Clock("UTC", bars.attrs["utc_offset"]) if "utc_offset" in bars.attrs else Clock()


def _weekends(
    stamps: NDArray[np.datetime64], length: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """When a sample of the file's weeks closed, and when the next ones opened."""
    first, last = stamps[[0, -1]].astype("M8[s]").view(np.int64)
    # Late on Saturday the market is closed, whatever the clock.
    saturdays = np.arange(first // WEEK * WEEK + FIRST_SUNDAY - 2 * HOUR, last, WEEK)
    saturdays = saturdays[saturdays > first][:: 1 + len(saturdays) // _SAMPLED_WEEKS]
    after = np.searchsorted(stamps, saturdays.astype("M8[s]").astype(stamps.dtype))
    before, opens = stamps[np.stack([after - 1, after])].astype("M8[s]").view(np.int64)
    is_weekend = (opens - before >= 43 * HOUR) & (opens - before <= 53 * HOUR + length)
    return before[is_weekend] + length, opens[is_weekend]


def _fit(
    closes: NDArray[np.int64], opens: NDArray[np.int64], length: int, opens_late: bool
) -> Clock | None:
    """The candidate that explains the most weekends, if it explains a fair share of them."""
    sundays = (opens - FIRST_SUNDAY + WEEK // 2) // WEEK * WEEK + FIRST_SUNDAY
    zones, hours = zip(*_CANDIDATES, strict=True)
    leads = {zone: _lead_on_new_york(zone, sundays // DAY) for zone in set(zones)}
    due = np.stack([leads[zone] for zone in zones]) + np.array(hours)[:, None] * HOUR
    due += sundays + 17 * HOUR

    def on_time(delay: NDArray[np.int64]) -> NDArray[np.bool_]:
        # The bar holds the moment, or misses it by less than an hour.
        return (delay > -length) & (delay < HOUR)

    opens_well = on_time(opens - due - opens_late * HOUR)
    closes_well = on_time(due - 2 * DAY - closes) * (1.2 if opens_late else 0.8)
    # A weekend of another length opened early, closed early or has lost its Sunday bars. Its two
    # ends then disagree: lean on the close, and on the two commonest clocks.
    is_whole = np.abs(opens - closes - 2 * DAY) < HOUR + max(length, HOUR)
    is_common = np.array([[clock in (_NAMED["server"], _NAMED["utc"])] for clock in _CANDIDATES])
    doubtful = (0.5 * opens_well + closes_well) * np.where(is_common, 1.7, 1.0)
    scores = np.where(is_whole, opens_well + closes_well, doubtful).mean(axis=1)
    best = int(np.argmax(scores))
    return Clock(zones[best], hours[best], "found") if scores[best] >= 0.4 else None


def _lead_on_new_york(zone: str, days: NDArray[np.int64]) -> NDArray[np.int64]:
    """Seconds by which `zone` is ahead on each day, once that morning's clock changes are made."""
    if zone == NEW_YORK:
        return np.zeros_like(days)
    noons = pd.DatetimeIndex((days * DAY + 12 * HOUR).astype("datetime64[s]"), tz="UTC")
    return noons.tz_convert(zone).tz_localize(None).asi8 - (
        noons.tz_convert(NEW_YORK).tz_localize(None).asi8
    )


def _named_clock(name: str) -> Clock:
    spelling = re.sub(r"[ _]", "-", name.strip().lower()).replace("newyork", "new-york")
    shifted = re.fullmatch(r"(.+?)([+-](?:1?\d)(?:\.\d+)?)", spelling)
    base, hours = (shifted[1], float(shifted[2])) if shifted else (spelling, 0.0)
    if base in _NAMED:
        return Clock(_NAMED[base][0], _NAMED[base][1] + hours, "supplied")
    for zone in available_timezones():
        if zone.lower().replace("_", "-") == base:
            return Clock(zone, hours, "supplied")
    raise SettingsError(
        f"There is no clock {name!r}. Give server (midnight is the rollover), utc, new-york, a "
        "shifted one such as utc+3, or a time zone such as Europe/Athens."
    )
