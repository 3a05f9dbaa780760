"""Fourier transforms and complex products in real arithmetic.

A few chosen bins are quicker as a matrix product than as an FFT, run in bfloat16, and export to
ONNX. A complex matrix holds its real and imaginary parts on the third axis from the end.
"""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor


def dft_matrix(bins: Int[Tensor, " bins"], steps: int) -> Float[Tensor, "2 bins steps"]:
    """The rows `bins` of the unnormalised transform of length `steps`."""
    angles = (bins[:, None] * torch.arange(steps) % steps).double() * (2 * math.pi / steps)
    return torch.stack([angles.cos(), -angles.sin()]).float()


def complex_matmul(
    left: Float[Tensor, "... 2 rows inner"], right: Float[Tensor, "... 2 inner columns"]
) -> Float[Tensor, "... 2 rows columns"]:
    """One real product, which reads `right` once and as it lies: pass weights on that side."""
    real, imaginary = parts(left)
    rows = torch.stack([torch.cat([real, -imaginary], -1), torch.cat([imaginary, real], -1)], -3)
    *batch, _, inner, columns = right.shape
    product = rows.flatten(rows.dim() - 3, -2) @ right.reshape(*batch, 2 * inner, columns)
    return product.reshape(*left.shape[:-1], columns)


def parts(z: Float[Tensor, "... 2 rows columns"]) -> tuple[Tensor, Tensor]:
    real, imaginary = z.unbind(z.dim() - 3)
    return real, imaginary
