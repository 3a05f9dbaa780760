"""Whole commands with default settings: seconds and peak memory, start-up included. For Linux.

python -m benchmarks.commands [WORD ...]     only the commands that hold one of these words
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import data_folder, hardware, markdown_table
from foretick.models.registry import MODEL_NAMES

COMMANDS = [
    "--help",
    "inspect EURUSD_H1.csv",
    "demo --out demo",
    "run EURUSD_H1.csv --test-from 2024-01-01 --test-to 2024-02-01 --out run",
    *(f"forecast two.csv --horizon 96 --model {name} --out {name}.csv" for name in MODEL_NAMES),
    "evaluate ETTh1.csv.gz --model psformer --horizon 96 --split ett-hour",
    "evaluate ETTh2.csv.gz --model psformer --horizon 96 --split ett-hour",
]
EVALUATE = "evaluate ETTh1.csv.gz --horizon 96 --split ett-hour --model"
# Too slow for a CPU.
GPU_COMMANDS = [
    f"{EVALUATE} psformer --ensemble 8",
    f"{EVALUATE} fedformer --preset paper",
    f"{EVALUATE} fedformer --preset paper --config compile.toml",
]


def lay_files(folder: Path) -> None:
    data = data_folder().resolve()
    (folder / "EURUSD_H1.csv").symlink_to(data / "bars" / "EURUSD_H1_2023-2024.csv")
    for name in ("ETTh1.csv.gz", "ETTh2.csv.gz"):
        (folder / name).symlink_to(data / "ltsf" / name)
    rows = pd.read_csv(folder / "ETTh1.csv.gz", nrows=2400, usecols=["date", "HUFL", "OT"])
    rows.to_csv(folder / "two.csv", index=False)
    (folder / "compile.toml").write_text("recipe.compile = true", encoding="utf-8")


def measure(command: str, folder: str) -> tuple[str, str]:
    """Seconds and peak GB."""
    start, line = time.perf_counter(), [sys.executable, "-m", "foretick", *command.split()]
    # The command's own output goes to standard error, and so stays out of the table.
    process = subprocess.Popen(line, cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = f"{time.perf_counter() - start:.1f}" if status == 0 else "failed"
    return seconds, f"{usage.ru_maxrss * 1024 / 1e9:.2f}"


if __name__ == "__main__":
    words = sys.argv[1:] or [""]
    commands = COMMANDS + GPU_COMMANDS * bool(shutil.which("nvidia-smi"))
    with TemporaryDirectory() as folder:
        lay_files(Path(folder))
        print(markdown_table(["Command", "Seconds", "Peak GB"], []))
        for command in (each for each in commands if any(word in each for word in words)):
            print(
                "| `foretick {}` | {} | {} |".format(command, *measure(command, folder)), flush=True
            )
    print(f"\n{hardware()}")
