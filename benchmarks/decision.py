"""One live decision: the exported model in ONNX Runtime, beside the same module in PyTorch.

python -m benchmarks.decision [MODEL ...]
"""

import sys
import time
from tempfile import TemporaryDirectory

import torch

import foretick
from benchmarks.timing import data_folder, markdown_table, median_seconds
from foretick.deploy.onnx_graph import load
from foretick.deploy.onnx_policy import policy_graph
from foretick.pipeline.run import trained
from foretick.pipeline.settings import DEFAULT_MODEL

MODELS = (DEFAULT_MODEL, "none", "fedformer")


def row(model: str) -> list[str]:
    bars = foretick.read_bars(data_folder() / "bars" / "EURUSD_H1_2023-2024.csv").iloc[:2000]
    # The time depends on the sizes and not on the weights, so two steps of training will do.
    with TemporaryDirectory() as folder, trained(bars, folder, model=model, steps=2) as run:
        start = time.perf_counter()
        graph = policy_graph(run)
        exporting = time.perf_counter() - start
        decider = run.decider()
    decide, feed = load(graph.model), graph.agreed[-1].feed
    tensors = [torch.tensor(values) for values in feed.values()]
    ours = median_seconds(lambda: decide(feed), repeats=300, warm_ups=20)
    with torch.inference_mode():
        plain = median_seconds(lambda: decider(*tensors), repeats=100, warm_ups=10)
    times = [f"{ours * 1e3:.2f} ms", f"{plain * 1e3:.2f} ms", f"{plain / ours:.1f}x"]
    return [model, *times, f"{len(graph.model) / 1e6:.1f} MB", f"{exporting:.1f} s"]


if __name__ == "__main__":
    header = ["Model", "ONNX Runtime, one thread", "PyTorch", "Ratio", "File", "Export and check"]
    print(markdown_table(header, map(row, sys.argv[1:] or MODELS)))
