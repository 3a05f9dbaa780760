"""The store of experience: single steps of the tester, pass after pass. It holds no windows."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from foretick.storage import Format, PathLike

FORMAT = Format("trajectory store", 1)


class Source(IntEnum):
    OWN = 0
    DEALS = 1
    EXPLORED = 2


class Trajectories(NamedTuple):
    """A row for each step. A pass's steps stand together, in order of time."""

    bar: Int[Tensor, " steps"]
    is_first: Bool[Tensor, " steps"]
    source: Int[Tensor, " steps"]
    # The tester's ACCOUNT_FIELDS at this open and at the next.
    before: Float[Tensor, "steps 9"]
    after: Float[Tensor, "steps 9"]
    action: Float[Tensor, "steps action"]
    lots: Float[Tensor, " steps"]
    change: Float[Tensor, " steps"]

    def at(self, rows: Tensor) -> Self:
        return type(self)(*(field[rows] for field in self))

    def of(self, source: Source) -> Self:
        return self.at(self.source == source)

    @property
    def passes(self) -> Int[Tensor, " steps"]:
        return self.is_first.cumsum(0) - 1

    def profits(self) -> Float[Tensor, " passes"]:
        return self.passes.bincount(self.change)

    def profit_weights(self) -> Float[Tensor, " steps"]:
        """The articles' chance of drawing each step: high in the most profitable passes."""
        profits = self.profits()
        best = profits.max()
        worst = profits.min() - 0.1 * best.abs()
        if best == worst:
            return torch.ones_like(self.change)
        place = (profits - worst) / (best - worst)
        spread = float(best - profits.quantile(0.8)) or 1.0
        weights = place / (place + 0.9) * ((profits - best) / spread).exp()
        return (weights / self.passes.bincount())[self.passes]

    def save(self, path: PathLike) -> None:
        FORMAT.write_tensors(path, self._asdict(), {})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(**FORMAT.read_tensors(path)[0])


def joined(parts: Sequence[Trajectories]) -> Trajectories:
    return Trajectories(*map(torch.cat, zip(*parts, strict=True)))
