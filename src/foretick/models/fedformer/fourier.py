"""The frequency-enhanced block and attention on a few Fourier modes."""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick.models.fedformer.config import Activation, FourierConfig
from foretick.models.fedformer.decomposition import Series, along_time
from foretick.models.quick import Linear, linear
from foretick.models.spectra import complex_matmul, dft_matrix, parts

# Each mode's real part, then its imaginary part.
Spectrum = Float[Tensor, "modes_x_2 batch width"]


class Modes(nn.Module):
    """The real transform to some bins and back, scaled by the root of the length each way."""

    analysis: Tensor
    synthesis: Tensor

    def __init__(self, steps: int, bins: Int[Tensor, " modes"], *, drawn: bool = False) -> None:
        super().__init__()
        self.count = len(bins)
        rows = dft_matrix(bins, steps).transpose(0, 1) / math.sqrt(steps)
        # Every bin but the constant and the Nyquist one stands for its mirror image too.
        mirrored = torch.where(2 * bins % steps == 0, 1.0, 2.0)[:, None, None]
        # Bins drawn at random are part of the model, and are saved with it.
        self.register_buffer("analysis", rows.flatten(0, 1), persistent=drawn)
        self.register_buffer("synthesis", (rows * mirrored).flatten(0, 1).T, persistent=drawn)

    def analyse(self, x: Series) -> Spectrum:
        return along_time(self.analysis, x)

    def synthesise(self, spectrum: Spectrum) -> Series:
        return along_time(self.synthesis, spectrum)

    # A projection commutes with the transform, and the spectrum is the shorter of the two.
    def analyse_projected(self, x: Series, project: nn.Linear) -> Spectrum:
        spectrum = linear(self.analyse(x), project.weight)
        return spectrum + (self.analysis.sum(1)[:, None, None] * project.bias).to(spectrum.dtype)

    def synthesise_projected(self, spectrum: Spectrum, project: nn.Linear) -> Series:
        x = self.synthesise(linear(spectrum, project.weight))
        return x + project.bias.to(x.dtype)


def choose_modes(steps: int, config: FourierConfig) -> Modes:
    drawn = config.selection == "random"
    bins = torch.randperm(steps // 2) if drawn else torch.arange(steps // 2)
    return Modes(steps, bins[: config.modes].sort().values, drawn=drawn)


class ModeMixer(nn.Module):
    """A learned complex matrix for each mode and head."""

    def __init__(self, modes: int, heads: int, width: int) -> None:
        super().__init__()
        self.modes, self.heads, self.width = modes, heads, width
        size = width // heads
        self.weight = nn.Parameter(torch.empty(modes, heads, 2, size, size).uniform_(0, width**-2))

    def forward(self, spectrum: Spectrum) -> Spectrum:
        by_head = spectrum.reshape(self.modes, 2, -1, self.heads, self.width // self.heads)
        mixed = complex_matmul(by_head.permute(0, 3, 1, 2, 4), self.weight)
        return mixed.permute(0, 2, 3, 1, 4).reshape(2 * self.modes, -1, self.width)


def attend_modes(
    query: Spectrum, key: Spectrum, value: Spectrum, size: int, activation: Activation
) -> Spectrum:
    """Attention between modes, in heads of `size` neighbouring channels."""

    def by_head(spectrum: Spectrum) -> Float[Tensor, "heads 2 modes size"]:
        return spectrum.reshape(spectrum.shape[0] // 2, 2, -1, size).permute(2, 1, 0, 3)

    values = by_head(value)
    scores = complex_matmul(by_head(query), by_head(key).transpose(2, 3))
    real, imaginary = parts(scores.float() / math.sqrt(size))
    if activation == "softmax":
        weights = (real.square() + imaginary.square() + 1e-6).sqrt().softmax(2)
        attended = weights.unsqueeze(1) @ values
    else:
        attended = complex_matmul(_bounded_tanh(real, imaginary), values) / key.shape[0] ** 0.5
    return attended.permute(2, 1, 0, 3).reshape(query.shape[0], -1, query.shape[2])


def _bounded_tanh(real: Tensor, imaginary: Tensor) -> Tensor:
    """The complex tanh, with a floor under its denominator, which has zeros."""
    slope = torch.tanh(real)
    flatness = 1 - slope.square()
    sine, cosine = imaginary.sin(), imaginary.cos()
    denominator = (slope.square() + flatness * cosine.square()).clamp(min=0.05)
    return torch.stack([slope / denominator, flatness * sine * cosine / denominator], dim=1)


class FourierBlock(nn.Module):
    def __init__(self, steps: int, config: FourierConfig) -> None:
        super().__init__()
        self.modes = choose_modes(steps, config)
        self.enter = Linear(config.width, config.width)
        self.mix = ModeMixer(self.modes.count, config.heads, config.width)
        self.leave = Linear(config.width, config.width)

    def forward(self, x: Series) -> Series:
        spectrum = self.modes.analyse_projected(x, self.enter)
        return self.modes.synthesise_projected(self.mix(spectrum), self.leave)


class FourierAttention(nn.Module):
    def __init__(self, steps: int, memory_steps: int, config: FourierConfig) -> None:
        super().__init__()
        self.size = config.width // config.heads
        self.activation = config.activation
        self.modes = choose_modes(steps, config)
        self.memory_modes = choose_modes(memory_steps, config)
        self.query = Linear(config.width, config.width)
        self.key_value = Linear(config.width, 2 * config.width)
        self.mix = ModeMixer(self.modes.count, config.heads, config.width)
        self.leave = Linear(config.width, config.width)

    def forward(self, x: Series, memory: Series) -> Series:
        query = self.modes.analyse_projected(x, self.query)
        key, value = self.memory_modes.analyse_projected(memory, self.key_value).chunk(2, dim=2)
        attended = attend_modes(query, key, value, self.size, self.activation)
        return self.modes.synthesise_projected(self.mix(attended), self.leave)
