"""Mends what real files get wrong, and notes it. No price is ever made up."""

import numpy as np

from foretick.errors import DataError
from foretick.market.meanings import PRICES
from foretick.market.series import RawBars
from foretick.market.timeframes import DAY, HOUR, timeframe_name

_MOST_CLASHES = 0.2  # Share of rows; beyond it, the times have lost their hours or minutes.
_NEAR = 0.1
_RECENT_BARS = slice(-24, None)


def clean(raw: RawBars) -> None:
    """Leave `raw` with rising stamps, finite values, and highs and lows that hold their bars."""
    if not _prices_are_sound(raw):
        _drop_unpriced(raw)
        _restore_decimal_marks(raw)
        _widen(raw)
    _mend_counts(raw)
    if not (raw.stamps[1:].view(np.int64) > raw.stamps[:-1].view(np.int64)).all():
        put_in_order(raw)
        _drop_repeats(raw)
    _drop_coarser_start(raw)
    _drop_padding(raw)


def put_in_order(raw: RawBars) -> None:
    is_backwards = raw.stamps[1:] < raw.stamps[:-1]
    if not is_backwards.any():
        return
    if is_backwards.sum() > (raw.stamps[1:] > raw.stamps[:-1]).sum():
        raw.keep(slice(None, None, -1))
    raw.keep(np.argsort(raw.stamps, kind="stable"))
    raw.notes.append("Put the rows in order, oldest first.")


def _prices_are_sound(raw: RawBars) -> bool:
    opens, highs, lows, closes = (raw.columns[name] for name in PRICES)
    is_held = (lows <= opens) & (opens <= highs) & (lows <= closes) & (closes <= highs)
    return bool(is_held.all() and 0 < highs.max() < 900 * lows.min())


def _drop_unpriced(raw: RawBars) -> None:
    prices = np.stack([raw.columns[name] for name in PRICES])
    is_unpriced = np.asarray(~np.isfinite(prices).all(axis=0) | (prices == 0).all(axis=0))
    if is_unpriced.all():
        raise DataError(f"{raw.source} has no row with all four prices. Export it again.")
    raw.drop(is_unpriced, "rows that lack a price")


def _restore_decimal_marks(raw: RawBars) -> None:
    """Where points group thousands, a spreadsheet saves 1.043 as 1043 and leaves 1.0431 alone."""
    least = np.min([raw.columns[name] for name in PRICES], axis=0)
    count = 0
    for name in PRICES:
        prices = raw.columns[name]
        is_lost = (np.abs(prices / 1000 - least) < _NEAR * least) & (prices == np.rint(prices))
        raw.columns[name] = np.where(is_lost, prices / 1000, prices)
        count += is_lost.sum()
    if count:
        raw.notes.append(
            f"Put back the decimal mark that a spreadsheet took from {count:,} prices."
        )


def _widen(raw: RawBars) -> None:
    highs, lows = raw.columns["high"], raw.columns["low"]
    if np.mean(highs < lows) > 0.5:
        raise DataError(
            f"{raw.source} has its high below its low in most rows. Check the columns' names."
        )
    prices = np.stack([raw.columns[name] for name in PRICES])
    raw.columns["high"], raw.columns["low"] = prices.max(axis=0), prices.min(axis=0)
    is_widened = (raw.columns["high"] != highs) | (raw.columns["low"] != lows)
    if is_widened.any():
        raw.notes.append(
            f"Widened the high or low to hold the open and close: {is_widened.sum():,} bars, "
            f"the first at {raw.moment(int(np.argmax(is_widened)))}."
        )


def _mend_counts(raw: RawBars) -> None:
    """An empty or negative volume or spread is 0, which stands for unknown."""
    for name in ("tick_volume", "spread"):
        values = raw.columns[name]
        if not (values.min() >= 0 and values.max() < np.inf):
            raw.columns[name] = np.where(np.isfinite(values) & (values > 0), values, 0.0)


def _drop_repeats(raw: RawBars) -> None:
    """Of rows with one stamp the last stays: in joined exports the earlier one is unfinished."""
    is_repeat = np.append(raw.stamps[:-1] == raw.stamps[1:], False)
    clashes = np.flatnonzero(is_repeat[:-1] & (np.diff(raw.columns["close"]) != 0))
    if len(clashes) > max(2, _MOST_CLASHES * len(raw)):
        raise DataError(
            f"{raw.source} has {len(clashes):,} rows that repeat a time with other prices, as at "
            f"{raw.moment(clashes[0])}. It may mix symbols, or have lost its hours or minutes in "
            "a spreadsheet. Export it again."
        )
    raw.drop(is_repeat, "repeated stamps")


def _drop_coarser_start(raw: RawBars) -> None:
    """Where a broker's history has only daily or hourly bars, MetaTrader exports those instead."""
    length = raw.bar_seconds(_RECENT_BARS)
    coarse = np.timedelta64(HOUR if length < HOUR else DAY, "s")
    if length >= DAY or len(raw) < 4 or (np.diff(raw.stamps[:3]) < coarse).any():
        return
    count = int(np.argmax(np.diff(raw.stamps) < coarse))
    # The last long bar overlaps the first short ones, unless the next follows it at once.
    count += raw.stamps[count + 1] - raw.stamps[count] > np.timedelta64(length, "s") and (
        not (raw.stamps[count] - raw.stamps[0]) % coarse
    )
    start = raw.stamps[:count]
    is_whole = (start == start.astype("M8[h]")).all()
    if count and is_whole and len(raw) - count >= -_RECENT_BARS.start / 2:
        is_daily = raw.bar_seconds(slice(count + 1)) >= DAY
        what = f"{'daily' if is_daily else 'hourly'} bars before the {timeframe_name(length)} ones"
        raw.drop(np.arange(len(raw)) < count, what)


def _drop_padding(raw: RawBars) -> None:
    """Some vendors fill a closed market with flat bars, at which nobody could have traded."""
    volumes = raw.columns["tick_volume"]
    flat = np.flatnonzero(raw.columns["high"] == raw.columns["low"])
    flat = flat[volumes[flat] == 0]
    if len(flat) < 6 or not volumes.any() or (length := raw.bar_seconds()) >= DAY:
        return
    runs = np.cumsum(np.diff(flat, prepend=-2) > 1)
    is_padding = np.zeros(len(raw), bool)
    is_padding[flat] = np.bincount(runs)[runs] * length >= DAY
    raw.drop(is_padding, "flat bars that fill a closed market")
