"""The articles' TEMPO: no language model, and the trend's straight segments as the prompt."""

import math
from collections.abc import Mapping
from typing import ClassVar

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.articles.blocks import (
    ARTICLE_RECIPE,
    CrossAttention,
    Rows,
    RunningNorm,
    position_table,
)
from foretick.models.articles.plr import PiecewiseLinear, Segments
from foretick.models.articles.spectrum_attention import SpectralSeason
from foretick.models.layers import Patches, RevIN, Unnormalised, full_precision, uniform_weights
from foretick.models.protocol import QUICK_RECIPE, Model, Output, Preset, Shape
from foretick.settings import Count, NonNegative, Positive, Settings


class TempoPlrConfig(Settings, frozen=True):
    # The move that makes a turning point, in deviations of the window unless `absolute`.
    threshold: Positive = 1.0
    absolute: bool = False
    most_segments: Count = 24
    spectrum_layers: Count = 1
    spectrum_size: Count = 8
    spectrum_widening: Count = 1
    imaginary_weight: NonNegative = 0.0
    patch: Count = 8
    stride: Count = 4
    embedding: Count = 4
    cross_layers: Count = 1
    cross_size: Count = 8
    revin: bool = True


class ChannelEmbedding(nn.Module):
    """Embed each channel's pieces by its own map, and join the channels into tokens."""

    positions: Tensor

    def __init__(self, channels: int, pieces: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.pieces, self.width = pieces, channels * outputs
        self.weight = uniform_weights(1 / math.sqrt(inputs), channels, inputs, outputs)
        self.bias = uniform_weights(1 / math.sqrt(inputs), self.width)
        self.register_buffer("positions", position_table(pieces, self.width), persistent=False)

    def forward(self, x: Float[Tensor, "batch channels pieces inputs"]) -> Rows:
        embedded = x.transpose(0, 1).flatten(1, 2) @ self.weight
        tokens = embedded.transpose(0, 1).reshape(-1, self.pieces, self.width)
        return tokens + (self.bias + self.positions)


class TempoPlr(Model):
    Config = TempoPlrConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(96, recipe=QUICK_RECIPE),
        "article": Preset(
            lookback=120,
            config={
                "threshold": 0.2,
                "most_segments": 40,
                "spectrum_layers": 4,
                "spectrum_size": 32,
                "spectrum_widening": 4,
                "patch": 5,
                "stride": 1,
                "embedding": 8,
                "cross_layers": 4,
                "cross_size": 27,
                "revin": False,
            },
            recipe=ARTICLE_RECIPE,
        ),
    }

    def __init__(self, shape: Shape, config: TempoPlrConfig) -> None:
        super().__init__(shape)
        self.config = config
        steps, horizon, channels = shape.lookback, shape.horizon, shape.channels
        slots = min(steps // 3, config.most_segments)

        self.revin = RevIN() if config.revin else Unnormalised()
        self.plr = PiecewiseLinear(steps, slots)
        self.season = SpectralSeason(
            steps, config.spectrum_layers, 4, config.spectrum_size, config.spectrum_widening
        )
        self.norm = RunningNorm(3 * channels)
        self.patches = Patches(steps, config.patch, config.stride)
        self.embed = ChannelEmbedding(
            3 * channels, self.patches.count, config.patch, config.embedding
        )
        self.prompt_norm = RunningNorm(3 * channels)
        self.embed_prompt = ChannelEmbedding(channels, slots, 3, config.embedding)
        self.cross = CrossAttention(
            self.embed.width,
            self.embed_prompt.width,
            heads=4,
            kv_heads=2,
            size=config.cross_size,
            layers=config.cross_layers,
            reuse=2,
        )
        self.over_time = nn.Linear(self.patches.count, horizon)
        self.over_embedding = nn.Linear(config.embedding * horizon, horizon)
        self.merge_weight = nn.Parameter(torch.ones(horizon, 1, 3))
        self.merge_bias = nn.Parameter(torch.zeros(horizon, 1))
        self.latent_shape = (horizon, channels)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        steps, horizon, channels = self.shape.lookback, self.shape.horizon, self.shape.channels
        normal, seen = self.revin(window)
        x = normal.transpose(1, 2)
        segments = self._segments(x.reshape(-1, steps))
        trend = segments.fitted.reshape(-1, channels, steps)
        season, imaginary = self.season(x - trend)
        split = torch.stack([trend, season, x - trend - season], dim=2).flatten(1, 2)
        tokens = self.embed(self.patches(self.norm(split.transpose(1, 2)).transpose(1, 2)))

        read = self.cross(tokens, self._prompt(segments.slots))
        ahead = F.leaky_relu(self.over_time(read.transpose(1, 2)))
        ahead = ahead.reshape(-1, 3 * channels, self.config.embedding * horizon)
        ahead = self.norm.restore(self.over_embedding(ahead).tanh().transpose(1, 2))
        trend, season, residual = (
            ahead.reshape(-1, horizon, channels, 3) * self.merge_weight
        ).unbind(3)
        trend = trend + self.merge_bias

        components = self.revin.restore_parts(trend, season, residual, seen)
        weight = self.config.imaginary_weight
        penalty = weight * imaginary.square().mean() if weight else None
        return Output(components.sum(1), trend + season + residual, components, penalty)

    def _segments(self, lines: Float[Tensor, "lines steps"]) -> Segments:
        deviation = (lines - lines.mean(1, keepdim=True)).square().mean(1, keepdim=True).sqrt()
        unit = torch.ones_like(deviation) if self.config.absolute else deviation
        # Newest first, so that a window with too many turns loses the detail of its oldest steps.
        with full_precision(lines):
            fitted, slots = self.plr(lines.flip(1), self.config.threshold * unit)
        return Segments(fitted.flip(1), slots)

    def _prompt(self, slots: Float[Tensor, "lines slots 3"]) -> Rows:
        channels, count = self.shape.channels, self.plr.slots
        by_slot = slots.reshape(-1, channels, count, 3).transpose(1, 2).flatten(2)
        normal = self.prompt_norm(by_slot).reshape(-1, count, channels, 3)
        return self.embed_prompt(normal.transpose(1, 2))
