"""A run's own bars and a newer export as one history, if they tell the same story."""

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.market.bars import bar_seconds, timeframe_name
from foretick.market.meanings import PRICES

# As a share of the price: more than float32 loses, and less than a point of any pair.
_ROUNDING = 1e-6
_SHIFTS = [sign * halves / 2 for halves in range(1, 29) for sign in (1, -1)]


def merge_bars(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """`old`, then the later bars of `new`. The last old bar may have been exported unfinished."""
    source, last = new.attrs.get("source", "The table of bars"), old.index[-1]
    found, known = (timeframe_name(bar_seconds(each)) for each in (new, old))
    if found != known:
        raise DataError(
            f"{source} has {found} bars, but the run's are {known}. Export {known}, or build it "
            f"with --timeframe {known}."
        )
    if new.index[0] > last:
        raise DataError(
            f"{source} starts at {new.index[0]}, but the run's bars end at {last}, so there could "
            f"be a hole between them. Export again from {last - pd.Timedelta(days=7):%Y-%m-%d}."
        )
    _check_overlap(old, new, source)
    later = new[new.index >= last]
    merged = pd.concat([old.iloc[: len(old) - (last in later.index)], later])
    note = f"Added {len(merged) - len(old):,} bars from {source} to those that ended at {last}."
    merged.attrs = {
        **old.attrs,
        "source": f"{source} and earlier exports",
        "notes": [note, *new.attrs.get("notes", ())],
        "synthetic": bool(old.attrs.get("synthetic") or new.attrs.get("synthetic")),
    }
    if "real_moves" in new.attrs:
        merged.attrs["real_moves"] = [*old.attrs.get("real_moves", ()), *new.attrs["real_moves"]]
    return merged


def _check_overlap(old: pd.DataFrame, new: pd.DataFrame, source: str) -> None:
    tolerance = _ROUNDING * old["close"].iloc[-1]
    ours, theirs = old[list(PRICES)].align(new[list(PRICES)], join="inner", axis=0)
    differs = (ours - theirs).abs() > tolerance
    # Of a bar that was still forming, only the open is settled.
    for unfinished in (old.index[-1], new.index[-1]):
        differs.loc[differs.index == unfinished, ["high", "low", "close"]] = False
    wrong = differs.any(axis=1)
    if len(ours) and not wrong.any():
        return
    if not len(ours):
        finding = f"{source} shares no bar's time with the run's bars"
    else:
        time = wrong.idxmax()
        price = differs.loc[time].idxmax()
        finding = (
            f"{source} disagrees with the run's bars on {wrong.sum():,} of the {len(ours):,} that "
            f"overlap: at {time} the {price} is {theirs.at[time, price]:.10g}, not "
            f"{ours.at[time, price]:.10g}"
        )
    raise DataError(f"{finding}. {_cause(old, new, wrong, tolerance)}")


def _cause(old: pd.DataFrame, new: pd.DataFrame, wrong: pd.Series, tolerance: float) -> str:
    if len(wrong) and wrong.mean() < 0.2 and wrong[wrong].index[-1] < old.index[-1]:
        return (
            "The broker may have revised its history. Export from after "
            f"{wrong[wrong].index[-1]} to keep the run's own bars, or start a new run."
        )
    recent = new["open"][new.index <= old.index[-1] + pd.Timedelta(days=1)].tail(5000)
    for hours in _SHIFTS:
        moved = old["open"].reindex(recent.index - pd.Timedelta(hours=hours)).to_numpy()
        gaps = np.abs(recent.to_numpy() - moved)[~np.isnan(moved)]
        if len(gaps) > 2 and np.mean(gaps <= tolerance) > 0.3:
            side = "ahead of" if hours > 0 else "behind"
            return f"Its clock is {abs(hours):g} h {side} the run's. Export from the same server."
    ratios = (recent / old["open"]).dropna()
    if len(ratios) > 2 and ratios.std() < 1e-3 * abs(ratios.median() - 1):
        return (
            f"Its prices are {ratios.median():.6g} times the run's, as after a split or in other "
            "units. Read it with the first run's --price-scale or --split, or start a new run."
        )
    return "It may hold another symbol, or another broker's prices. Export from the same source."
