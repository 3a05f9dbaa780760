"""The articles' experiment: learn from EURUSD H1 in 2023, then trade January and all of 2024.

python -m benchmarks.real_bars --models psformer none
python -m benchmarks.real_bars --models fedw-tide tempo-plr psformer-relative --preset article
python -m benchmarks.real_bars --table
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import foretick
from benchmarks.records import RESULTS, Record, read_records, run_missing
from benchmarks.timing import data_folder, hardware, markdown_table

ENDS = {"January": "2024-02-01", "2024": "2025-01-01"}
KEPT = ("net_profit", "trades", "profit_factor", "sharpe", "verdict")


def measure(model: str, preset: str) -> Record:
    bars, start = data_folder() / "bars" / "EURUSD_H1_2023-2024.csv", time.perf_counter()
    flags = {"model": model, "preset": preset, "test_from": "2024-01-01"}
    with TemporaryDirectory() as folder:
        january = foretick.run(bars, out=folder, test_to=ENDS["January"], **flags).summary
        seconds = round(time.perf_counter() - start, 1)
        year = foretick.test(folder, bars=bars, test_to=ENDS["2024"]).summary
    summaries = zip(ENDS, (january, year), strict=True)
    results = {name: {key: summary[key] for key in KEPT} for name, summary in summaries}
    return {**results, "seconds": seconds, "hardware": hardware()}


def table(records: list[Record]) -> str:
    def cells(result: Record) -> list[object]:
        factor = result["profit_factor"]
        shown = "none" if factor is None else f"{factor:.2f}"
        return [f"{result['net_profit']:+,.2f}", result["trades"], shown, f"`{result['verdict']}`"]

    header = ["Model", "Preset"]
    for name in ENDS:
        header += [f"{name}, USD", "Trades", "Profit factor", "Verdict"]
    rows = [
        [
            f"`{each['model']}`",
            each["preset"],
            *(cell for name in ENDS for cell in cells(each[name])),
        ]
        for each in records
    ]
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=["psformer"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS / "real_bars.jsonl")
    parser.add_argument("--table", action="store_true", help="only print what is recorded")
    flags = parser.parse_args()
    if not flags.table:
        jobs = [{"model": model, "preset": flags.preset} for model in flags.models]
        run_missing(measure, jobs, flags.results, flags.workers)
    print(table(read_records(flags.results)))


if __name__ == "__main__":
    main()
