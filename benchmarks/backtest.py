"""`foretick.backtest` beside vectorbt: frames in, trades and equity out.

    python -m benchmarks.backtest

Both trade the crossings of two moving averages on minute bars, long and short, with a stop-loss,
a take-profit and a commission. Only foretick pays a modelled spread and swap, and checks margin.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import foretick
from benchmarks.timing import markdown_table, median_seconds

SIZES = (20_000, 400_000)
TEN_YEARS_OF_MINUTES = 10 * 260 * 1440
STOP, TAKE = 0.001, 0.002
LOTS = 0.01


def minute_bars(count: int, seed: int = 0) -> pd.DataFrame:
    """A random walk on weekdays."""
    random = np.random.default_rng(seed)
    stamps = pd.date_range("2015-01-05", periods=count * 7 // 5 + 7200, freq="min", name="time")
    path = 1.2 * np.exp(np.cumsum(random.normal(0, 1e-4, count + 1)))
    opens, closes = path[:-1], path[1:]
    above, below = random.exponential(4e-5, (2, count))
    prices = {
        "open": opens,
        "high": np.maximum(opens, closes) + above,
        "low": np.minimum(opens, closes) - below,
        "close": closes,
    }
    bars = pd.DataFrame(prices, index=stamps[stamps.day_of_week < 5][:count]).round(5)
    return bars.assign(tick_volume=50.0, spread=random.integers(0, 12, count).astype(float))


def crossings(bars: pd.DataFrame) -> pd.DataFrame:
    """A decision on the bar after each crossing."""
    close = bars["close"].shift()
    side = np.sign(close.rolling(20).mean() - close.rolling(100).mean()).dropna()
    side = side[side != side.shift()]
    price = bars["open"][side.index]
    levels = {"stop_loss": price * (1 - side * STOP), "take_profit": price * (1 + side * TAKE)}
    return pd.DataFrame({"lots": side * LOTS, **levels}).round(5)


def with_foretick(bars: pd.DataFrame, decisions: pd.DataFrame) -> tuple[int, int]:
    result = foretick.backtest(bars, decisions, symbol="EURUSD", commission=3.5)
    return len(result.trades), len(result.equity)


def with_vectorbt(
    bars: pd.DataFrame, longs: pd.Series, shorts: pd.Series, engine: str
) -> tuple[int, int]:
    import vectorbt

    portfolio = vectorbt.Portfolio.from_signals(
        bars["close"],
        entries=longs,
        short_entries=shorts,
        size=LOTS * 100_000,
        price=bars["open"],
        open=bars["open"],
        high=bars["high"],
        low=bars["low"],
        sl_stop=STOP,
        tp_stop=TAKE,
        stop_entry_price="price",
        fees=3e-5,
        init_cash=10_000.0,
        engine=engine,
    )
    return len(portfolio.trades.records), len(portfolio.value())


def compare(count: int) -> list[object]:
    bars = minute_bars(count)
    decisions = crossings(bars)
    lots = decisions["lots"].reindex(bars.index)
    ours = partial(with_foretick, bars, decisions)
    theirs = partial(with_vectorbt, bars, lots > 0, lots < 0, "rust")
    our_time, their_time = (median_seconds(work, repeats=21, warm_ups=2) for work in (ours, theirs))
    return [
        f"{count:,}",
        f"{ours()[0]:,}; {theirs()[0]:,}",
        f"{our_time * 1e3:.1f} ms",
        f"{their_time * 1e3:.1f} ms",
        f"{their_time / our_time:.1f}x",
    ]


def command_line(count: int) -> list[object]:
    """The whole command, with reading, the verdict and the report."""
    bars = minute_bars(count)
    with tempfile.TemporaryDirectory() as folder:
        bars.to_parquet(Path(folder, "EURUSD.parquet"))
        crossings(bars).to_csv(Path(folder, "orders.csv"))
        command = "-m foretick backtest EURUSD.parquet --decisions orders.csv --out result"
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *command.split()], cwd=folder, check=True, capture_output=True
        )
        return [f"{count:,}", f"{time.perf_counter() - start:.1f} s"]


def main() -> None:
    header = ["Bars", "Trades: foretick; vectorbt", "foretick", "vectorbt, Rust engine", "Speed-up"]
    print(markdown_table(header, map(compare, SIZES)), end="\n\n")
    sizes = (*SIZES, TEN_YEARS_OF_MINUTES)
    print(markdown_table(["Bars", "`foretick backtest`"], map(command_line, sizes)))
    if sys.platform == "linux":
        import resource

        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        print(f"\nPeak memory of the largest: {peak:.2f} GB")


if __name__ == "__main__":
    main()
