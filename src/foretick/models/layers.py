"""Layers that several models share."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

Parts = Float[Tensor, "batch 3 horizon channels"]


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Switch autocast off: bfloat16 keeps three digits, too few for a level or a trend."""
    return torch.autocast(like.device.type, enabled=False)


class LayerNorm(nn.LayerNorm):
    """Gives bfloat16 for bfloat16. Its kernel sums in float32 without autocast's two copies."""

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(x.dtype)
        with torch.autocast(x.device.type, enabled=False):
            return F.layer_norm(x, self.normalized_shape, self.weight.to(x.dtype), bias, self.eps)


class Moments(NamedTuple):
    mean: Float[Tensor, "batch 1 channels"]
    deviation: Float[Tensor, "batch 1 channels"]


def moments(window: Float[Tensor, "batch steps channels"]) -> Moments:
    """Each channel's mean and population deviation over time, without gradient."""
    values = window.detach()
    mean = values.mean(1, keepdim=True)
    return Moments(mean, ((values - mean).square().mean(1, keepdim=True) + 1e-5).sqrt())


class RevIN(nn.Module):
    """Reversible instance normalisation: standardise each window, and undo it on the forecast.

    `affine` is the number of learned scales and shifts: 0, 1 or one per channel. With `recent`,
    the moments come from that many of the newest steps.
    """

    def __init__(self, affine: int = 0, recent: int = 0) -> None:
        super().__init__()
        self.recent = recent
        self.scale = nn.Parameter(torch.ones(affine)) if affine else None
        self.shift = nn.Parameter(torch.zeros(affine)) if affine else None

    def forward(
        self, window: Float[Tensor, "batch steps channels"]
    ) -> tuple[Float[Tensor, "batch steps channels"], Moments]:
        seen = moments(window[:, -self.recent :] if self.recent else window)
        normal = (window - seen.mean) / seen.deviation
        if self.scale is not None and self.shift is not None:
            normal = normal * self.scale + self.shift
        return normal, seen

    def restore(
        self, normal: Float[Tensor, "batch steps channels"], seen: Moments
    ) -> Float[Tensor, "batch steps channels"]:
        if self.scale is not None and self.shift is not None:
            normal = (normal - self.shift) / (self.scale + 1e-10)
        return normal * seen.deviation + seen.mean

    def restore_parts(
        self, trend: Tensor, season: Tensor, residual: Tensor, seen: Moments
    ) -> Parts:
        """Restore components so that they still add up: the level goes to the trend."""
        unit = seen.deviation if self.scale is None else seen.deviation / (self.scale + 1e-10)
        return torch.stack([self.restore(trend, seen), season * unit, residual * unit], dim=1)


class Centred(RevIN):
    """Takes each window's mean away and leaves its scale."""

    def forward(self, window: Tensor) -> tuple[Tensor, Moments]:
        mean = window.detach().mean(1, keepdim=True)
        return window - mean, Moments(mean, torch.ones_like(mean))


class Unnormalised(RevIN):
    """Takes RevIN's place in a model that reads levels as they are."""

    def forward(self, window: Tensor) -> tuple[Tensor, Moments]:
        ones = torch.ones_like(window[:, :1])
        return window, Moments(torch.zeros_like(ones), ones)


class RecentPool(nn.Module):
    """Shorten a sequence to the means of runs that double in length away from its newest step.

    A policy needs the last few steps exactly and the distant past roughly.
    """

    weights: Tensor

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.runs = (steps - 1).bit_length() + 1
        run_of_age = torch.tensor([age.bit_length() for age in range(steps)])
        member = (run_of_age == torch.arange(self.runs)[:, None]).flip(0, 1).float()
        self.register_buffer("weights", member / member.sum(1, keepdim=True), persistent=False)

    def forward(self, x: Float[Tensor, "batch steps width"]) -> Float[Tensor, "batch runs width"]:
        return self.weights @ x


class Patches(nn.Module):
    """Cut the last axis into runs of `length` at `stride`; the last run ends at the newest step.

    The newest value is first repeated `extend` times, and the oldest as often as the first run
    needs.
    """

    steps: Tensor

    def __init__(self, steps: int, length: int, stride: int, extend: int = 0) -> None:
        super().__init__()
        self.length = length
        self.count = max(-(-(steps + extend - length) // stride), 0) + 1
        starts = steps + extend - length - stride * torch.arange(self.count).flip(0)
        taken = (starts[:, None] + torch.arange(length)).clamp(0, steps - 1)
        self.register_buffer("steps", taken.flatten(), persistent=False)

    def forward(self, x: Float[Tensor, "*rows steps"]) -> Float[Tensor, "*rows count length"]:
        return x.index_select(x.dim() - 1, self.steps).reshape(*x.shape[:-1], -1, self.length)


def moving_mean_matrix(steps: int, width: int) -> Float[Tensor, "steps steps"]:
    """The centred moving mean, with the first and last values repeated past the ends."""
    taken = (torch.arange(steps)[:, None] + torch.arange(width) - width // 2).clamp(0, steps - 1)
    return torch.zeros(steps, steps).scatter_add(1, taken, torch.ones(steps, width)) / width


def uniform_weights(bound: float, *sizes: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(sizes).uniform_(-bound, bound))


def pad_oldest(
    window: Float[Tensor, "batch steps channels"], extra: int
) -> Float[Tensor, "batch longer channels"]:
    """Lengthen a window by repeating its first step."""
    if not extra:
        return window
    return torch.cat([window[:, :1].expand(-1, extra, -1), window], dim=1)


def cut_evenly(steps: int, most: int) -> tuple[int, int]:
    """The count and length of at most `most` equal segments that just cover `steps`."""
    length = -(-steps // most)
    return -(-steps // length), length
