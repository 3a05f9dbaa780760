"""A whole run's seconds by stage, and its peak memory, as the bars grow. For Linux.

python -m benchmarks.scaling [BARS:MINUTES ...]
"""

import multiprocessing
import resource
import sys
import time
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import markdown_table

SIZES = ("10000:15", "100000:15", "372000:1")
STAGES = ("Plan", "Encoder and heads", "Collect", "Policy", "Test and report")


def row(size: str) -> list[str]:
    from benchmarks.backtest import minute_bars
    from foretick.market.bars import as_bars
    from foretick.pipeline.folder import Run
    from foretick.pipeline.plan import plan_run
    from foretick.pipeline.stages import Stages
    from foretick.pipeline.testing import test_run

    count, minutes = map(int, size.split(":"))
    bars = as_bars(minute_bars(count * minutes), timeframe=f"M{minutes}")
    marks = [time.perf_counter()]
    with TemporaryDirectory() as folder:
        run = Run.claim(folder, plan_run(bars, symbol="EURUSD"), None, False)
        stages = Stages(run)
        marks.append(time.perf_counter())
        for stage in (stages.train_encoder, stages.collect, stages.train_policy):
            stage()
            marks.append(time.perf_counter())
        del stages, stage
        test_run(run)
        marks.append(time.perf_counter())
    seconds = [*pd.Series(marks).diff()[1:], marks[-1] - marks[0]]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [f"{count:,} M{minutes}", *(f"{each:.1f}" for each in seconds), f"{peak:.2f} GB"]


if __name__ == "__main__":
    # A process for each, so that one run's memory does not count in the next.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.map(row, sys.argv[1:] or SIZES, 1)
    print(markdown_table(["Bars", *STAGES, "All", "Peak memory"], rows))
