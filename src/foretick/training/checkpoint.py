"""What a training has done so far, and the file that lets it go on after a kill."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from foretick.storage import Format

FORMAT = Format("training checkpoint", 1)

# Saves are at least this far apart, and take at most a twentieth of the time.
SAVE_EVERY_SECONDS = 2.0
WORK_PER_SAVE = 20


@dataclass
class History:
    """A training's checks. `steps[i]` steps were done when the losses at `i` were taken."""

    steps: list[int] = field(default_factory=list)
    # The mean since the check before; None before the first step.
    train: list[float | None] = field(default_factory=list)
    # Empty without validation.
    validation: list[float] = field(default_factory=list)
    # The step whose weights were kept.
    best_step: int = 0
    graphed: bool = False

    @property
    def done(self) -> int:
        return self.steps[-1] if self.steps else 0

    @property
    def checks_since_best(self) -> int:
        return sum(step > self.best_step for step in self.steps)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Checkpoint:
    """Saves and restores named groups of live tensors, in place."""

    def __init__(
        self, path: Path, groups: Mapping[str, Mapping[str, Tensor]], job: dict[str, Any]
    ) -> None:
        self.path = path
        self.tensors = {
            f"{group}.{name}": tensor
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        sizes = {name: list(tensor.shape) for name, tensor in self.tensors.items()}
        self.job = repr({**job, "sizes": sizes})
        self.due = time.monotonic() + SAVE_EVERY_SECONDS

    def restore(self) -> History | None:
        """Where the training stood; None without a file, or with the file of another job."""
        if not self.path.exists():
            return None
        saved, content = FORMAT.read_tensors(self.path)
        if content.get("job") != self.job:
            return None
        for name, tensor in self.tensors.items():
            tensor.copy_(saved[name])
        torch.set_rng_state(saved["random"])
        return History(**content["history"])

    def save(self, history: History, *, last: bool) -> None:
        start = time.monotonic()
        if start < self.due and not last:
            return
        tensors = {**self.tensors, "random": torch.get_rng_state()}
        FORMAT.write_tensors(self.path, tensors, {"job": self.job, "history": history.to_dict()})
        now = time.monotonic()
        self.due = now + max(SAVE_EVERY_SECONDS, WORK_PER_SAVE * (now - start))
