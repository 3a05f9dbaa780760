"""Piecewise-linear representation of many windows at once, with fixed shapes."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F

Lines = Float[Tensor, "lines steps"]
# The largest value and the negated smallest, so that one maximum updates both.
Extremes = Float[Tensor, "2 lines steps"]

# Stands beyond a window's ends: no corridor can take it in.
WALL = 1e30


class Segments(NamedTuple):
    fitted: Lines
    # Slope, intercept and share of the window; zeros in an unused slot.
    slots: Float[Tensor, "lines slots 3"]


class PiecewiseLinear(nn.Module):
    """Cut lines at their turning points, and fit each piece by least squares.

    The last slot takes whatever is left, so a line should start at the end that matters most.
    """

    places: Tensor
    slot_numbers: Tensor

    def __init__(self, steps: int, slots: int) -> None:
        super().__init__()
        self.steps, self.slots = steps, slots
        self.register_buffer("places", torch.arange(steps), persistent=False)
        self.register_buffer("slot_numbers", torch.arange(slots)[:, None], persistent=False)

    def forward(self, x: Lines, threshold: Float[Tensor, "lines 1"]) -> Segments:
        # The last point ends a segment but starts none.
        starts = self.turning_points(x.detach(), threshold) & (self.places < self.steps - 1)
        slot = (starts.long().cumsum(1) - 1).clamp(max=self.slots - 1)
        member = (slot.unsqueeze(1) == self.slot_numbers).float()
        count = member.sum(2)
        half = (count - 1) / 2
        from_middle = self.places - (count.cumsum(1) - 1 - half).gather(1, slot)
        total, moment = (member @ torch.stack([x, from_middle * x], dim=2)).unbind(2)
        mean = total / count.clamp(min=1)
        slope = 12 * moment / (count * (count.square() - 1)).clamp(min=1)
        fitted = mean.gather(1, slot) + slope.gather(1, slot) * from_middle
        slots = torch.stack([slope, mean - slope * half, count / self.steps], dim=2)
        return Segments(fitted, slots)

    def turning_points(
        self, x: Lines, threshold: Float[Tensor, "lines 1"]
    ) -> Bool[Tensor, "lines steps"]:
        """The points that are the extreme of a corridor whose two exits lie on one side."""
        own = torch.stack([x, -x])
        # runs[p][..., j] holds the extremes of the 2**p points from j on, counting the wall as 0.
        runs = [F.pad(own, (1, 1), value=WALL)]
        for power in range(self.steps.bit_length() - 1):
            later = F.pad(runs[-1][:, :, 2**power :], (0, 2**power), value=WALL)
            runs.append(torch.maximum(runs[-1], later))

        low, before = self._grow(runs, own, threshold, downward=True)
        high, after = self._grow(runs, torch.maximum(own, before), threshold, downward=False)
        is_highest, is_lowest = ((own > before) & (own >= after)).unbind()
        rise_in = x - x.gather(1, (low - 1).clamp(min=0))
        rise_out = x - x.gather(1, (high + 1).clamp(max=self.steps - 1))
        one_side = (rise_in.sign() + rise_out.sign()) != 0
        at_end = (self.places == 0) | (self.places == self.steps - 1)
        return ((is_highest | is_lowest) & one_side) | at_end

    def _grow(
        self, runs: list[Tensor], held: Extremes, threshold: Tensor, *, downward: bool
    ) -> tuple[Tensor, Extremes]:
        """Each corridor's end on one side, and the extremes of the points that it took there.

        A corridor's range only grows with its length, so its end is found by halving.
        """
        end = self.places.expand_as(held[0])
        taken = torch.full_like(held, -WALL)
        for power in reversed(range(len(runs))):
            further = end - 2**power if downward else end + 2**power
            first = (further + 1).clamp(min=0) if downward else end + 2
            grown = torch.maximum(taken, runs[power].gather(2, first.expand_as(held)))
            fits = torch.maximum(grown, held).sum(0) < threshold
            end, taken = torch.where(fits, further, end), torch.where(fits, grown, taken)
        return end, taken
