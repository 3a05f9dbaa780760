"""What trying many settings and keeping the best does to a Sharpe ratio.

Bailey and Lopez de Prado, "The Deflated Sharpe Ratio" (2014); Bailey, Borwein, Lopez de Prado and
Zhu, "The Probability of Backtest Overfitting" (2017).
"""

import math
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

MOST_BLOCKS = 16
FEWEST_DAYS = 8


def deflated_sharpe(
    daily: ArrayLike, chosen: int | None = None, trials: int | None = None
) -> float | None:
    """The confidence, 0 to 1, that a trial's Sharpe ratio beats the best that luck would give.

    `daily` holds days by trials. `chosen` is a column, by default the best. `trials` counts
    those without a column too. None if there are too few days.
    """
    changes = np.asarray(daily, dtype=float)
    days = len(changes)
    if days < FEWEST_DAYS:
        return None
    changes = changes.reshape(days, -1)
    sharpes = _sharpes(changes.mean(axis=0), np.mean(changes**2, axis=0))
    chosen = int(sharpes.argmax()) if chosen is None else chosen
    best, own = sharpes[chosen], changes[:, chosen]
    if not np.ptp(own):
        return 0.0
    standard = (own - own.mean()) / own.std()
    variance = 1 - np.mean(standard**3) * best + (np.mean(standard**4) - 1) / 4 * best**2
    scatter = sharpes.std(ddof=1) if len(sharpes) > 1 else 1 / math.sqrt(days)
    hurdle = scatter * expected_best(trials or len(sharpes))
    return float(ndtr((best - hurdle) * math.sqrt((days - 1) / max(variance, 1e-12))))


def expected_best(trials: int) -> float:
    """About the mean of the largest of `trials` standard normal draws."""
    if trials < 2:
        return 0.0
    low, high = ndtri(1 - 1 / trials), ndtri(1 - 1 / (trials * math.e))
    return float((1 - np.euler_gamma) * low + np.euler_gamma * high)


def overfitting_probability(daily: ArrayLike) -> float | None:
    """How often the best trial on half of the days falls below the median on the other half.

    `daily` holds days by trials. The days are cut into blocks, and every way of halving the
    blocks counts once. About 0.5 means that choosing is no better than chance. None if there are
    too few days or trials.
    """
    changes = np.asarray(daily, dtype=float)
    if changes.ndim != 2 or changes.shape[1] < 2 or len(changes) < FEWEST_DAYS:
        return None
    count = min(MOST_BLOCKS, len(changes) // 4 * 2)
    firsts = np.arange(count) * len(changes) // count
    days, sums, squares = (np.add.reduceat(changes**power, firsts) for power in range(3))
    halves = np.eye(count)[list(combinations(range(count), count // 2))].sum(axis=1)
    inside, outside = (
        _sharpes(half @ sums / (half @ days), half @ squares / (half @ days))
        for half in (halves, 1 - halves)
    )
    best = np.take_along_axis(outside, inside.argmax(axis=1, keepdims=True), axis=1)
    lead = np.sign(best - outside).sum(axis=1)
    return float(np.mean(lead < 0) + np.mean(lead == 0) / 2)


def _sharpes(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return np.divide(mean, deviation, out=np.zeros_like(mean), where=deviation > 0)
