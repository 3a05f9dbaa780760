"""Where the arithmetic runs, how exact it is, and its random numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from foretick.errors import SettingsError, unknown_name


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name`; by default a GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    text = str(name).strip().lower()
    if text == "cpu":
        return torch.device(text)
    if not re.fullmatch(r"cuda(:(0|[1-9]\d?))?", text):
        raise unknown_name("device", str(name), ["cpu", "cuda"])
    if not torch.cuda.is_available():
        cause = (
            "torch finds no NVIDIA GPU here. Check the driver"
            if torch.backends.cuda.is_built()
            else "this torch was built without CUDA. Install a CUDA build from pytorch.org"
        )
        raise SettingsError(f"The device {text} was asked for, but {cause}, or use --device cpu.")
    device, count = torch.device(text), torch.cuda.device_count()
    if (device.index or 0) >= count:
        raise SettingsError(f"There is no GPU {text}: the last one here is cuda:{count - 1}.")
    return device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw torch's random numbers from `seed`, then put the caller's generators back."""
    # Reading an unused GPU's generator would cost a second and a context's memory.
    gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed % 2**63)
        if gpus:
            torch.cuda.manual_seed_all(seed % 2**63)
        yield


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep a GPU from rounding float32 products to TF32, so that it agrees with a CPU."""
    products, convolutions = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(products)
        torch.backends.cudnn.allow_tf32 = convolutions
