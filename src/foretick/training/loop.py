"""The one training loop, for every network in foretick."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from foretick import progress
from foretick.errors import TrainingError
from foretick.settings import to_dict
from foretick.training.checkpoint import Checkpoint, History
from foretick.training.device import seeded
from foretick.training.recipe import Recipe, Schedule
from foretick.training.step import GraphedStep, Loss, Step

__all__ = ["History", "Recipe", "fit"]

PROGRESS_SECONDS = 0.1


def fit(
    module: nn.Module,
    loss: Loss,
    *,
    samples: int,
    recipe: Recipe,
    device: torch.device | str,
    seed: int,
    validate: Callable[[], float] | None = None,
    after_step: Callable[[], object] | None = None,
    weights: ArrayLike | Tensor | None = None,
    checkpoint: Path | None = None,
    label: str = "",
    members: int = 1,
) -> History:
    """Train `module` on `device` and leave it in eval mode, with its best weights.

    `loss(indices)` gathers a batch from tensors already on the device. The indices lie in
    [0, samples): shuffled, or drawn with replacement by `weights`. `after_step()` follows each
    step, without gradients. On a GPU both are recorded once, so they must keep to fixed shapes,
    read no value back and leave all that changes in tensors.

    `validate()` is called in eval mode and float32, before the first step too; lower is better.

    With several `members`, every weight has a row for each. A member gets batches of its own, laid
    end to end in the indices, and its own gradient norm. The loss must be the sum of theirs.

    With `checkpoint`, the same call goes on from that file, on a CPU bit for bit, provided that
    all that changes is in the module's state_dict. The file stays, so a finished call returns at
    once; delete it when the result is stored, or when the data change.
    """
    if samples < 1:
        raise TrainingError(f"There are no samples to train {label or 'the network'} on.")
    device = torch.device(device)
    on_gpu = device.type == "cuda"
    module.to(device)
    schedule = Schedule(recipe, samples, seed, _chances(weights), members)
    with torch.cuda.device(device) if on_gpu else nullcontext(), seeded(seed):
        step = (GraphedStep if on_gpu else Step)(module, loss, schedule, device, after_step)
        training = _Training(module, step, schedule, validate, label)
        try:
            return training.run(device, checkpoint)
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"The GPU ran out of memory at a batch of {schedule.batch}. "
                "Lower the setting `batch`, or use --device cpu."
            ) from error
        finally:
            step.clear_gradients()
            module.eval()


def _chances(weights: ArrayLike | Tensor | None) -> NDArray[np.float64] | None:
    if isinstance(weights, Tensor):
        weights = weights.detach().cpu().numpy()
    return None if weights is None else np.asarray(weights, dtype=np.float64)


class _Training:
    def __init__(
        self,
        module: nn.Module,
        step: Step,
        schedule: Schedule,
        validate: Callable[[], float] | None,
        label: str,
    ) -> None:
        self.module, self.step, self.schedule = module, step, schedule
        self.validate, self.label = validate, label or "Training"
        self.total = schedule.steps if step.weights else 0
        self.history = History()
        self.live = module.state_dict()
        self.best = {name: tensor.clone() for name, tensor in self.live.items() if validate}

    def run(self, device: torch.device, path: Path | None) -> History:
        checkpoint = self._resume(path) if path and self.total else None
        if not self.history.steps:
            self._check(0, None)
        batches = self._batches(device)
        interval = self.schedule.recipe.check_every or self.schedule.epoch_steps
        with progress.task(self.label, self.total) as advance:
            advance(self.history.done)
            while not self._finished():
                start = self.history.done
                stop = min(start + interval, self.total)
                self._check(stop, self._learn(batches, start, stop, advance))
                if checkpoint:
                    checkpoint.save(self.history, last=self._finished())
        for name, tensor in self.best.items():
            self.live[name].copy_(tensor)
        return self.history

    def _resume(self, path: Path) -> Checkpoint:
        schedule = self.schedule
        job = {
            "recipe": to_dict(schedule.recipe),
            "samples": schedule.samples,
            "seed": schedule.seed,
        }
        groups = {"live": self.live, "best": self.best, "adam": self.step.state()}
        checkpoint = Checkpoint(path, groups, job)
        self.history = checkpoint.restore() or self.history
        return checkpoint

    def _batches(self, device: torch.device) -> Iterator[Tensor]:
        for epoch in self.schedule.epochs_from(self.history.done):
            yield from torch.from_numpy(epoch).to(device)

    def _finished(self) -> bool:
        patience = self.schedule.recipe.patience or math.inf
        return self.history.done >= self.total or self.history.checks_since_best >= patience

    def _learn(
        self, batches: Iterator[Tensor], start: int, stop: int, advance: progress.Advance
    ) -> float:
        """Take the steps up to the next check; the mean of their losses."""
        self.module.train()
        self.step.loss_sum.zero_()
        shown, shown_at = start, time.monotonic()
        for done, rate in enumerate(self.schedule.rates(start, stop), start + 1):
            self.step(next(batches), rate)
            if done == stop or time.monotonic() > shown_at + PROGRESS_SECONDS:
                advance(done - shown)
                shown, shown_at = done, time.monotonic()
        self.history.graphed = self.step.graphed
        return self.step.loss_sum.item() / (stop - start) / self.schedule.members

    def _check(self, done: int, train_loss: float | None) -> None:
        history = self.history
        history.steps.append(done)
        history.train.append(None if train_loss is None else self._finite(train_loss, "training"))
        if self.validate:
            self.module.eval()
            with torch.no_grad():
                error = self._finite(float(self.validate()), "validation")
            improved = error < min(history.validation, default=math.inf)
            history.validation.append(error)
            if not improved:
                return
            for name, tensor in self.best.items():
                tensor.copy_(self.live[name])
        history.best_step = done

    def _finite(self, loss: float, kind: str) -> float:
        if math.isfinite(loss):
            return loss
        done = self.history.done
        advice = "Look for extreme values in the data"
        if done:
            advice += f", or lower the setting `rate` from {self.schedule.recipe.rate:g}"
        raise TrainingError(f"{self.label}: the {kind} loss is {loss} by step {done:,}. {advice}.")
