"""Reading MetaTrader exports with no hints, beside pandas told the exact format.

Run: python -m benchmarks.reading
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import markdown_table, median_seconds
from foretick.market.bars import read_bars

PRICES = ["<OPEN>", "<HIGH>", "<LOW>", "<CLOSE>"]
COUNTS = ["<TICKVOL>", "<VOL>", "<SPREAD>"]
TWO_YEARS_OF_HOURS = 12_500


def write_export(path: Path, rows: int, step: str) -> None:
    random = np.random.default_rng(0)
    times = pd.date_range("2020-01-06", periods=rows * 3 // 2, freq=step)
    stamps = times[times.day_of_week < 5][:rows].to_numpy().astype("M8[s]").astype(str)
    path_of_prices = 1.1 * np.exp(np.cumsum(random.normal(0, 1e-4, rows + 1)))
    opens, closes = path_of_prices[:-1], path_of_prices[1:]
    highs, lows = np.maximum(opens, closes) + 5e-5, np.minimum(opens, closes) - 5e-5
    ticks, spreads = random.integers(1, 500, rows), random.integers(0, 20, rows)
    with path.open("w", encoding="ascii", newline="\r\n") as file:
        file.write("\t".join(["<DATE>", "<TIME>", *PRICES, *COUNTS]) + "\n")
        columns = (each.tolist() for each in (stamps, opens, highs, lows, closes, ticks, spreads))
        for stamp, *values in zip(*columns, strict=True):
            numbers = "{:.5f}\t{:.5f}\t{:.5f}\t{:.5f}\t{}\t0\t{}".format(*values)
            file.write(f"{stamp[:10].replace('-', '.')}\t{stamp[11:]}\t{numbers}\n")


def read_with_pandas(path: Path, engine: str) -> pd.DataFrame:
    kinds = {"<DATE>": "str", "<TIME>": "str"}
    kinds |= dict.fromkeys(PRICES, "float64") | dict.fromkeys(COUNTS, "int64")
    table = pd.read_csv(path, sep="\t", dtype=kinds, engine=engine)
    stamps = table.pop("<DATE>") + " " + table.pop("<TIME>")
    return table.set_index(pd.to_datetime(stamps, format="%Y.%m.%d %H:%M:%S"))


def command_seconds(*arguments: str) -> float:
    command = [sys.executable, *arguments]
    return median_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        hours, minutes = Path(folder, "EURUSD_H1.csv"), Path(folder, "EURUSD_M1.csv")
        for path, count, step in ((hours, TWO_YEARS_OF_HOURS, "h"), (minutes, 1_000_000, "min")):
            write_export(path, count, step)
            ours, theirs = read_bars(path), read_with_pandas(path, "c")
            assert (ours.index == theirs.index).all()
            assert np.allclose(ours.iloc[:, :4], theirs[PRICES], rtol=1e-12, atol=0)
            seconds = median_seconds(partial(read_bars, path), 3, 0)
            for engine in ("c", "pyarrow"):
                peer = median_seconds(partial(read_with_pandas, path, engine), 3, 0)
                rows.append(
                    (f"`read_bars`, {count:,} rows", seconds, f"pandas, {engine} engine", peer)
                )
        seconds = command_seconds("-m", "foretick", "inspect", str(hours))
        peer = command_seconds("-c", "import torch")
        rows.append(
            (f"`foretick inspect`, {TWO_YEARS_OF_HOURS:,} rows", seconds, "importing torch", peer)
        )
    print(
        markdown_table(
            ["Work", "foretick", "Peer", "Peer's time", "Speed-up"],
            [
                (work, f"{ours:.3f} s", name, f"{peer:.3f} s", f"{peer / ours:.2f}x")
                for work, ours, name, peer in rows
            ],
        )
    )


if __name__ == "__main__":
    main()
