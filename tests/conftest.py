import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The tests already run side by side; more threads would only get in each other's way.
os.environ["OMP_NUM_THREADS"] = "1"

GPT2_WIDTH = 16


@pytest.fixture(scope="session")
def data():
    """The folder of public reference files, which are not part of the project."""
    folder = os.environ.get("FORETICK_DATA")
    if not folder:
        pytest.skip("set FORETICK_DATA to the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Run `foretick ...` in this process. An unexpected exception fails the test."""
    from foretick.cli.app import app

    def run(*arguments):
        return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def quick_run(tmp_path_factory):
    """The folder of a finished run on synthetic bars. Copy it before changing it."""
    import foretick
    from tests.helpers import QUICK, quick_bars

    folder = tmp_path_factory.mktemp("quick") / "run"
    foretick.run(quick_bars(), out=folder, **QUICK)
    return folder


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    """The settings of a tempo that reads a narrow, random, trimmed checkpoint of two blocks."""
    import torch
    from safetensors.torch import save_file

    from foretick.models.tempo.checkpoint import FILE_NAME, PROMPTS

    generator = torch.Generator().manual_seed(0)
    sizes = {"wpe.weight": (160, GPT2_WIDTH), PROMPTS: (3, 9, GPT2_WIDTH)}
    norms = ["ln_f", *(f"h.{block}.ln_{place}" for block in (0, 1) for place in (1, 2))]
    layers = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    for block in (0, 1):
        for layer, (inputs, outputs) in layers.items():
            sizes[f"h.{block}.{layer}.weight"] = (inputs * GPT2_WIDTH, outputs * GPT2_WIDTH)
            sizes[f"h.{block}.{layer}.bias"] = (outputs * GPT2_WIDTH,)
    stored = {name: 0.1 * torch.randn(size, generator=generator) for name, size in sizes.items()}
    for norm in norms:
        stored |= {
            f"{norm}.weight": torch.ones(GPT2_WIDTH),
            f"{norm}.bias": torch.zeros(GPT2_WIDTH),
        }
    folder = tmp_path_factory.mktemp("gpt2")
    save_file(stored, folder / FILE_NAME)
    return {"gpt2": str(folder), "width": GPT2_WIDTH, "heads": 2}
