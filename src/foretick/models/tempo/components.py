"""TEMPO's learned split of a window, and the STL split that guides it."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from foretick.models.layers import moving_mean_matrix
from foretick.models.quick import Linear

TREND_STEPS = 25
SEASONAL_SPAN = 7


class LearnedSplit(nn.Module):
    smoothing: Tensor

    def __init__(self, steps: int) -> None:
        super().__init__()
        smoothing = moving_mean_matrix(steps, TREND_STEPS).T
        self.register_buffer("smoothing", smoothing, persistent=False)
        self.trend = Linear(steps, steps)
        self.season = nn.Sequential(Linear(steps, 4 * steps), nn.ReLU(), Linear(4 * steps, steps))

    def forward(
        self, window: Float[Tensor, "batch steps channels"]
    ) -> Float[Tensor, "3 batch channels steps"]:
        x = window.transpose(1, 2)
        trend = self.trend(x @ self.smoothing).float()
        season = self.season(x - trend).float()
        return torch.stack([trend, season, x - trend - season])


def stl_components(
    series: Float[Tensor, "steps channels"], period: int
) -> Float[Tensor, "steps channels 3"]:
    """Each channel's trend, season and residual by non-robust STL."""
    from statsmodels.tsa.seasonal import STL

    # The long smoothers are evaluated at a tenth of their span and interpolated, as in R.
    jump = -(-period // 10)
    fits = [
        STL(column, period, SEASONAL_SPAN, trend_jump=2 * jump, low_pass_jump=jump).fit()
        for column in series.double().cpu().numpy().T
    ]
    components = np.array([[fit.trend, fit.seasonal, fit.resid] for fit in fits])
    return torch.from_numpy(components).permute(2, 0, 1).contiguous().to(series)
