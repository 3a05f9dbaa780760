"""Is the mean of daily changes above zero, below it, or within the reach of luck?"""

import math

import numpy as np
from scipy.special import stdtr

RESAMPLES = 4_000


def mean_p_values(daily: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The chances of a mean this high, and this low, if the true mean were zero.

    A studentised circular block bootstrap: blocks keep runs of good and bad days together, and
    studentising allows for skew. Its answer is never bolder than Student's t-test.
    """
    mean = daily.mean()
    if not np.ptp(daily):
        return float(mean <= 0), float(mean >= 0)
    length = round(len(daily) ** (1 / 3))
    blocks = len(daily) // length
    wrapped = np.r_[daily, daily[: length - 1]] - mean
    block_means = np.convolve(wrapped, np.full(length, 1 / length), mode="valid")
    variance = max(block_means.var() * length, daily.var(ddof=1))
    t = mean / math.sqrt(variance / len(daily))

    drawn = rng.choice(block_means, size=(RESAMPLES, blocks))
    means, errors = drawn.mean(axis=1), drawn.std(axis=1, ddof=1) / math.sqrt(blocks)
    above = max(np.mean(means >= t * errors), stdtr(blocks - 1, -t))
    below = max(np.mean(means <= t * errors), stdtr(blocks - 1, t))
    return float(above), float(below)
