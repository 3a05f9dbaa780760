"""Long benchmarks as many small jobs, whose results are kept as they finish."""

import json
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("results")
Record = dict[str, Any]


def read_records(path: Path) -> list[Record]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]


def run_missing(
    work: Callable[..., Record], jobs: Sequence[Record], path: Path, workers: int
) -> None:
    """Append `job | work(**job)` to `path` for each job that is not there yet."""
    done = read_records(path)
    missing = [job for job in jobs if not any(job.items() <= record.items() for record in done)]
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        running = {pool.submit(work, **job): job for job in missing}
        for future in as_completed(running):
            line = json.dumps(running[future] | future.result())
            print(line, flush=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")
