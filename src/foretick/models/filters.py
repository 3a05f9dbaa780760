"""Forecasts that are one matrix, look-back by horizon: classical rules and ridge regression.

Every column of a matrix sums to one, so the forecast follows a shift or a scaling of the window.
"""

from collections.abc import Sequence
from itertools import product

import torch
from jaxtyping import Float
from torch import Tensor

Filter = Float[Tensor, "lookback horizon"]
Products = Float[Tensor, "lookback lookback_and_horizon"]


def repeating(lookback: int, horizon: int, season: int) -> Filter:
    """Repeat the last `season` values."""
    weights = torch.zeros(lookback, horizon, dtype=torch.float64)
    steps = torch.arange(horizon)
    weights[lookback - season + steps % season, steps] = 1
    return weights


def classical_filters(lookback: int, horizon: int, season: int) -> list[Filter]:
    """Rules that need no training rows, so they carry short series. The first is the naive one."""
    seasons = sorted({1, season if season <= lookback else 1})
    filters = [repeating(lookback, horizon, each) for each in seasons]
    for each in seasons:
        if each < lookback:
            filters.append(repeating(lookback, horizon, each) + _drift(lookback, horizon, each))
    for each, memory, trend in product(seasons, (1, 4, 16, 64, 256), (False, True)):
        if memory * each <= 4 * lookback and lookback > each + trend:
            filters += _smoothing(lookback, horizon, each, memory * each, trend)
    return filters


def _drift(lookback: int, horizon: int, season: int) -> Filter:
    """The window's mean change over one season, once for each season ahead."""
    change = torch.zeros(lookback, dtype=torch.float64)
    change[season:] += 1 / (lookback - season)
    change[:-season] -= 1 / (lookback - season)
    return change[:, None] * (torch.arange(horizon) // season + 1)


def _smoothing(lookback: int, horizon: int, season: int, memory: int, trend: bool) -> list[Filter]:
    """A level per phase, and a slope, by least squares that forget at the pace of `memory`.

    This is Brown's exponential smoothing. The second filter also keeps the last value's miss.
    """
    time = torch.arange(1 - lookback, horizon + 1, dtype=torch.float64)
    past = time[:lookback]
    weight = (past / memory).exp()
    # Row i, column t: the share of value i in the level of t's phase.
    levels = ((past[:, None] - time) % season == 0) * weight[:, None]
    fitted = levels / levels.sum(0)
    if trend:
        lag = time - past @ fitted
        slope = weight * lag[:lookback] / (weight * lag[:lookback].square()).sum()
        fitted = fitted + slope[:, None] * lag
    miss = repeating(lookback, 1, 1) - fitted[:, lookback - 1 : lookback]
    return [fitted[:, lookback:], fitted[:, lookback:] + miss]


def window_products(series: Sequence[Tensor], lookback: int, horizon: int) -> Products:
    """The sum over all windows of each look-back value times each value of the window.

    Neighbours on a diagonal differ by one term at each end, so the cost does not grow with the
    number of windows times their size squared, as the plain product's does.
    """
    size = lookback + horizon
    first = torch.zeros(size, dtype=torch.float64)
    heads, tails = [], []
    for values in (each.double() for each in series if len(each) >= size):
        count, length = len(values) - size + 1, 1 << len(values).bit_length()
        spectrum = torch.fft.rfft(values, length) * torch.fft.rfft(values[:count], length).conj()
        first += torch.fft.irfft(spectrum, length)[:size]
        heads.append(values[: size - 1])
        tails.append(values[count:])
    head, tail = torch.stack(heads), torch.stack(tails)
    products = torch.empty(lookback, size, dtype=torch.float64)
    products[0], products[:, 0] = first, first[:lookback]
    products[1:, 1:] = tail[:, : lookback - 1].T @ tail - head[:, : lookback - 1].T @ head
    rows = products.numpy()
    for row in range(1, lookback):
        rows[row, 1:] += rows[row - 1, :-1]
    return products


class Ridge:
    """Least squares on windows less their mean, or less their last value.

    A growing penalty pulls the forecast towards that anchor.
    """

    def __init__(self, products: Products, from_last: bool, steps: Tensor) -> None:
        lookback = len(products)
        uniform = torch.full((lookback, 1), 1 / lookback, dtype=torch.float64)
        self.anchor = repeating(lookback, 1, 1) if from_last else uniform
        with_anchor = self.anchor.T @ products
        own = with_anchor[:, :lookback]
        centred = products - with_anchor - own.T + own @ self.anchor
        self.inputs, self.targets = centred[:, :lookback], centred[:, lookback + steps]
        # Centring a constant series leaves only rounding errors, which the floor outweighs.
        self.floor = 1e-12 * float(products.diagonal().mean()) + 1e-30

    def solve(self, penalty: float) -> Filter:
        """The filter for the chosen steps. `penalty` is a share of the inputs' mean square."""
        damped = self.inputs.clone()
        damped.diagonal().add_(penalty * damped.diagonal().mean().abs() + len(damped) * self.floor)
        weights = torch.cholesky_solve(self.targets, torch.linalg.cholesky(damped))
        return weights + self.anchor * (1 - weights.sum(0))
