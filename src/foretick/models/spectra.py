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
    # Each row becomes two: (re, -im) gives the product's real part, (im, re) its imaginary part.
    doubled = torch.cat([real, -imaginary, imaginary, real], dim=-1)
    *batch, rows, inner = real.shape
    *right_batch, _, _, columns = right.shape
    stacked = right.reshape(*right_batch, 2 * inner, columns)
    product = doubled.reshape(*batch, 2 * rows, 2 * inner) @ stacked
    return product.reshape(*batch, rows, 2, columns).transpose(len(batch), len(batch) + 1)


def parts(z: Float[Tensor, "... 2 rows columns"]) -> tuple[Tensor, Tensor]:
    real, imaginary = z.unbind(z.dim() - 3)
    return real, imaginary
