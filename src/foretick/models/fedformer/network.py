"""FEDformer's encoder and decoder, around frequency blocks of either kind."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.calendar import KnownInputs
from foretick.models.fedformer.config import PAPER, FEDformerConfig, FourierConfig, WaveletConfig
from foretick.models.fedformer.decomposition import Decomposition, MovingMeans, Series
from foretick.models.fedformer.fourier import FourierAttention, FourierBlock
from foretick.models.fedformer.wavelet import WaveletAttention, WaveletBlock
from foretick.models.layers import Centred, LayerNorm, RecentPool, RevIN, full_precision
from foretick.models.protocol import QUICK_RECIPE, Model, Output, Preset, Shape
from foretick.models.quick import Dropout, Linear

PAPER_RECIPE = {"batch": 32, "rate": 1e-4, "schedule": "halving", "epochs": 10, "patience": 3}


class Embedding(nn.Module):
    """A circular convolution of width 3 plus a map of the known inputs, as one product."""

    def __init__(self, channels: int, known: int, config: FEDformerConfig) -> None:
        super().__init__()
        self.project = Linear(3 * channels + known, config.width, bias=False)
        self.drop = Dropout(config.dropout)
        nn.init.uniform_(self.project.weight, -0.5, 0.5)
        nn.init.normal_(self.project.weight[:, : 3 * channels], std=math.sqrt(2 / (3 * channels)))

    def forward(self, x: Series, known: Series) -> Series:
        return self.drop(self.project(torch.cat([x.roll(1, 0), x, x.roll(-1, 0), known], dim=2)))


class SeasonalNorm(LayerNorm):
    """A layer norm less its mean over time, in which a learned shift would cancel."""

    def __init__(self, width: int) -> None:
        super().__init__(width, bias=False)

    def forward(self, x: Series) -> Series:
        normal = super().forward(x)
        return normal - normal.mean(0)


class Stage(nn.Module):
    """Add a branch to the sequence, then take the trend out of the sum."""

    def __init__(self, branch: nn.Module, means: MovingMeans, config: FEDformerConfig) -> None:
        super().__init__()
        self.branch = branch
        self.drop = Dropout(config.dropout)
        self.split = Decomposition(means)

    def forward(self, x: Series, *memory: Series) -> tuple[Series, Series]:
        return self.split(x + self.drop(self.branch(x, *memory)))


def feed_forward(config: FEDformerConfig) -> nn.Sequential:
    return nn.Sequential(
        Linear(config.width, config.hidden, bias=False),
        nn.GELU(),
        Dropout(config.dropout),
        Linear(config.hidden, config.width, bias=False),
    )


class DecoderLayer(nn.Module):
    def __init__(
        self,
        block: nn.Module,
        attention: nn.Module,
        means: MovingMeans,
        channels: int,
        config: FEDformerConfig,
    ) -> None:
        super().__init__()
        self.block = Stage(block, means, config)
        self.attention = Stage(attention, means, config)
        self.feed_forward = Stage(feed_forward(config), means, config)
        # The three taps of a circular convolution, applied before the narrow result is shifted.
        self.taps = Linear(config.width, 3 * channels, bias=False)
        bound = 1 / math.sqrt(3 * config.width)
        nn.init.uniform_(self.taps.weight, -bound, bound)

    def forward(self, x: Series, memory: Series) -> tuple[Series, Series]:
        x, first = self.block(x)
        x, second = self.attention(x, memory)
        x, third = self.feed_forward(x)
        before, here, after = self.taps(first + second + third).float().chunk(3, dim=2)
        return x, before.roll(1, 0) + here + after.roll(-1, 0)


class FEDformer(Model):
    block: ClassVar[Callable[..., nn.Module]]
    attention: ClassVar[Callable[..., nn.Module]]

    def __init__(self, shape: Shape, config: FEDformerConfig) -> None:
        super().__init__(shape)
        block, attention = type(self).block, type(self).attention
        self.start = shape.lookback - shape.lookback // 2
        past, steps = shape.lookback, shape.lookback // 2 + shape.horizon
        past_means, means = MovingMeans(past, config.kernels), MovingMeans(steps, config.kernels)

        # An encoder that sees the level learns to pull every forecast to the training mean.
        self.revin = RevIN() if config.revin else Centred()
        self.known = KnownInputs(config.calendar, shape.covariates)
        self.encoder_embedding = Embedding(shape.channels, self.known.width, config)
        self.encoder = nn.ModuleList(
            Stage(branch, past_means, config)
            for _ in range(config.encoder_layers)
            for branch in (block(past, config), feed_forward(config))
        )
        self.encoder_norm = SeasonalNorm(config.width)
        self.split = Decomposition(past_means)
        self.decoder_embedding = Embedding(shape.channels, self.known.width, config)
        self.decoder = nn.ModuleList(
            DecoderLayer(
                block(steps, config), attention(steps, past, config), means, shape.channels, config
            )
            for _ in range(config.decoder_layers)
        )
        self.decoder_norm = SeasonalNorm(config.width)
        self.head = Linear(config.width, shape.channels)
        self.pool = RecentPool(past)
        self.latent_shape = (self.pool.runs, config.width)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        lookback, horizon = self.shape.lookback, self.shape.horizon
        normal, seen = self.revin(window)
        past = normal.transpose(0, 1)
        known = self.known(times, covariates).transpose(0, 1)

        memory = self.encoder_embedding(past, known[:lookback])
        for stage in self.encoder:
            memory, _ = stage(memory)
        memory = self.encoder_norm(memory)

        with full_precision(window):
            past_season, _ = self.split(past)
        x = F.pad(past_season[self.start :], (0, 0, 0, 0, 0, horizon))
        x = self.decoder_embedding(x, known[self.start :])
        # The trend starts from the window's mean, which `restore_parts` adds.
        trend = torch.zeros_like(past[:1])
        for layer in self.decoder:
            x, more_trend = layer(x, memory)
            trend = trend + more_trend[-horizon:]
        season = self.head(self.decoder_norm(x)[-horizon:]).float().transpose(0, 1)

        residual = torch.zeros_like(season)
        components = self.revin.restore_parts(trend.transpose(0, 1), season, residual, seen)
        return Output(components.sum(1), self.pool(memory.transpose(0, 1)), components)


class FourierFEDformer(FEDformer):
    Config = FourierConfig
    block = FourierBlock
    attention = FourierAttention
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(96, recipe=QUICK_RECIPE),
        "paper": Preset(96, {**PAPER, "heads": 8, "selection": "random"}, PAPER_RECIPE),
    }


class WaveletFEDformer(FEDformer):
    Config = WaveletConfig
    block = WaveletBlock
    attention = WaveletAttention
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(96, recipe=QUICK_RECIPE),
        "paper": Preset(
            96, {**PAPER, "order": 8, "block_signals": 128, "attention_signals": 64}, PAPER_RECIPE
        ),
    }
