"""Changes to prices that only the user can vouch for: a scale, and share splits."""

import math
import re

import numpy as np

from foretick.errors import SettingsError
from foretick.market.digits import MAX_DIGITS, grid_digits
from foretick.market.meanings import PRICES
from foretick.market.series import RawBars
from foretick.market.timeframes import parse_moment

_KEPT_DECIMALS = 12


def scale_prices(raw: RawBars, factor: float) -> None:
    if not 1e-12 <= factor <= 1e12:
        raise SettingsError(f"--price-scale is {factor}; give a positive factor, such as 0.00001.")
    for name in PRICES:
        raw.columns[name] = np.round(raw.columns[name] * factor, _KEPT_DECIMALS)
    if "digits" in raw.attrs:
        digits = raw.attrs["digits"] - round(math.log10(factor))
        raw.attrs["digits"] = min(max(digits, 0), MAX_DIGITS)
    raw.notes.append(f"Multiplied the prices by {factor:g}.")


def adjust_splits(raw: RawBars, splits: str) -> None:
    """`2014-06-09:7,2020-08-31:4`: divide the prices before each date by its ratio."""
    digits = grid_digits(raw.columns["close"])
    if digits is not None and raw.columns["spread"].any():
        raw.attrs.setdefault("digits", digits)  # Adjusted prices no longer show them.
    for split in str(splits).split(","):
        match = re.fullmatch(r"\s*([^:]+):\s*(\d{1,6}(?:\.\d{1,12})?)\s*", split)
        if not match or not float(match[2]):
            raise SettingsError(
                f"--split is {split!r}; give a date and the new shares for each old one, as in "
                "2020-08-31:4."
            )
        day, ratio = parse_moment(match[1], "--split"), float(match[2])
        is_before = raw.stamps < day.to_datetime64()
        if ratio == 1:
            raw.attrs["real_moves"] = [*raw.attrs.get("real_moves", []), f"{day:%Y-%m-%d}"]
        elif is_before.any() and not is_before.all():
            for name in (*PRICES, "spread"):
                raw.columns[name] = raw.columns[name] / np.where(is_before, ratio, 1)
            raw.notes.append(f"Divided the prices before {day:%Y-%m-%d} by {ratio:g} for a split.")
