"""Small markets whose every fill can be worked out on paper."""

import numpy as np
import pandas as pd

from foretick.market.symbols import Symbol
from foretick.settings import build
from foretick.trading.backtest import replay
from foretick.trading.settings import AccountSettings, Limits
from foretick.trading.venue import build_venue

MONDAY = "2024-01-08 10:00"
QUIET = (100, 101, 99, 100)
# One lot gains 10 for each 1.00 of price, and the spread is 0.10.
WIDGET = {"name": "WIDGET", "kind": "index", "digits": 2, "contract_size": 10}
ACCOUNT = {"spread": 10, "swap_long": 0, "swap_short": 0, "clock": "server"}


def bars_of(rows, start=MONDAY, freq="h"):
    stamps = pd.date_range(start, periods=len(rows), freq=freq, name="time")
    bars = pd.DataFrame(rows, index=stamps, columns=["open", "high", "low", "close"], dtype=float)
    return bars.assign(tick_volume=1.0, spread=0.0)


def random_bars(count, seed=0):
    """Hourly prices near 100, with gaps."""
    random = np.random.default_rng(seed)
    gaps = random.normal(0, 0.01, count) * (random.random(count) < 0.1)
    moves = random.normal(0, 0.004, count)
    closes = 100 * np.exp(np.cumsum(gaps + moves))
    opens = closes / np.exp(moves)
    above, below = random.exponential(0.2, (2, count))
    highs, lows = np.maximum(opens, closes) + above, np.minimum(opens, closes) - below
    return bars_of(np.column_stack([opens, highs, lows, closes]).round(2))


def venue_of(bars, symbol=None, convert=None, finer=None, **account):
    bars = bars if isinstance(bars, pd.DataFrame) else bars_of(bars)
    specification = build(Symbol, WIDGET, symbol or {})
    settings = build(AccountSettings, ACCOUNT, account)
    return build_venue(bars, specification, settings, convert=convert, finer=finer)


def played(bars, orders, limits=None, **venue):
    """`orders` maps a bar's number to its lots, or to (lots, stop_loss, take_profit)."""
    venue = venue_of(bars, **venue)
    rows = [row if isinstance(row, tuple) else (row, None, None) for row in orders.values()]
    stamps = venue.bars.index[list(orders)]
    table = pd.DataFrame(rows, stamps, ["lots", "stop_loss", "take_profit"], dtype=float)
    return replay(venue, table, 0, len(venue.bars), limits and Limits(**limits))


def exits(outcome):
    return list(zip(outcome.trades["close_price"], outcome.trades["reason"], strict=True))


def happened(outcome):
    return {name: count for name, count in outcome.counts.items() if count}
