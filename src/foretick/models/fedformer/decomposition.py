"""Splitting a sequence into season and trend by a mixture of moving means."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from foretick.models.layers import moving_mean_matrix, uniform_weights
from foretick.models.quick import linear

Series = Float[Tensor, "steps batch width"]


def along_time(matrix: Float[Tensor, "rows steps"], x: Series) -> Float[Tensor, "rows batch width"]:
    """With time first, a filter over every sample and channel is a single matrix product."""
    rows, steps = matrix.shape
    return linear(matrix, x.reshape(steps, -1).T).reshape(rows, -1, x.shape[-1])


class MovingMeans(nn.Module):
    """One moving mean per kernel. Layers of equal length share an instance."""

    matrix: Tensor

    def __init__(self, steps: int, kernels: tuple[int, ...]) -> None:
        super().__init__()
        self.count = len(kernels)
        matrix = torch.cat([moving_mean_matrix(steps, width) for width in kernels])
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, x: Series) -> Float[Tensor, "kernels steps batch width"]:
        return along_time(self.matrix, x).reshape(self.count, x.shape[0], -1, x.shape[2])


class Decomposition(nn.Module):
    """Each value picks its own blend of the moving means as its trend."""

    def __init__(self, means: MovingMeans) -> None:
        super().__init__()
        self.means = means
        if means.count > 1:
            self.slope = uniform_weights(1, means.count, 1, 1, 1)
            self.offset = uniform_weights(1, means.count, 1, 1, 1)

    def forward(self, x: Series) -> tuple[Series, Series]:
        means = self.means(x)
        if self.means.count == 1:
            trend = means.squeeze(0)
        else:
            # Autocast would widen the softmax to float32, on the largest tensors of the model.
            with torch.autocast(x.device.type, enabled=False):
                gates = torch.addcmul(self.offset.to(x.dtype), self.slope.to(x.dtype), x)
                trend = (gates.softmax(0) * means).sum(0)
        return x - trend, trend
