"""The building blocks that the articles' encoders, actor and critic share."""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.calendar import DAY_SECONDS
from foretick.models.quick import Linear

Rows = Float[Tensor, "batch rows width"]

# The articles train on one sample at a time; batches do the same work in fewer steps.
ARTICLE_RECIPE = {
    "batch": 64,
    "steps": 5_000,
    "epochs": 100,
    "patience": 10,
    "rate": 3e-4,
    "betas": (0.9, 0.99),
    "schedule": "constant",
}


def row_norm(x: Tensor, width: int) -> Tensor:
    """Zero mean and unit deviation along the last axis, with nothing learned."""
    return F.layer_norm(x, (width,))


class RunningNorm(nn.Module):
    """Standardise each feature by its moments over about the last `memory` training steps.

    Unlike batch normalisation it uses the running moments in training too, so it works at any
    batch size and can be undone on a forecast. They stop changing in eval mode.
    """

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, width: int, memory: int = 10_000) -> None:
        super().__init__()
        self.width, self.memory = width, memory
        self.scale = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self.register_buffer("updates", torch.zeros(()))

    def forward(self, x: Float[Tensor, "*rows width"]) -> Float[Tensor, "*rows width"]:
        if self.training:
            self._observe(x.detach().float().reshape(-1, self.width))
        return (x - self.mean) * (self.scale / self._deviation()) + self.shift

    def restore(self, normal: Float[Tensor, "*rows width"]) -> Float[Tensor, "*rows width"]:
        return (normal - self.shift) * (self._deviation() / self.scale.clamp(min=1e-3)) + self.mean

    def _deviation(self) -> Tensor:
        return (self.variance + 1e-5).sqrt()

    def _observe(self, rows: Tensor) -> None:
        # Copied in, because vmap has no batched `lerp_`.
        share = self.updates.copy_((self.updates + 1).clamp(max=self.memory)).reciprocal()
        self.mean.copy_(self.mean.lerp(rows.mean(0), share))
        self.variance.copy_(self.variance.lerp((rows - self.mean).square().mean(0), share))


def feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(Linear(width, 4 * width), nn.LeakyReLU(), Linear(4 * width, width))


class CrossLayer(nn.Module):
    def __init__(self, width: int, heads: int, size: int) -> None:
        super().__init__()
        self.width, self.heads, self.size = width, heads, size
        self.query = Linear(width, heads * size)
        self.leave = Linear(heads * size, width)
        self.feed_forward = feed_forward(width)

    def forward(self, x: Rows, key: Tensor, value: Tensor) -> Rows:
        query = self.query(x).reshape(-1, x.shape[1], self.heads, self.size).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = row_norm(x + self.leave(mixed), self.width)
        return row_norm(x + self.feed_forward(x), self.width)


class CrossAttention(nn.Module):
    """Layers that attend to a context, projected afresh for every `reuse`-th layer.

    Query head h reads key and value head h modulo `kv_heads`.
    """

    def __init__(
        self,
        width: int,
        context_width: int,
        *,
        heads: int,
        kv_heads: int,
        size: int,
        layers: int,
        reuse: int,
    ) -> None:
        super().__init__()
        self.kv_heads, self.size, self.reuse = kv_heads, size, reuse
        self.readers = heads // kv_heads
        self.layers = nn.ModuleList(CrossLayer(width, heads, size) for _ in range(layers))
        self.contexts = nn.ModuleList(
            Linear(context_width, 2 * kv_heads * size) for _ in range(0, layers, reuse)
        )

    def forward(self, x: Rows, context: Float[Tensor, "batch tokens context_width"]) -> Rows:
        for index, layer in enumerate(self.layers):
            if index % self.reuse == 0:
                pairs = self.contexts[index // self.reuse](context)
                pairs = pairs.reshape(-1, context.shape[1], 2, self.kv_heads, self.size)
                key, value = torch.cat([pairs] * self.readers, dim=3).transpose(1, 3).unbind(2)
            x = layer(x, key, value)
        return x


def position_table(rows: int, width: int) -> Float[Tensor, "rows width"]:
    """Sines and cosines of each row's number, at wavelengths up to 10,000 turns."""
    columns = torch.arange(width)
    angles = torch.arange(rows)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def time_vector(times: Int[Tensor, "*rows"]) -> Float[Tensor, "*rows 4"]:
    """The articles' clock: waves of 365, 30 and 7 days and of one day."""
    # The remainder is taken in integers: float32 holds a Unix time only to two minutes.
    year, month, week, day = (
        (times % period).float() * (2 * math.pi / period)
        for period in (365 * DAY_SECONDS, 30 * DAY_SECONDS, 7 * DAY_SECONDS, DAY_SECONDS)
    )
    return torch.stack([year.sin(), month.cos(), week.sin(), day.sin()], dim=times.dim())
