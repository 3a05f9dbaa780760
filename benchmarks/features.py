"""Each feature through the command line and through Python, on a small and a large input.

python -m benchmarks.features [FEATURE ...]     most need `run` to have gone before them
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import foretick
from benchmarks.commands import measure
from benchmarks.timing import data_folder, hardware, markdown_table

# Bars and their symbol, a table to forecast, and how many of its rows and columns are kept.
INPUTS = {
    "Small": ("GBPUSD_H1_2023-2024.csv", "GBPUSD", "ETTh2.csv.gz", 2_400, 2),
    "Large": ("EURUSD_H1_2015-2023_mt5.csv.gz", "EURUSD", "weather.csv.gz", None, None),
}
NEW_BARS = 500
# The command's arguments, and the same job in Python.
FEATURES = {
    "inspect": ("inspect {bars}", "read_bars('{bars}')"),
    "run": ("run {bars} --out run", "run('{bars}', out='run-py')"),
    "test": ("test run", "test('run')"),
    "backtest": (
        "backtest {bars} --decisions run/decisions.csv --out back",
        "backtest('{bars}', 'run/decisions.csv').save('back-py')",
    ),
    "export": ("export run --out advisor", "export('run', 'advisor-py')"),
    "decide": ("decide run --bars {newer}", None),
    "live --replay": ("live run --replay {bars} --out replay", None),
    "retrain": (
        "retrain run --bars {newer} --out again",
        "retrain('run', bars='{newer}', out='again-py')",
    ),
    "walk-forward": (
        "walk-forward {bars} --folds 2 --workers 2 --out walk",
        "walk_forward('{bars}', folds=2, workers=2, out='walk-py')",
    ),
    "sweep": (
        "sweep {bars} --trials 2 --workers 2 --out sweep",
        "sweep('{bars}', trials=2, workers=2, out='sweep-py')",
    ),
    "forecast": (
        "forecast table.csv --horizon 96 --out next.csv",
        "Forecaster(horizon=96).fit('table.csv').predict('table.csv')",
    ),
}
TIMED_CALL = """
import time, foretick
foretick.{name}
start = time.perf_counter()
foretick.{call}
print(time.perf_counter() - start)
"""


def lay_files(folder: Path, size: str) -> dict[str, str]:
    file, symbol, table, rows, columns = INPUTS[size]
    names = {"bars": f"{symbol}_H1.csv", "newer": f"{symbol}_H1_newer.csv"}
    bars = foretick.read_bars(data_folder() / "bars" / file)
    bars[:-NEW_BARS].to_csv(folder / names["bars"])
    bars.to_csv(folder / names["newer"])
    values = pd.read_csv(data_folder() / "ltsf" / table, index_col=0, nrows=rows)
    values.iloc[:, :columns].to_csv(folder / "table.csv")
    return names


def call_seconds(call: str, folder: str) -> str:
    """In a process of its own, with the imports already done."""
    script = TIMED_CALL.format(name=call.partition("(")[0], call=call)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    return f"{float(printed.split()[-1]):.2f}"


if __name__ == "__main__":
    rows = {name: [f"`{name}`"] for name in sys.argv[1:] or FEATURES}
    for size in INPUTS:
        with TemporaryDirectory() as folder:
            files = lay_files(Path(folder), size)
            for name, row in rows.items():
                command, call = FEATURES[name]
                row.append(measure(command.format(**files), folder)[0])
                row.append(call_seconds(call.format(**files), folder) if call else "")
    header = [f"{size}, {door}" for size in INPUTS for door in ("command", "Python")]
    print(markdown_table(["Feature", *header], rows.values()), hardware(), sep="\n\n")
