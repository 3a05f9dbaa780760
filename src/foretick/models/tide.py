"""TiDE (Das et al., arXiv 2304.08424): a dense encoder and decoder, with covariates."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.calendar import WEEKLY_CALENDAR, WHOLE_CALENDAR, CalendarField, KnownInputs
from foretick.models.layers import RevIN, Unnormalised
from foretick.models.protocol import Model, Output, Preset, Shape
from foretick.models.quick import Dropout, Linear
from foretick.settings import Count, Settings, Share


class TiDEConfig(Settings, frozen=True):
    width: Count = 64
    depth: Count = 2
    # What the decoder gives for each future step, and the hidden width that reads it.
    step_width: Count = 4
    step_hidden: Count = 16
    covariate_hidden: Count = 16
    covariate_width: Count = 4
    channel_width: Count = 16
    dropout: Share = 0.1
    calendar: tuple[CalendarField, ...] = WEEKLY_CALENDAR
    revin: bool = True


class JoinedLinear(nn.Module):
    """A linear map of several inputs laid end to end, computed without laying them so.

    The inputs broadcast. One that all channels share is then multiplied once, not per channel.
    """

    def __init__(self, inputs: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.maps = nn.ModuleList(
            Linear(size, outputs, bias=place == 0) for place, size in enumerate(inputs)
        )
        glorot = math.sqrt(6 / (sum(inputs) + outputs))
        for weights in self.parameters():
            bound = glorot if weights.dim() == 2 else 0
            nn.init.uniform_(weights, -bound, bound)

    def forward(self, *inputs: Tensor) -> Tensor:
        first, *others = (project(x) for project, x in zip(self.maps, inputs, strict=True))
        return sum(others, first)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: Sequence[int], hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.enter = JoinedLinear(inputs, hidden)
        self.leave = JoinedLinear([hidden], outputs)
        self.skip = JoinedLinear(inputs, outputs)
        self.drop = Dropout(dropout)
        # A single value, normalised, would be a constant.
        self.norm = nn.LayerNorm(outputs) if outputs > 1 else nn.Identity()

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.norm(self.drop(self.leave(F.relu(self.enter(*inputs)))) + self.skip(*inputs))


class DenseStack(nn.Module):
    """`depth - 1` residual blocks, or one linear map at depth 1."""

    def __init__(self, inputs: Sequence[int], outputs: int, config: TiDEConfig) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        for remaining in reversed(range(config.depth - 1)):
            size = config.width if remaining else outputs
            self.blocks.append(ResidualBlock(inputs, config.width, size, config.dropout))
            inputs = [size]
        if config.depth == 1:
            self.blocks.append(JoinedLinear(inputs, outputs))

    def forward(self, *inputs: Tensor) -> Tensor:
        for block in self.blocks:
            inputs = (block(*inputs),)
        return inputs[0]


class TiDE(Model):
    Config = TiDEConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(
            lookback=336,
            recipe={"batch": 32, "rate": 1e-3, "schedule": "cosine", "epochs": 15, "patience": 4},
        ),
        "paper": Preset(
            lookback=720,
            config={
                "width": 512,
                "step_width": 32,
                "covariate_hidden": 64,
                "dropout": 0.5,
                "calendar": WHOLE_CALENDAR,
            },
            recipe={"batch": 32, "rate": 9.8e-4, "schedule": "cosine", "epochs": 30},
        ),
    }

    def __init__(self, shape: Shape, config: TiDEConfig) -> None:
        super().__init__(shape)
        self.step_width = config.step_width
        self.revin = RevIN(affine=shape.channels) if config.revin else Unnormalised()
        self.known = KnownInputs(config.calendar, shape.covariates)
        self.channel_codes = nn.Parameter(torch.empty(shape.channels, config.channel_width))
        nn.init.uniform_(self.channel_codes, -0.05, 0.05)
        inputs, step_inputs = [shape.lookback, config.channel_width], [config.step_width]
        if self.known.width:
            self.project = ResidualBlock(
                [self.known.width], config.covariate_hidden, config.covariate_width, config.dropout
            )
            inputs.append((shape.lookback + shape.horizon) * config.covariate_width)
            step_inputs.append(config.covariate_width)
        self.encoder = DenseStack(inputs, config.width, config)
        self.decoder = DenseStack([config.width], shape.horizon * config.step_width, config)
        self.step_decoder = ResidualBlock(step_inputs, config.step_hidden, 1, config.dropout)
        self.skip = JoinedLinear([shape.lookback], shape.horizon)
        self.latent_shape = (shape.channels, config.width)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        shape = self.shape
        normal, seen = self.revin(window)
        past = normal.transpose(1, 2).contiguous()
        every_step, future = [], []
        if self.known.width:
            projected = self.project(self.known(times, covariates)).unsqueeze(1)
            every_step, future = [projected.flatten(2)], [projected[:, :, shape.lookback :]]
        encoded = self.encoder(past, self.channel_codes, *every_step)
        steps = self.decoder(encoded).reshape(-1, shape.channels, shape.horizon, self.step_width)
        forecast = self.step_decoder(steps, *future).squeeze(3).float() + self.skip(past)
        return Output(self.revin.restore(forecast.transpose(1, 2), seen), encoded)
