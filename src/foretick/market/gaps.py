"""Stretches without bars that neither a weekend nor the market's daily break explains."""

import numpy as np
import pandas as pd

from foretick.market.timeframes import DAY, HOUR, bar_seconds, epoch_seconds, weekday

_USUAL_BREAK_SHARE = 0.15  # Of the days: summer and winter time each give a break its own hour.


def find_gaps(bars: pd.DataFrame) -> pd.DataFrame:
    """A row for each gap: the stamps `after` which and `until` which there is no bar."""
    seconds, length = epoch_seconds(bars.index), bar_seconds(bars)
    before = np.flatnonzero(np.diff(seconds) > 1.5 * length)
    start, stop = seconds[before] + length, seconds[before + 1]
    # On any clock, a weekend starts on Friday or Saturday and is over by Monday.
    is_weekend = (weekday(start // DAY) >= 5) & (weekday(stop // DAY) <= 1)
    is_weekend &= (stop - start >= DAY) & (stop - start < 3 * DAY)
    breaks = np.where(stop - start < DAY - HOUR, stop % DAY, -1)
    _, kinds, counts = np.unique(breaks, return_inverse=True, return_counts=True)
    days = (seconds[-1] - seconds[0]) / DAY
    is_daily_break = (breaks >= 0) & (counts[kinds] >= max(3, _USUAL_BREAK_SHARE * days))
    gaps = before[~is_weekend & ~is_daily_break]
    return pd.DataFrame({"after": bars.index[gaps], "until": bars.index[gaps + 1]})


def longest_first(gaps: pd.DataFrame) -> pd.DataFrame:
    return gaps.iloc[np.argsort((gaps["after"] - gaps["until"]).to_numpy(), kind="stable")]


def gap_notes(bars: pd.DataFrame) -> list[str]:
    gaps = find_gaps(bars)
    return [
        f"Found gaps, apart from weekends and daily breaks: {len(gaps):,}, the longest from "
        f"{after} to {until}."
        for after, until in longest_first(gaps)[:1].itertuples(index=False)
    ]
