"""Blocks of fixed Legendre filters ("FED-w"), then the articles' form of TiDE."""

from collections.abc import Mapping
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from jaxtyping import Float
from numpy.polynomial import legendre
from torch import Tensor, nn

from foretick.models.articles.blocks import (
    ARTICLE_RECIPE,
    Rows,
    RunningNorm,
    feed_forward,
    row_norm,
    time_vector,
)
from foretick.models.layers import RevIN, Unnormalised
from foretick.models.protocol import QUICK_RECIPE, Model, Output, Preset, Shape
from foretick.models.quick import Linear
from foretick.settings import Count, Settings

FILTER_ORDERS = range(4, 21, 2)
# Rows are normalised, which leaves nothing of a very short one; so none is shorter than this.
SHORTEST_ROW = 12


class FedwTideConfig(Settings, frozen=True):
    blocks: Count = 1
    bottleneck: Count = 32
    # Whether each channel has its own code of the time. Its weights grow with channels squared.
    time_per_channel: bool = False
    revin: bool = True


def legendre_filters(steps: int) -> Float[Tensor, "filters steps"]:
    polynomials = legendre.legvander(2 * np.arange(steps) / steps - 1, FILTER_ORDERS[-1])
    return torch.from_numpy(polynomials.T[FILTER_ORDERS]).float()


class FedwBlock(nn.Module):
    """Add to each row the blend of filters that it most resembles."""

    filters: Tensor

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.register_buffer("filters", legendre_filters(steps), persistent=False)
        self.norm = RunningNorm(len(FILTER_ORDERS), memory=1_000)
        self.feed_forward = feed_forward(steps)

    def forward(self, x: Rows) -> Rows:
        blend = self.norm(x @ self.filters.T).softmax(2)
        x = row_norm(x + blend @ self.filters, self.steps)
        return row_norm(x + self.feed_forward(x), self.steps)


class NormedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()

        def normed(size: int) -> nn.Sequential:
            return nn.Sequential(Linear(size, outputs), RunningNorm(outputs, memory=100))

        self.outputs = outputs
        self.branch = nn.Sequential(normed(inputs), nn.LeakyReLU(), normed(outputs))
        self.skip = normed(inputs)

    def forward(self, x: Tensor) -> Tensor:
        return row_norm(self.branch(x) + self.skip(x), self.outputs)


class TimeCode(nn.Module):
    """Put a row that encodes the time after each channel's row."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.rows, self.width = rows, width
        self.encode = NormedResidual(4, rows * width)

    def forward(self, x: Rows, clock: Float[Tensor, "batch 4"]) -> Tensor:
        code = self.encode(clock).reshape(-1, self.rows, self.width)
        return torch.cat([x, code.expand_as(x)], dim=2)


class FedwTide(Model):
    Config = FedwTideConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(96, recipe=QUICK_RECIPE),
        "article": Preset(
            120,
            {"blocks": 10, "bottleneck": 64, "time_per_channel": True, "revin": False},
            ARTICLE_RECIPE,
        ),
    }

    def __init__(self, shape: Shape, config: FedwTideConfig) -> None:
        super().__init__(shape)
        steps, narrow = shape.lookback, config.bottleneck
        self.span = span = max(shape.horizon, SHORTEST_ROW)
        time_rows = shape.channels if config.time_per_channel else 1
        widths = (2 * steps, steps, 2 * narrow, narrow, 2 * narrow, span, span)

        self.revin = RevIN() if config.revin else Unnormalised()
        self.norm = RunningNorm(shape.channels)
        self.blocks = nn.Sequential(*(FedwBlock(steps) for _ in range(config.blocks)))
        self.past_time = TimeCode(time_rows, steps)
        self.dense = nn.Sequential(*(NormedResidual(*sizes) for sizes in pairwise(widths)))
        self.future_time = TimeCode(time_rows, span)
        self.decoder = NormedResidual(2 * span, span)
        self.skip = Linear(steps, span)
        self.head = Linear(span, shape.horizon)
        self.latent_shape = (shape.channels, shape.horizon)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        normal, seen = self.revin(window)
        clock = time_vector(times[:, self.shape.lookback - 1])
        x = self.blocks(self.norm(normal).transpose(1, 2))
        decoded = self.decoder(self.future_time(self.dense(self.past_time(x, clock)), clock))
        latent = self.head(row_norm(decoded + self.skip(x).tanh(), self.span))
        return Output(self.revin.restore(self.norm.restore(latent.transpose(1, 2)), seen), latent)
