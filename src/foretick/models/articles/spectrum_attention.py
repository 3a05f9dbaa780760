"""Complex self-attention between the spectra of a window's channels."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.articles.blocks import Rows
from foretick.models.layers import full_precision, uniform_weights
from foretick.models.spectra import complex_matmul, dft_matrix, parts

Spectra = Float[Tensor, "batch 2 channels bins"]


def standardise(z: Spectra) -> tuple[Spectra, Tensor, Tensor]:
    """Each row at mean 0 and mean square modulus 1, with the mean and scale that it had."""
    mean = z.mean(3, keepdim=True)
    centred = z - mean
    power = centred.square().mean(3, keepdim=True).sum(1, keepdim=True)
    scale = torch.where(power > 1e-10, power, torch.ones_like(power)).sqrt()
    return centred / scale, mean, scale


def complex_softmax(scores: Float[Tensor, "... 2 rows columns"]) -> Tensor:
    """exp(score) over its row's sum. Phases can cancel in that sum, so its modulus has a floor."""
    real, phase = parts(scores.float())
    real = real.clamp(-20, 20)
    size = (real - real.amax(-1, keepdim=True)).exp()
    cosine, sine = size * phase.cos(), size * phase.sin()
    across, up = cosine.sum(-1, keepdim=True), sine.sum(-1, keepdim=True)
    power = (across.square() + up.square()).clamp(min=0.01)
    across, up = across / power, up / power
    return torch.stack([cosine * across + sine * up, sine * across - cosine * up], dim=-3)


class ComplexLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(2 * inputs)
        self.weight = uniform_weights(bound, 2, inputs, outputs)
        self.bias = uniform_weights(bound, 2, 1, outputs)

    def forward(self, z: Spectra) -> Spectra:
        return complex_matmul(z, self.weight) + self.bias


class ComplexLayer(nn.Module):
    def __init__(self, bins: int, heads: int, size: int, hidden: int) -> None:
        super().__init__()
        self.heads, self.size = heads, size
        self.qkv = ComplexLinear(bins, 3 * heads * size)
        self.leave = ComplexLinear(heads * size, bins)
        self.widen = ComplexLinear(bins, hidden)
        self.narrow = ComplexLinear(hidden, bins)

    def forward(self, z: Spectra) -> Spectra:
        by_head = self.qkv(z).reshape(-1, 2, z.shape[2], 3, self.heads, self.size)
        query, key, value = by_head.permute(3, 0, 4, 1, 2, 5).unbind()
        scores = complex_matmul(query, key.transpose(3, 4)) / math.sqrt(self.size)
        mixed = complex_matmul(complex_softmax(scores), value).permute(0, 2, 3, 1, 4).flatten(3)
        z, _, _ = standardise(z + self.leave(mixed))
        z, _, _ = standardise(z + self.narrow(F.leaky_relu(self.widen(z))))
        return z


class SpectralSeason(nn.Module):
    """The season of detrended rows: their spectra after attention, transformed back."""

    transform: Tensor

    def __init__(self, steps: int, layers: int, heads: int, size: int, widening: int) -> None:
        super().__init__()
        self.bins = 1 << (steps - 1).bit_length()
        # Padding the rows with zeros is the same as leaving out the matrix's last columns.
        transform = dft_matrix(torch.arange(self.bins), self.bins)[:, :, :steps]
        self.register_buffer("transform", transform.contiguous(), persistent=False)
        self.layers = nn.Sequential(
            *(ComplexLayer(self.bins, heads, size, widening * self.bins) for _ in range(layers))
        )

    def forward(self, x: Rows) -> tuple[Rows, Rows]:
        """The season, and the imaginary part that the inverse transform leaves over."""
        with full_precision(x):
            spectra = (x @ self.transform.flatten(0, 1).T).reshape(-1, x.shape[1], 2, self.bins)
        normal, mean, scale = standardise(spectra.transpose(1, 2))
        attended = self.layers(normal) * scale + mean
        with full_precision(x):
            cosines, sines = parts(self.transform / self.bins)
            return parts(complex_matmul(attended, torch.stack([cosines, -sines])))
