"""Finite filters over a series. A row of the result belongs to the newest value under it."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F


def windows(series: Tensor, length: int) -> Tensor:
    """Every run of `length` rows, oldest first: [rows - length + 1, length, ...]."""
    if torch.jit.is_tracing():
        # ONNX has no strided views, and would get a node for each window.
        starts = torch.arange(int(series.shape[0]) - length + 1)
        return series[starts[:, None] + torch.arange(length)]
    return series.unfold(0, length, 1).movedim(-1, 1)


def filtered(series: Float[Tensor, " rows"], kernels: Float[Tensor, "length ..."]) -> Tensor:
    """Each window's sum, weighted by each kernel."""
    length, *kinds = kernels.shape
    if torch.jit.is_tracing():
        # ONNX Runtime would spend most of a decision on gathering the windows.
        sums = F.conv1d(series[None, None], kernels.reshape(length, -1).T[:, None])
        return sums[0].T.reshape(-1, *kinds)
    return windows(series, length) @ kernels


def moving_mean(series: Float[Tensor, " rows"], length: int) -> Float[Tensor, " means"]:
    """Use on float64 only: a running total in float32 loses the small values."""
    totals = torch.cat([series[:1] * 0, series.cumsum(0)])
    return (totals[length:] - totals[:-length]) / length


def ages(length: int) -> Float[Tensor, " length"]:
    """How many bars ago each place of a window lies."""
    return torch.arange(length - 1, -1, -1, dtype=torch.float64)
