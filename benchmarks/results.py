"""What follows a test: its verdict, its summary, its report and its files; and reading deals."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import foretick
from benchmarks.calibration import holding, random_sides, random_walk, with_drift
from benchmarks.timing import data_folder, markdown_table, median_seconds
from foretick.trading.deal_history import read_history

SIZES = {"two years of hours": (12_480, "h"), "a year of minutes": (372_000, "min")}
REPORTS = ("tester_XAUUSD_3trades.html", "tester_XAUUSD_M15_2026_realticks.xlsx")


def seconds(work):
    return f"{median_seconds(work, repeats=1):.2f} s"


def command(*arguments):
    line = [sys.executable, "-m", "foretick", *map(str, arguments)]
    return partial(subprocess.run, line, check=True, capture_output=True)


def time_results(count, step, folder):
    """On a true edge, the one verdict that needs every test run in full."""
    sides = random_sides(count, np.random.default_rng(0), mean_bars=50)
    bars = with_drift(random_walk(0, count), sides, sharpe=5)
    bars = bars.set_axis(pd.date_range("2020", periods=count, freq=step, name="time"))
    bars += max(0.5 - bars["low"].min(), 0) * bars.columns.isin(["open", "high", "low", "close"])
    decisions = holding(bars, sides)
    backtest = partial(foretick.backtest, bars, decisions, spread=2)
    files = folder / "SYNTHETIC.parquet", folder / "decisions.parquet"
    bars.to_parquet(files[0])
    decisions.to_parquet(files[1])
    flags = "--decisions", files[1], "--spread", 2, "--out", folder / "out", "--overwrite"
    return [
        backtest().verdict.label,
        seconds(lambda: backtest().verdict),
        seconds(lambda: backtest().save(folder / "out")),
        seconds(command("backtest", files[0], *flags)),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [[name, *time_results(*size, Path(folder))] for name, size in SIZES.items()]
    header = ["Bars", "Verdict", "Test and verdict", "With all five files", "`foretick backtest`"]
    print(markdown_table(header, rows), end="\n\n")

    rows = []
    for name in REPORTS:
        path = data_folder() / "deals" / name
        deals = read_history(path).statistics["deals"]
        rows.append(
            [f"{deals:,}", seconds(partial(read_history, path)), seconds(command("stats", path))]
        )
    print(markdown_table(["Deals in the report", "Python", "`foretick stats`"], rows))


if __name__ == "__main__":
    main()
