"""Is the mean of daily changes above zero, or within the reach of luck?"""

import math

import numpy as np
from scipy.special import stdtr

RESAMPLES = 4_000


def p_above_zero(changes: np.ndarray, rng: np.random.Generator) -> float:
    """The chance of a mean this high, if the true mean were zero.

    A studentised circular block bootstrap: blocks keep runs of good and bad days together, and
    studentising allows for skew. Its answer is never bolder than Student's t-test.
    """
    mean = changes.mean()
    if not np.ptp(changes):
        return float(mean <= 0)
    length = int(np.cbrt(len(changes)))
    blocks = len(changes) // length
    wrapped = np.r_[changes, changes[: length - 1]] - mean
    block_means = np.convolve(wrapped, np.full(length, 1 / length), mode="valid")
    variance = max(block_means.var() * length, changes.var(ddof=1))
    t = mean / math.sqrt(variance / len(changes))

    drawn = rng.choice(block_means, size=(RESAMPLES, blocks))
    means, errors = drawn.mean(axis=1), drawn.std(axis=1, ddof=1) / math.sqrt(blocks)
    return float(max(np.mean(means >= t * errors), stdtr(blocks - 1, -t)))
