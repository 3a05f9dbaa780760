"""The prices in a table: its bars, or minute bars built from its ticks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.errors import DataError
from foretick.market import meanings
from foretick.market.cleaning import put_in_order
from foretick.market.digits import MAX_DIGITS, grid_digits
from foretick.market.meanings import PRICES, Columns
from foretick.market.resampling import merge
from foretick.market.series import COLUMNS, RawBars
from foretick.market.tables import TimeTable, name_words
from foretick.market.timeframes import HOUR, MINUTE

_WIDEST_SPREAD_SHARE = 0.002  # Of the price: a wider spread with decimals is counted in points.


def extract_bars(table: TimeTable, tick_seconds: int) -> RawBars:
    """The table's bars as they stand. Ticks become bars of `tick_seconds`."""
    if not len(table.stamps):
        raise DataError(f"{table.source} holds no bars. Export a longer period.")
    raw = RawBars(table.source, table.stamps, {}, table.attrs, table.notes)
    named = meanings.named_columns(table)
    if "symbol" in named:
        raw.attrs["symbol"] = _one_symbol(table, named.pop("symbol"))
    if all(meaning in named for meaning in PRICES):
        found = meanings.trailing_columns(table, named)
    elif not {"bid", "ask"} & set(named) and (guessed := meanings.bar_columns(table, named)):
        found = meanings.trailing_columns(table, named | guessed)
    else:
        _take_ticks(raw, table, named)
        merge(raw, tick_seconds, "ticks")
        return raw
    if unnamed := [f"{at + 1} as {name}" for name, at in found.items() if name not in named]:
        raw.notes.append(f"Going by their content, read column {', '.join(unnamed)}.")
    for name in COLUMNS:
        raw.columns[name] = table.numbers(found[name]) if name in found else np.zeros(len(raw))
    sides = [
        side for side in ("open", "close") if found.get(f"ask_{side}", found[side]) != found[side]
    ]
    if sides:
        gaps = [table.numbers(found[f"ask_{side}"]) - raw.columns[side] for side in sides]
        _set_spread(raw, np.min(gaps, axis=0))
    is_empty = np.isnan(raw.columns["tick_volume"])
    if is_empty[-1] and is_empty.sum() == 1 < len(raw):
        raw.drop(is_empty, "a last row that is cut short")  # Its close may have lost digits.
    return raw


def _one_symbol(table: TimeTable, at: int) -> str:
    spellings = filter(None, table.text(at).unique())
    names = list({"".join(name_words(name.lower())): name for name in spellings}.values()) or [""]
    if len(names) > 1:
        raise DataError(
            f"{table.source} mixes {len(names):,} symbols, such as {names[0][:20]!r} and "
            f"{names[1][:20]!r}. Keep the rows of one symbol."
        )
    return names[0][:32]


def _take_ticks(raw: RawBars, table: TimeTable, named: Columns) -> None:
    """Fill `raw` with one bar for each tick."""
    quotes: Columns = {name: named[name] for name in ("bid", "ask", "close") if name in named}
    quotes = quotes or meanings.quote_columns(table)
    steps = np.abs(np.diff(raw.stamps[:1000])) / np.timedelta64(1, "s")
    # Closes at a steady pace are not ticks, and bars made of them would invent highs and lows.
    is_steady = len(steps) > 0 and (np.median(steps) >= HOUR or not (steps % MINUTE).any())
    if not quotes or {"open", "high", "low"} & set(named) or ("bid" not in quotes and is_steady):
        raise _missing_prices(table, named)
    raw.columns = {name: table.numbers(at) for name, at in quotes.items()}
    put_in_order(raw)
    # MetaTrader leaves a side empty, or 0, until it changes.
    prices = {
        name: pd.Series(np.where(values == 0, np.nan, values)).ffill().to_numpy()
        for name, values in raw.columns.items()
    }
    sides = [side for side in ("bid", "close", "ask") if side in prices]
    price = next((prices[side] for side in sides if not np.isnan(prices[side][-1])), None)
    if price is None:
        raise _missing_prices(table, named)
    raw.columns = dict.fromkeys(PRICES, price) | {"tick_volume": np.ones(len(raw))}
    _set_spread(raw, prices.get("ask", price) - price)
    raw.drop(np.isnan(price), "ticks without a price")


def count_spread_in_points(raw: RawBars) -> None:
    """Convert a column of spreads that holds differences of prices."""
    spreads, closes = raw.columns["spread"][:1000], raw.columns["close"][:1000]
    is_fraction = spreads > np.floor(spreads)
    is_small = is_fraction & (spreads < _WIDEST_SPREAD_SHARE * closes)
    if "digits" not in raw.attrs and is_small.sum() > is_fraction.sum() / 2:
        _set_spread(raw, raw.columns["spread"])


def _set_spread(raw: RawBars, spread: NDArray[np.float64]) -> None:
    """Count a spread that is given as a price in the file's points."""
    if (spread > 0).any():
        found = (grid_digits(each[each > 0]) for each in (raw.columns["close"], spread))
        digits = max(MAX_DIGITS if each is None else each for each in found)
        raw.attrs["digits"] = digits
        spread = np.rint(spread * 10.0**digits)
    raw.columns["spread"] = spread


def _missing_prices(table: TimeTable, named: Columns) -> DataError:
    missing = " or ".join(meaning for meaning in PRICES if meaning not in named)
    names = ", ".join(filter(None, table.names))[:200]
    return DataError(
        f"{table.source} has no column for the {missing}"
        f"{f'; its columns are {names}' if names else ''}. Bars need a time, an open, a high, a "
        "low and a close; ticks need a time and a bid."
    )
