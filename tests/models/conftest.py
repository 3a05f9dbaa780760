import pytest
import torch
from safetensors.torch import save_file

from foretick.models.tempo.checkpoint import FILE_NAME, PROMPTS

WIDTH = 16


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    """The settings of a tempo that reads a narrow, random, trimmed checkpoint of two blocks."""
    generator = torch.Generator().manual_seed(0)
    sizes = {"wpe.weight": (160, WIDTH), PROMPTS: (3, 9, WIDTH)}
    norms = ["ln_f", *(f"h.{block}.ln_{place}" for block in (0, 1) for place in (1, 2))]
    layers = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    for block in (0, 1):
        for layer, (inputs, outputs) in layers.items():
            sizes[f"h.{block}.{layer}.weight"] = (inputs * WIDTH, outputs * WIDTH)
            sizes[f"h.{block}.{layer}.bias"] = (outputs * WIDTH,)
    stored = {name: 0.1 * torch.randn(size, generator=generator) for name, size in sizes.items()}
    for norm in norms:
        stored |= {f"{norm}.weight": torch.ones(WIDTH), f"{norm}.bias": torch.zeros(WIDTH)}
    folder = tmp_path_factory.mktemp("gpt2")
    save_file(stored, folder / FILE_NAME)
    return {"gpt2": str(folder), "width": WIDTH, "heads": 2}
