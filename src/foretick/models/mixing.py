"""Choosing a mixture of forecasts from their errors on held-out windows."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

# Picks of the greedy search: shares are multiples of one over this, and most are zero.
PICKS = 12
JUDGED_STEPS = 16


class HeldOut(NamedTuple):
    windows: Float[Tensor, "batch lookback channels"]
    # NaN where the value is missing, or lies past the end.
    targets: Float[Tensor, "batch horizon channels"]
    # How many rows the windows were drawn from.
    rows: int


def judged_steps(horizon: int) -> Tensor:
    """An even spread of the steps ahead, which stands for all of them in a choice."""
    return torch.linspace(0, horizon - 1, min(horizon, JUDGED_STEPS)).round().long()


def error_products(
    forecasts: Float[Tensor, "batch candidates steps"], targets: Float[Tensor, "batch steps"]
) -> Float[Tensor, "steps candidates candidates"]:
    """For each step the matrix E for which a mixture w has the squared error w'Ew."""
    errors = (forecasts - targets[:, None]).nan_to_num(0).double().permute(2, 1, 0).contiguous()
    return errors @ errors.mT


def choose_shares(
    products: Float[Tensor, "channels steps candidates candidates"],
    steps: Tensor,
    rows: int,
    evidence: float,
) -> Float[Tensor, "channels candidates"]:
    """Each channel's mixture. It stays with the first candidate unless it clearly beats it.

    Candidates are added one at a time, with repeats (Caruana et al., 2004). A channel counts its
    own log error and the mean of all channels' equally: its own alone would be fitted to luck.

    Over n rows a forecast h steps ahead is tried about n / h separate times. So a mixture is
    believed if, at some step, it lowers the log error by `evidence` times h / n.
    """
    channels, _, count, _ = products.shape
    total = products.sum(1)
    alone = total.diagonal(dim1=1, dim2=2)
    floor = 1e-9 * alone[:, :1] + 1e-30
    shares = torch.zeros(channels, count, dtype=torch.float64)
    for channel, picks in enumerate(shares):
        for _ in range(PICKS):
            shared = total @ picks
            errors = ((shared @ picks)[:, None] + 2 * shared + alone).maximum(floor).log()
            picks[(errors[channel] + errors.mean(0)).argmin()] += 1
    shares /= PICKS
    mixed = torch.einsum("ck,cskj,cj->cs", shares, products, shares).maximum(floor)
    gains = (products[:, :, 0, 0] / mixed).log()
    believed = (gains > evidence * (steps + 1) / rows).any(1, keepdim=True)
    return torch.where(believed, shares, torch.eye(count)[0])


def towards_equal(
    shares: Float[Tensor, "channels candidates"],
    products: Float[Tensor, "channels candidates candidates"],
    allowance: float,
) -> Float[Tensor, "channels candidates"]:
    """`shares`, moved as far towards equal ones as keeps the log error within `allowance`."""
    way = torch.linspace(0, 1, 11, dtype=torch.float64)[:, None, None]
    mixtures = (1 - way) * shares + way / shares.shape[1]
    errors = torch.einsum("wck,ckj,wcj->wc", mixtures, products, mixtures)
    furthest = (errors[1:] <= errors[0] * math.exp(allowance)).cumprod(0).sum(0)
    return mixtures[furthest, torch.arange(len(shares))]
