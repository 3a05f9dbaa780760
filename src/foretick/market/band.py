"""The no-trade band: follow an aim, but move only as far as its band's nearer edge."""

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@numba.njit(cache=True)
def hold_in_band(aim: Floats, band: Floats, limit: float) -> Floats:
    """The position at each bar, from flat, never further from zero than `limit`."""
    held = np.empty_like(aim)
    position = 0.0
    for bar in range(len(aim)):
        position = min(max(position, aim[bar] - band[bar]), aim[bar] + band[bar])
        position = min(max(position, -limit), limit)
        held[bar] = position
    return held


def net_gains(held: Floats, moves: Floats, cost: Floats) -> Floats:
    """What `held` earns from `moves`, paying `cost` for each unit bought or sold."""
    return held * moves - cost * np.abs(np.diff(held, prepend=0.0))
