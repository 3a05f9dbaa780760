"""Conformal intervals that widen with the steps ahead and with recent movement."""

import math
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from foretick.models.baselines import NoConfig, SeasonalNaive
from foretick.models.protocol import Shape

Ahead = Float[Tensor, "batch horizon channels"]

# In standard units. It keeps a window that stood still from claiming certainty.
LEAST_MOVEMENT = 1e-3
RECENT_STEPS = 336


def movement(
    window: Float[Tensor, "batch lookback channels"], shape: Shape
) -> Float[Tensor, "batch 1 channels"]:
    """The unit in which errors are measured: recent changes over a step, a season and a horizon."""
    total = torch.full_like(window[:, :1], LEAST_MOVEMENT)
    for lag in (1, shape.season, shape.horizon):
        if lag := min(lag, shape.lookback // 2):
            recent = window[:, -(RECENT_STEPS + lag) :]
            changes = (recent[:, lag:] - recent[:, :-lag]).abs()
            # A spike makes two large changes. Cut to the third, it cannot set the unit alone.
            largest = changes.topk(min(3, shape.lookback - lag), dim=1).values
            total = total + changes.minimum(largest[:, -1:]).mean(1, keepdim=True)
    return total


class Misses(NamedTuple):
    # In units of `movement`; NaN where the value is not known.
    sizes: Ahead
    # Their mean, over that of repeating the last season, which learns nothing.
    relative: Float[Tensor, " channels"]


def misses_of(forecasts: Ahead, targets: Ahead, window: Tensor, shape: Shape) -> Misses:
    unit, repeated = movement(window, shape), window[:, SeasonalNaive(shape, NoConfig()).sources]
    own, plain = ((each - targets).abs() / unit for each in (forecasts, repeated))
    return Misses(own, own.nanmean((0, 1)) / plain.nanmean((0, 1)))


def half_widths(
    held_out: Misses, learned: Misses | None, coverage: float
) -> Float[Tensor, "horizon channels"]:
    """The widths that hold `coverage` of the misses.

    The held-out rows are one stretch of time, calm or wild by chance. So the misses on `learned`
    windows join them, enlarged by as much as having been learned flatters them.
    """
    sizes = held_out.sizes
    if learned is not None:
        flattery = (held_out.relative / learned.relative).log()
        is_usable = flattery.isfinite()
        enlarged = learned.sizes * flattery[is_usable].mean().clamp(min=0).exp()
        sizes = torch.cat([sizes, enlarged.where(is_usable, torch.nan)])
    # The finite-sample correction counts only the windows that were held out.
    counts = (~held_out.sizes.isnan()).any(1).sum(0).tolist()
    widths = [
        _widths(channel.numpy(), min(math.ceil((count + 1) * coverage) / count, 1))
        for channel, count in zip(sizes.cpu().unbind(2), counts, strict=True)
    ]
    return torch.from_numpy(np.column_stack(widths)).float()


def _widths(sizes: np.ndarray, level: float) -> np.ndarray:
    """One step alone has too few independent misses for a quantile.

    So the steps share one, taken after dividing each by a rising curve through their mean sizes.
    """
    from scipy.optimize import isotonic_regression

    is_known = ~np.isnan(sizes)
    steps, counts = np.arange(1, sizes.shape[1] + 1), np.asarray(is_known.sum(0))
    seen = counts > 0
    means = np.nansum(sizes[:, seen], axis=0, dtype=np.float64) / counts[seen]
    curve = np.interp(steps, steps[seen], isotonic_regression(means, weights=counts[seen]).x)
    # Beyond the steps that were held out, errors are taken to grow as a random walk's.
    curve = curve * np.sqrt(np.maximum(steps / steps[seen][-1], 1)) + 1e-12
    return curve * np.quantile((sizes / curve)[is_known], level)
