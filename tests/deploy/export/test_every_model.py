"""Every model in ONNX Runtime, new and old, on a real month."""

import numpy as np
import pytest

import foretick
from foretick.deploy.onnx_policy import policy_graph
from foretick.models.registry import MODEL_NAMES
from tests.deploy.export.old_runtime import run_in_old_runtime
from tests.deploy.export.runs import lively_run

MONTH = 23 * 24
SYSTEMS = [
    *((name, "default") for name in ("none", *MODEL_NAMES)),
    *((name, "article") for name in ("fedw-tide", "tempo-plr", "psformer-relative")),
]


@pytest.fixture(scope="module")
def bars(data):
    return foretick.read_bars(data / "bars" / "EURUSD_H1_2023-2024.csv").iloc[:2000]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "preset"), SYSTEMS)
def test_onnx_runtime_makes_the_decisions_of_torch(bars, tiny_gpt2, tmp_path, model, preset):
    config = {"policy": {"passes": 1, "rounds": 1, "explorations": 0}}
    if model == "tempo":
        config["encoder"] = {"config": tiny_gpt2}
    flags = {"model": model, "preset": preset, "config": config, "deposit": 100_000}
    graph = policy_graph(lively_run(bars, tmp_path / "run", **flags), MONTH)
    decisions = np.array([case.decision for case in graph.agreed])
    old = run_in_old_runtime(graph.model, [case.feed for case in graph.agreed], tmp_path)
    tipped = MONTH - len(decisions), int((old != decisions).any(axis=1).sum())
    print(f"{model}, {preset}: rounding tipped {tipped} of {MONTH} decisions (new, old runtime)")
    assert max(tipped) <= 2
    assert len(np.unique(decisions, axis=0)) > 10
