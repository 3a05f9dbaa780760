"""The default spread model beside real ticks, and what it does to buying the rollover's dip.

Run: python -m benchmarks.calibrate_costs
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import data_folder, markdown_table
from foretick.market.bars import read_bars
from foretick.market.clock import find_clock
from foretick.market.costs import Costs, CostSettings, build_costs
from foretick.market.symbols import resolve_symbol

# Minutes after the rollover.
STRETCHES = {
    "23:40 to 23:59": (1420, 1440),
    "00:00 to 00:34": (0, 35),
    "00:35 to 01:00": (35, 61),
    "01:01 to 23:39": (61, 1420),
}
DIP_FILES = [f"{pair}_H1_2018-2024.csv.gz" for pair in ("EURUSD", "USDJPY", "EURGBP")]


def default_costs(bars: pd.DataFrame) -> tuple[Costs, float]:
    symbol = resolve_symbol(None, bars)
    return build_costs(bars, symbol, find_clock(bars), CostSettings()), symbol.point


def against_ticks(path: Path) -> str:
    """The spread of each bar's first tick, which an order at the open pays."""
    ticks = pd.read_parquet(path).set_index("time")
    rows = []
    for timeframe, rule in (("M1", "min"), ("H1", "h"), ("D1", "D")):
        bars = read_bars(path, timeframe=timeframe)
        blind = bars.assign(spread=0.0)
        costs, point = default_costs(bars)
        table = pd.DataFrame(
            {
                "tick": (ticks["ask"] - ticks["bid"]).resample(rule).first() / point,
                "column": bars["spread"],
                "blind": pd.Series(default_costs(blind)[0].open / point, bars.index),
                "model": pd.Series(costs.open / point, bars.index),
            }
        ).dropna()[1:]  # The file starts at a weekly open that no earlier bar reveals.
        minute = table.index.hour * 60 + table.index.minute
        is_weekly_open = (table.index.day_of_week == 0) & (minute < 5) & (timeframe != "D1")
        groups = {"weekly open": is_weekly_open} | {
            name: (minute >= start) & (minute < stop) & ~is_weekly_open
            for name, (start, stop) in STRETCHES.items()
        }
        for name, is_in in groups.items():
            if is_in.any():
                means = (f"{mean:.0f}" for mean in table[is_in].mean())
                rows.append([timeframe, name, f"{is_in.sum():,}", *means])
    header = ["Bars", "Opening at", "Count", "First tick", "Column", "Model, no column", "Model"]
    return markdown_table(header, rows)


def buying_the_dip(folder: Path) -> str:
    """Mean points from the rollover's open to the open one and two hours later."""
    rows = []
    for name in DIP_FILES:
        bars = read_bars(folder / name)
        costs, point = default_costs(bars)
        opens = bars["open"].to_numpy()
        at = np.flatnonzero(costs.seconds[:-2] % 86_400 == 0)
        gains = (opens[at + 1] - opens[at], opens[at + 2] - opens[at])
        means = (*gains, bars["spread"].to_numpy()[at] * point, costs.open[at])
        rows.append([name[:6], f"{len(at):,}", *(f"{each.mean() / point:.0f}" for each in means)])
    header = ["Pair", "Days", "Bid's rise by 01:00", "By 02:00", "Column", "Model"]
    return markdown_table(header, rows)


def main() -> None:
    folder = data_folder() / "bars"
    print(against_ticks(folder / "EURUSD_ticks_2025-09.parquet"), end="\n\n")
    print(buying_the_dip(folder))


if __name__ == "__main__":
    main()
