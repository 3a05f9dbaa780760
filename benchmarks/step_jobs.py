"""A model on random data, trained through the real loop, which its validations stop to time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from foretick.models.ensemble import Trainee, build_ensemble
from foretick.models.protocol import Model, Shape
from foretick.models.registry import preset_of
from foretick.settings import build
from foretick.training.loop import Recipe, fit

ROWS = 8_640


@dataclass(frozen=True)
class Job:
    """A model's preset, with any changes."""

    model: str
    horizon: int
    channels: int
    config: Mapping[str, Any] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    lookback: int | None = None
    preset: str = "paper"
    members: int = 1


class Exercise:
    def __init__(self, job: Job, device: str) -> None:
        preset = preset_of(job.model, job.preset)
        self.device, self.lookback = device, job.lookback or preset.lookback
        self.recipe = {**preset.recipe, "epochs": None, "patience": None, **job.recipe}
        shape = Shape(self.lookback, job.horizon, job.channels, season=24)
        config = {**preset.config, **job.config}
        model = build_ensemble(job.model, shape, config, job.members)
        # For tempo, this accepts random blocks, which take as long as GPT-2's.
        model.load_state_dict(model.state_dict())
        self.model = Trainee(model).to(device)
        self.series = torch.randn(ROWS, job.channels, device=device)
        self.guide = torch.randn(ROWS, job.channels, 3, device=device)
        self.guided = job.model == "tempo"
        self.offsets = torch.arange(self.lookback + job.horizon, device=device)

    def loss(self, starts: Tensor) -> Tensor:
        rows = starts[:, None] + self.offsets
        return self.model.each(self._error, rows=rows, values=self.series[rows]).sum()

    def _error(self, model: Model, rows: Tensor, values: Tensor) -> Tensor:
        window = values[:, : self.lookback]
        loss = F.mse_loss(model(window, rows * 3600).forecast, values[:, self.lookback :])
        if self.guided:
            loss = loss + model.guide_loss(window, self.guide[rows[:, : self.lookback]])
        return loss

    def train(self, laps: int, steps: int, after_lap: Callable[[int], None]) -> None:
        """Call `after_lap(n)` once the device has finished n laps of `steps` steps."""
        done = count()

        def validate() -> float:
            after_lap(next(done))
            # Never an improvement, so no time goes into copying the best weights.
            return 0.0

        recipe = build(Recipe, self.recipe, {"steps": laps * steps, "check_every": steps})
        samples = ROWS - len(self.offsets)
        where = self.device
        fit(
            self.model,
            self.loss,
            samples=samples,
            recipe=recipe,
            device=where,
            seed=0,
            validate=validate,
            members=self.model.size,
        )
