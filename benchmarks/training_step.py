"""One training step at the published sizes: against the GPU's limits, or beside neuralforecast.

python -m benchmarks.training_step [MODEL ...] [--compile] [--ensembles] [--profile]

On a GPU each case warms up in its own process, all at once, and is then timed alone.
"""

import argparse
import multiprocessing
import time
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.step_jobs import Exercise, Job
from benchmarks.timing import markdown_table, median_seconds

JOBS = {
    "fedformer": Job("fedformer", 96, 7),
    "fedformer, one kernel": Job("fedformer", 96, 7, {"kernels": (24,)}),
    "fedformer-wavelet": Job("fedformer-wavelet", 96, 7),
    "psformer": Job("psformer", 96, 7),
    "tempo": Job("tempo", 96, 1),
    "fedw-tide": Job("fedw-tide", 12, 9),
    "tempo-plr": Job("tempo-plr", 24, 9),
    "psformer-relative": Job("psformer-relative", 24, 9),
}
# One member and eight, at the sizes that `forecast` uses by default.
ENSEMBLES = {
    f"{model}, {members} at once": Job(model, 96, 7, preset="default", members=members)
    for model in ("psformer", "tide", "fedformer")
    for members in (1, 8)
}
LAP_STEPS = 20
TURN_SECONDS = 8
HEADER = ["Model", "Mode", "Batch", "Step (ms)", "Of arithmetic", "Of memory", "Start (s)"]


def least_work(exercise: Exercise) -> tuple[float, float]:
    """A step's matrix arithmetic, and the bytes of weights and Adam's state that it must move."""
    starts = torch.arange(exercise.recipe["batch"] * exercise.model.size, device=exercise.device)
    with FlopCounterMode(display=False) as counter:
        with torch.autocast(exercise.device, torch.bfloat16):
            loss = exercise.loss(starts)
        loss.backward()
    passes = 2 if exercise.recipe.get("sam_rho") else 1
    # A pass reads a weight twice and writes its gradient; Adam reads four values and writes three.
    floats = sum(
        weights.numel() * (3 * passes + 7 if weights.requires_grad else 2 * passes)
        for weights in exercise.model.parameters()
    )
    return passes * counter.get_total_flops(), 4 * floats


def kernel_table(profiler: profile) -> str:
    kernels = sorted(profiler.key_averages(), key=lambda each: -each.self_device_time_total)
    kernels = [each for each in kernels if each.self_device_time_total]
    rows = [(f"all {len(kernels)} kinds", kernels), *((each.key, [each]) for each in kernels[:14])]
    return "\n".join(
        f"{sum(each.self_device_time_total for each in group) / LAP_STEPS:8.0f} us "
        f"{sum(each.count for each in group) / LAP_STEPS:6.0f} launches  {name[:130]}"
        for name, group in rows
    )


def measure(job: Job, device: str, profiled: bool, parent: Connection) -> None:
    """Send "ready" once warm, wait for a turn, then send the figures. Or send the error."""
    found: dict[str, Any] = {}
    profiler = profile(activities=[ProfilerActivity.CUDA]) if profiled else None

    def after_lap(laps: int) -> None:
        if laps == 0:
            found["start"] = time.perf_counter()
        elif laps == 1:
            found["start"] = time.perf_counter() - found["start"]
            parent.send("ready")
            parent.recv()
        elif laps == 2:
            found["step"] = time.perf_counter()
        elif laps == 3:
            found["step"] = (time.perf_counter() - found["step"]) / LAP_STEPS
            if profiler:
                profiler.start()
        elif profiler:
            profiler.stop()
            found["kernels"] = kernel_table(profiler)

    try:
        torch.set_num_threads(1)
        exercise = Exercise(job, device)
        found["batch"], found["work"] = exercise.recipe["batch"], least_work(exercise)
        exercise.train(4 if profiled else 3, LAP_STEPS, after_lap)
        parent.send(found)
    except Exception as error:
        traceback.print_exc(limit=-4)
        parent.send(f"failed: {type(error).__name__}")


def answer(child: Connection, seconds: float) -> Any:
    try:
        return child.recv() if child.poll(max(seconds, 0)) else "not ready in time"
    except (EOFError, OSError):
        return "crashed"


def measure_all(jobs: list[Job], device: str, seconds: float, profiled: bool) -> list[Any]:
    context = multiprocessing.get_context("spawn")
    deadline = time.monotonic() + seconds
    children = []
    for job in jobs:
        ours, theirs = context.Pipe()
        process = context.Process(target=measure, args=(job, device, profiled, theirs))
        process.start()
        theirs.close()
        children.append((process, ours))
    try:
        results = [answer(pipe, deadline - time.monotonic()) for _, pipe in children]
        for (process, _), result in zip(children, results, strict=True):
            if result != "ready":
                process.kill()
        for place, (_, pipe) in enumerate(children):
            if results[place] == "ready":
                pipe.send("go")
                results[place] = answer(pipe, TURN_SECONDS * (1 + profiled))
        return results
    finally:
        for process, _ in children:
            process.kill()


def card_limits() -> tuple[float, float]:
    """The operations and bytes a second that a large bfloat16 product and a large copy reach."""
    size = 8192
    matrix = torch.randn(size, size, device="cuda", dtype=torch.bfloat16)
    block = torch.empty(2**30, device="cuda", dtype=torch.uint8)
    product = median_seconds(lambda: (matrix @ matrix, torch.cuda.synchronize()))
    copy = median_seconds(lambda: (block.clone(), torch.cuda.synchronize()))
    return 2 * size**3 / product, 2 * len(block) / copy


def report(cases: list[tuple[str, str]], results: list[Any], limits: tuple[float, float]) -> None:
    rows = []
    for case, found in zip(cases, results, strict=True):
        if isinstance(found, str):
            rows.append([*case, "", found, "", "", ""])
            continue
        if "kernels" in found:
            print(", ".join(case), found["kernels"], sep="\n")
        step = found["step"]
        shares = [
            f"{work / step / most:.1%}" for work, most in zip(found["work"], limits, strict=True)
        ]
        rows.append([*case, found["batch"], f"{1e3 * step:.2f}", *shares, f"{found['start']:.0f}"])
    print(f"Limits as measured: {limits[0] / 1e12:.0f} TFLOP/s, {limits[1] / 1e9:,.0f} GB/s.\n")
    print(markdown_table(HEADER, rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="by default, all")
    parser.add_argument("--compile", action="store_true", help="through torch.compile")
    parser.add_argument("--ensembles", action="store_true", help="one member beside eight")
    parser.add_argument("--seconds", type=float, default=300, help="time allowed for warming up")
    parser.add_argument("--profile", action="store_true", help="list the slowest kernels")
    asked = parser.parse_args()
    if not torch.cuda.is_available():
        from benchmarks.neuralforecast_step import compare

        compare()
        return
    known = ENSEMBLES if asked.ensembles else JOBS
    names = [name for name, job in known.items() if job.model in asked.models or not asked.models]
    cases = [(name, "compiled" if asked.compile else "graph") for name in names]
    jobs = [replace(known[name], recipe={"compile": asked.compile}) for name in names]
    results = measure_all(jobs, "cuda", asked.seconds, asked.profile)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    report(cases, results, card_limits())


if __name__ == "__main__":
    main()
