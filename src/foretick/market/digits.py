"""How many decimals a file's prices have. Its spread column counts in the last of them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_DIGITS = 8

_SAMPLED_PRICES = 1000
_FIRST_BARS = 300
_OFF_GRID_SHARE = 0.02
_TELLING_PRICES = 60  # With fewer distinct prices, round ones may be round by design.
_FEW_PIPS = 8


def grid_digits(prices: NDArray[np.float64]) -> int | None:
    """The fewest decimals that write nearly all of `prices`; None if they lie on no such grid."""
    sample = prices[:: 1 + len(prices) // _SAMPLED_PRICES]
    for digits in range(MAX_DIGITS + 1):
        points = sample * 10.0**digits
        if np.mean(np.abs(points - np.rint(points)) > 1e-6) <= _OFF_GRID_SHARE:
            return digits
    return None


def file_digits(bars: pd.DataFrame, usual: int, is_forex: bool) -> int:
    """The digits of the broker that quoted `bars`, for a symbol that most quote with `usual`."""
    if "digits" in bars.attrs:
        return int(bars.attrs["digits"])
    closes = bars["close"].to_numpy()
    # The first bars decide, so that later prices cannot change an earlier decision.
    found = grid_digits(closes[:_FIRST_BARS])
    if found is None or found > (5 if is_forex else usual + 2):
        return usual  # Averaged or adjusted prices: their decimals are nobody's quote.
    if found >= usual:
        return found
    # Vendors round prices, so only a broker's own spread column vouches for fewer digits.
    spreads = bars["spread"].to_numpy()[:_FIRST_BARS]
    spreads = spreads[spreads > 0]
    if len(spreads) == 0 or len(np.unique(closes[:_FIRST_BARS])) < _TELLING_PRICES:
        return usual
    if is_forex and (found < usual - 1 or np.median(spreads) >= _FEW_PIPS):
        return usual
    # A broker's oldest history is often coarser than its points.
    throughout = grid_digits(closes)
    return throughout if throughout is not None and found < throughout <= usual else found
