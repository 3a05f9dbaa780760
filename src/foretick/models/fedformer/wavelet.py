"""The frequency-enhanced block and attention on a Legendre multiwavelet transform.

A sequence's channels are read as `order` groups of signals, a group per polynomial.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from numpy.polynomial import legendre
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.fedformer.config import WaveletConfig
from foretick.models.fedformer.decomposition import Series
from foretick.models.fedformer.fourier import ModeMixer, Modes, attend_modes
from foretick.models.quick import Linear

# The smooth coefficients of each step, then its details.
Level = Float[Tensor, "steps 2_x_order batch_x_signals"]

# The block leaves this many of the coarsest levels unsplit.
SKIPPED_LEVELS = 3


def wavelet_filters(order: int) -> np.ndarray:
    """The orthogonal matrix [[H0, H1], [G0, G1]]."""
    nodes, weights = legendre.leggauss(order)
    points, weights = (nodes + 1) / 2, weights / 2

    def basis(x: np.ndarray) -> np.ndarray:
        return legendre.legvander(2 * x - 1, order - 1) * np.sqrt(2 * np.arange(order) + 1)

    halves = [basis((points + half) / 2).T @ (weights[:, None] * basis(points)) for half in (0, 1)]
    smooth = np.hstack(halves) / np.sqrt(2)
    # QR is Gram-Schmidt without its rounding failure, which is severe from order 8 on.
    q, r = np.linalg.qr(np.vstack([smooth, np.eye(order, 2 * order)]).T)
    return (q * np.where(np.diag(r) < 0, -1, 1)).T


class Multiwavelet(nn.Module):
    filters: Tensor

    def __init__(self, steps: int, order: int, signals: int, skipped: int) -> None:
        super().__init__()
        self.steps, self.order, self.signals = steps, order, signals
        self.padded = 1 << (steps - 1).bit_length()
        levels = max(steps.bit_length() - 1 - skipped, 1)
        self.lengths = [self.padded >> level for level in range(1, levels + 1)]
        filters = torch.from_numpy(wavelet_filters(order)).float()
        self.register_buffer("filters", filters, persistent=False)

    def analyse(self, x: Series) -> list[Level]:
        """The levels, finest first."""
        x = torch.cat([x, x[: self.padded - self.steps]])
        smooth = x.reshape(self.padded, -1, self.order, self.signals).transpose(1, 2)
        levels = []
        for length in self.lengths:
            levels.append(self.filters @ smooth.reshape(length, 2 * self.order, -1))
            smooth = levels[-1][:, : self.order]
        return levels

    def synthesise(self, smooth: Tensor, updates: list[Level]) -> Series:
        """Rebuild from the coarsest smooth part, adding each level's update on the way."""
        for length, update in zip(self.lengths[::-1], updates[::-1], strict=True):
            level = update + F.pad(smooth, (0, 0, 0, self.order))
            smooth = (self.filters.T @ level).reshape(2 * length, self.order, -1)
        x = smooth[: self.steps].reshape(self.steps, self.order, -1, self.signals)
        return x.transpose(1, 2).reshape(self.steps, -1, self.order * self.signals)


def _two_projections(first: int, second: int, third: int) -> nn.Sequential:
    """The paper's layer projects once, and its wavelet core once more."""
    return nn.Sequential(Linear(first, second), Linear(second, third))


class WaveletBlock(nn.Module):
    def __init__(self, steps: int, config: WaveletConfig) -> None:
        super().__init__()
        self.order, self.signals = config.order, config.block_signals
        inner = self.order * self.signals
        self.wavelet = Multiwavelet(steps, self.order, self.signals, SKIPPED_LEVELS)
        self.count = min(config.block_modes, self.wavelet.lengths[0] // 2 + 1)
        self.modes: Iterable[Any] = nn.ModuleList(
            Modes(length, torch.arange(min(self.count, length // 2 + 1)))
            for length in self.wavelet.lengths
        )
        self.enter = _two_projections(config.width, config.width, inner)
        self.detail_to_detail = ModeMixer(self.count, 1, inner)
        self.smooth_to_detail = ModeMixer(self.count, 1, inner)
        self.detail_to_smooth = ModeMixer(self.count, 1, inner)
        self.coarsest = Linear(self.order, self.order)
        self.leave = _two_projections(inner, config.width, config.width)

    def forward(self, x: Series) -> Series:
        levels = self.wavelet.analyse(self.enter(x))
        rows, order, signals = 2 * self.count, self.order, self.signals
        # All levels go through the mixers together, so that their large weights are read once.
        spectra = [
            F.pad(modes.analyse(level), (0, 0, 0, 0, 0, rows - 2 * modes.count))
            for modes, level in zip(self.modes, levels, strict=True)
        ]
        joined = torch.cat(spectra, dim=2).reshape(rows, 2, order, -1, signals)
        smooth, detail = (
            joined.permute(1, 0, 3, 2, 4).reshape(2, rows, -1, order * signals).unbind()
        )
        new_detail = self.detail_to_detail(detail) + self.smooth_to_detail(smooth)
        mixed = torch.stack([self.detail_to_smooth(detail), new_detail], dim=1)
        mixed = mixed.reshape(rows, 2, len(levels), -1, order, signals).permute(2, 0, 1, 4, 3, 5)
        by_level = mixed.reshape(len(levels), rows, 2 * order, -1).unbind()
        updates = [
            modes.synthesise(spectrum[: 2 * modes.count])
            for modes, spectrum in zip(self.modes, by_level, strict=True)
        ]
        coarsest = self.coarsest(levels[-1][:, :order].transpose(1, 2)).transpose(1, 2)
        return self.leave(self.wavelet.synthesise(coarsest, updates))


class WaveletAttention(nn.Module):
    def __init__(self, steps: int, memory_steps: int, config: WaveletConfig) -> None:
        super().__init__()
        self.order, self.signals = config.order, config.attention_signals
        self.activation = config.activation
        self.surplus = memory_steps - steps
        inner = self.order * self.signals
        self.wavelet = Multiwavelet(steps, self.order, self.signals, skipped=0)
        self.modes: Iterable[Any] = nn.ModuleList(
            Modes(length, torch.arange(min(config.modes, max(length // 2, 1))))
            for length in self.wavelet.lengths
        )
        self.query = _two_projections(config.width, config.width, inner)
        self.key = _two_projections(config.width, config.width, inner)
        self.value = _two_projections(config.width, config.width, inner)
        self.leave = _two_projections(inner, config.width, config.width)

    def forward(self, x: Series, memory: Series) -> Series:
        inputs = (self.query(x), self._fitted(self.key(memory)), self._fitted(self.value(memory)))
        updates = []
        for modes, *levels in zip(self.modes, *map(self.wavelet.analyse, inputs), strict=True):
            query, key, value = map(modes.analyse, levels)
            attended = attend_modes(query, key, value, self.signals, self.activation)
            smooth, detail = modes.synthesise(attended).chunk(2, dim=1)
            updates.append(torch.cat([detail, detail + smooth], dim=1))
        return self.leave(self.wavelet.synthesise(smooth, updates))

    def _fitted(self, memory: Series) -> Series:
        """The memory at the decoder's length. A longer one loses its oldest steps."""
        if self.surplus >= 0:
            return memory[self.surplus :]
        return F.pad(memory, (0, 0, 0, 0, 0, -self.surplus))
