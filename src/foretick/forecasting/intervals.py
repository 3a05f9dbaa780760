"""Split conformal intervals that widen with the steps ahead and with recent movement."""

import math

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from foretick.models.protocol import Shape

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


def half_widths(
    errors: Float[Tensor, "batch horizon channels"], coverage: float
) -> Float[Tensor, "horizon channels"]:
    """The widths that hold `coverage` of held-out `errors`, which are NaN where not known.

    One step alone has too few independent errors for a quantile. So the steps share one, taken
    after dividing each by a rising curve through their mean sizes.
    """
    sizes = errors.abs().cpu().numpy()
    widths = [_widths(sizes[:, :, channel], coverage) for channel in range(sizes.shape[2])]
    return torch.from_numpy(np.column_stack(widths)).float()


def _widths(sizes: np.ndarray, coverage: float) -> np.ndarray:
    from scipy.optimize import isotonic_regression

    is_known = ~np.isnan(sizes)
    steps, counts = np.arange(1, sizes.shape[1] + 1), np.asarray(is_known.sum(0))
    seen = counts > 0
    means = np.nansum(sizes[:, seen], axis=0, dtype=np.float64) / counts[seen]
    curve = np.interp(steps, steps[seen], isotonic_regression(means, weights=counts[seen]).x)
    # Beyond the steps that were held out, errors are taken to grow as a random walk's.
    curve = curve * np.sqrt(np.maximum(steps / steps[seen][-1], 1)) + 1e-12
    windows = int(is_known.any(1).sum())
    level = min(math.ceil((windows + 1) * coverage) / windows, 1)
    return curve * np.quantile((sizes / curve)[is_known], level)
