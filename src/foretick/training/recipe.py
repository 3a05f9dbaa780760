"""How a network is trained: for how long, on which batches, at what rate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from foretick.settings import Count, NonNegative, Positive, Settings, Share, Whole

Decay = Annotated[float, msgspec.Meta(ge=0, lt=1)]

DEFAULT_EPOCHS = 10


class Recipe(Settings, frozen=True):
    # Training ends at whichever comes first; with neither, after DEFAULT_EPOCHS.
    steps: Whole | None = None
    epochs: Positive | None = None
    batch: Count = 32
    rate: Positive = 1e-3
    # "halving" keeps the rate for two epochs, then halves it in each (FEDformer's).
    schedule: Literal["constant", "cosine", "halving"] = "cosine"
    # The share of the steps over which the rate climbs from zero.
    warm_up: Share = 0.0
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    # Decoupled, as in AdamW.
    weight_decay: NonNegative = 0.0
    # The largest norm of the whole gradient.
    clip: Positive | None = None
    # The radius of sharpness-aware minimisation; 0 is plain Adam.
    sam_rho: NonNegative = 0.0
    sam_per_neuron: bool = False
    # Steps between validations; by default an epoch.
    check_every: Count | None = None
    # Validations in a row without a new best that end the training.
    patience: Count | None = None
    # On a GPU only.
    bfloat16: bool = True
    # torch.compile takes half a minute and a compiler, so it pays in long runs only.
    compile: bool = False

    def capped(self, steps: int | None) -> "Recipe":
        """This recipe, ending after `steps` steps at the latest."""
        if steps is None:
            return self
        if self.steps is None:
            return msgspec.structs.replace(self, steps=steps, epochs=self.epochs or DEFAULT_EPOCHS)
        return msgspec.structs.replace(self, steps=min(steps, self.steps))


@dataclass(frozen=True)
class Schedule:
    """A recipe laid over its samples. Any step's batch and rate follow from its number."""

    recipe: Recipe
    samples: int
    seed: int
    weights: NDArray[np.float64] | None = None
    members: int = 1

    @property
    def batch(self) -> int:
        return min(self.recipe.batch, self.samples)

    @property
    def epoch_steps(self) -> int:
        # A CUDA graph needs batches of one size; each epoch leaves out another remainder.
        return self.samples // self.batch

    @property
    def steps(self) -> int:
        cap, epochs = self.recipe.steps, self.recipe.epochs
        if cap is not None and epochs is None:
            return cap
        steps = math.ceil((epochs or DEFAULT_EPOCHS) * self.epoch_steps)
        return steps if cap is None else min(cap, steps)

    def rates(self, start: int, stop: int) -> list[float]:
        step = np.arange(start, stop)
        share = np.minimum((step + 1) / max(self.recipe.warm_up * self.steps, 1), 1)
        if self.recipe.schedule == "cosine":
            share *= (1 + np.cos(np.pi * step / self.steps)) / 2
        elif self.recipe.schedule == "halving":
            share *= 0.5 ** np.maximum(step // self.epoch_steps - 1, 0)
        return (self.recipe.rate * share).tolist()

    def epochs_from(self, step: int) -> Iterator[NDArray[np.int64]]:
        """The batches from `step` on, an epoch at a time. A row joins all members'."""
        epoch, done = divmod(step, self.epoch_steps)
        size = (min(self.epoch_steps, self.steps), self.batch)
        chances = None if self.weights is None else self.weights / self.weights.sum()
        while True:
            random = np.random.default_rng([self.seed % 2**63, epoch])
            draws = (
                random.choice(self.samples, size, replace=chances is not None, p=chances)
                for _ in range(self.members)
            )
            yield np.hstack(list(draws))[done:]
            epoch, done = epoch + 1, 0
