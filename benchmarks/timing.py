"""What the benchmarks share: timing, the reference data and Markdown tables."""

import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def median_seconds(work: Callable[[], object], repeats: int = 5, warm_ups: int = 1) -> float:
    for _ in range(warm_ups):
        work()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def data_folder() -> Path:
    folder = os.environ.get("FORETICK_DATA")
    if not folder:
        sys.exit("Set FORETICK_DATA to the folder of reference data.")
    return Path(folder)


def hardware(device: str | None = None) -> str:
    import torch

    from foretick.training.device import pick_device

    if (picked := pick_device(device)).type == "cuda":
        return torch.cuda.get_device_name(picked)
    threads = torch.get_num_threads()
    return f"{platform.machine()} CPU, {threads} thread{'s' * (threads > 1)}"


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
