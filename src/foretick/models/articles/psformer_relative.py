"""The articles' PSformer, whose attention has relative biases drawn from the rows themselves."""

import math
from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.articles.blocks import (
    ARTICLE_RECIPE,
    Rows,
    RunningNorm,
    feed_forward,
    row_norm,
)
from foretick.models.layers import (
    RecentPool,
    RevIN,
    Unnormalised,
    cut_evenly,
    pad_oldest,
    uniform_weights,
)
from foretick.models.protocol import QUICK_RECIPE, Model, Output, Preset, Shape
from foretick.settings import Count, Settings, Whole

HEADS = 2


class RelativePSformerConfig(Settings, frozen=True):
    layers: Count = 1
    # At most: a look-back that they do not divide gets fewer.
    segments: Count = 16
    # The width of a learned latent, which only a policy's loss trains. 0 pools the last layer.
    latent: Whole = 0
    revin: bool = True


class RowBias(nn.Module):
    """A bias for each row, from its products with every row."""

    def __init__(self, rows: int, size: int) -> None:
        super().__init__()
        self.enter = nn.Linear(rows, size)
        self.leave = nn.Linear(size, HEADS * size)

    def forward(self, z: Rows) -> Tensor:
        # (z z') W is computed as z (z' W), which never forms the rows-by-rows matrix.
        summary = F.linear(z.transpose(1, 2), self.enter.weight)
        return self.leave((z @ summary + self.enter.bias).tanh())


class RelativeAttention(nn.Module):
    def __init__(self, rows: int, size: int) -> None:
        super().__init__()
        self.rows, self.size = rows, size
        self.qkv = nn.Linear(size, 3 * HEADS * size)
        self.key_bias = RowBias(rows, size)
        self.value_bias = RowBias(rows, size)
        self.content_prior = uniform_weights(1 / math.sqrt(size), HEADS, rows, size)
        self.bias_prior = uniform_weights(1 / math.sqrt(size), HEADS, rows, size)
        self.head_weights = nn.Sequential(
            nn.Linear(HEADS * size, size), nn.Tanh(), nn.Linear(size, HEADS), nn.Softmax(2)
        )
        self.feed_forward = feed_forward(size)

    def forward(self, z: Rows) -> Rows:
        query, key, value = map(self._by_head, F.gelu(self.qkv(z)).chunk(3, dim=2))
        key_bias, value_bias = self._by_head(self.key_bias(z)), self._by_head(self.value_bias(z))
        # The score's five terms are one product of longer vectors, so fused attention applies.
        own = (key * key_bias).sum(3, keepdim=True)
        asked = [query + self.content_prior, query + self.bias_prior, torch.ones_like(own)]
        mixed = F.scaled_dot_product_attention(
            self._padded(torch.cat(asked, dim=3), 2 * self.size + 1),
            self._padded(torch.cat([key, key_bias, own], dim=3), 2 * self.size + 1),
            self._padded(value + value_bias, self.size),
            scale=1 / math.sqrt(self.size),
        )
        heads = mixed[..., : self.size].transpose(1, 2)
        pooled = (heads * self.head_weights(heads.flatten(2)).unsqueeze(3)).sum(2)
        return row_norm(z + self.feed_forward(pooled), self.size)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape(-1, self.rows, HEADS, self.size).transpose(1, 2)

    def _padded(self, x: Tensor, width: int) -> Tensor:
        """Fused attention wants one width for all three inputs, and a multiple of eight."""
        return F.pad(x, (0, 8 * math.ceil((2 * self.size + 1) / 8) - width))


class RelativeLayer(nn.Module):
    def __init__(self, rows: int, segments: int) -> None:
        super().__init__()
        self.segments = segments
        self.first = nn.Linear(segments, segments)
        self.second = nn.Linear(segments, segments)
        self.third = nn.Linear(segments, segments)
        self.early = RelativeAttention(rows, segments)
        self.late = RelativeAttention(rows, segments)

    def forward(self, z: Rows) -> Rows:
        return self.shared(z + self.late(self.shared(self.early(self.shared(z)))))

    def shared(self, z: Rows) -> Rows:
        return self.third(row_norm(z + self.second(F.gelu(self.first(z))), self.segments))


class RelativePSformer(Model):
    Config = RelativePSformerConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(96, recipe=QUICK_RECIPE),
        "article": Preset(
            120,
            {"layers": 3, "segments": 10, "latent": 256, "revin": False},
            {**ARTICLE_RECIPE, "sam_rho": 0.2, "sam_per_neuron": True},
        ),
    }

    def __init__(self, shape: Shape, config: RelativePSformerConfig) -> None:
        super().__init__(shape)
        self.segments, length = cut_evenly(shape.lookback, config.segments)
        self.steps, self.rows = self.segments * length, shape.channels * length
        self.revin = RevIN() if config.revin else Unnormalised()
        self.norm = RunningNorm(shape.channels)
        self.layers = nn.Sequential(
            *(RelativeLayer(self.rows, self.segments) for _ in range(config.layers))
        )
        self.head = nn.Linear(self.steps, shape.horizon)
        self.summarise: nn.Module
        if config.latent:
            self.latent_shape = (1, config.latent)
            self.summarise = nn.Sequential(
                nn.Linear(shape.channels, 2),
                nn.GELU(),
                nn.Flatten(),
                nn.Linear(2 * self.steps, config.latent),
            )
        else:
            self.summarise = pool = RecentPool(self.steps)
            self.latent_shape = (pool.runs, shape.channels)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        normal, seen = self.revin(window)
        padded = pad_oldest(self.norm(normal), self.steps - self.shape.lookback)
        rows = self.layers(padded.reshape(-1, self.segments, self.rows).transpose(1, 2))
        encoded = rows.transpose(1, 2).reshape(-1, self.steps, self.shape.channels)
        forecast = self.norm.restore(self.head(encoded.transpose(1, 2)).transpose(1, 2))
        latent = self.summarise(encoded).reshape(-1, *self.latent_shape)
        return Output(self.revin.restore(forecast, seen), latent)
