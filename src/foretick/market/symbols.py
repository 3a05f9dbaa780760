"""What one lot of a symbol is, and whether a file's prices can be traded as that symbol."""

import json
import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pandas as pd

from foretick.errors import DataError, SettingsError
from foretick.market.catalogue import DOLLAR_VALUE, generic_specification, known_specification
from foretick.market.digits import MAX_DIGITS, file_digits
from foretick.settings import NonNegative, Positive, Settings, Whole, build, read_toml, to_dict
from foretick.storage import PathLike

Kind = Literal["forex", "metal", "index", "energy", "crypto", "generic", "synthetic"]
Currency = Annotated[str, msgspec.Meta(pattern="^[A-Za-z0-9]{2,8}$")]

_PLAUSIBLE_FACTOR = 40  # Either way from the rough price; a scaled file is off by 100 or more.
_IMPOSSIBLE_MOVE = 5  # A factor that no currency or metal moves by within two bars.


class Symbol(Settings, frozen=True):
    """A broker's specification, under MetaTrader's names, and the symbol's usual costs."""

    name: str
    kind: Kind = "generic"
    digits: Annotated[int, msgspec.Meta(ge=0, le=MAX_DIGITS)] = 2
    contract_size: Positive = 1.0
    volume_min: Positive = 0.01
    volume_max: Positive = 100.0
    volume_step: Positive = 0.01
    stops_level: Whole = 0  # Points.
    tick_size: NonNegative = 0.0  # 0 becomes one point.
    tick_value: NonNegative = 0.0  # In the profit currency; 0 becomes tick size x contract size.
    # 0 forex, 1 futures, 2 CFD, 3 CFD index, 4 CFD with leverage, 5 forex without leverage.
    calc_mode: Literal[0, 1, 2, 3, 4, 5] = 4
    currency_base: Currency = "USD"
    currency_profit: Currency = "USD"
    currency_margin: Currency = "USD"
    initial_margin: NonNegative = 0.0  # A lot's margin, for futures.
    margin_rate: Positive = 1.0
    # The night leaving this day (Sunday is 0) counts triple. 7: all seven nights count once.
    swap_rollover3days: Annotated[int, msgspec.Meta(ge=0, le=7)] = 3
    # The costs below are assumed from `kind` where they are None.
    usual_spread: NonNegative | None = None  # Points; wins over the basis points.
    usual_spread_bp: NonNegative | None = None  # Basis points of the price.
    commission: NonNegative | None = None  # Account money per lot and side.
    swap_long: float | None = None  # Points a night; negative costs.
    swap_short: float | None = None

    def __post_init__(self) -> None:
        if self.volume_min > self.volume_max:
            raise SettingsError(f"{self.name}'s volume_min is above its volume_max.")
        if not self.tick_size:
            msgspec.structs.force_setattr(self, "tick_size", self.point)
        if not self.tick_value:
            value = round(self.tick_size * self.contract_size, 12)
            msgspec.structs.force_setattr(self, "tick_value", value)

    @property
    def point(self) -> float:
        return float(f"1e-{self.digits}")

    def describe(self) -> str:
        nature = "an unknown symbol, given a generic specification"
        return (
            f"{self.name} ({nature if self.kind == 'generic' else self.kind}): "
            f"{self.digits} digits, a lot of {self.contract_size:,g}, {self.volume_min:g} to "
            f"{self.volume_max:,.10g} lots, profit in {self.currency_profit}"
        )


def resolve_symbol(symbol: PathLike | Symbol | None, bars: pd.DataFrame) -> Symbol:
    """The specification in a TOML file, or the usual one for a name (default: the file's)."""
    if isinstance(symbol, Symbol):
        return symbol
    if symbol is None:
        source = Path(bars.attrs.get("source", "UNKNOWN")).name
        labels = ["SYNTHETIC"] if bars.attrs.get("synthetic") else []
        labels += [bars.attrs["symbol"]] if "symbol" in bars.attrs else []
        return build(
            Symbol, _usual([*labels, re.split(r"[_., ]", source)[0].upper(), source], bars)
        )
    if isinstance(symbol, str) and not symbol.lower().endswith(".toml"):
        return build(Symbol, _usual([symbol], bars), {"name": symbol})
    stated = read_toml(symbol)
    name = str(stated.get("name", Path(os.fspath(symbol)).stem))
    digits = stated.get("digits")
    is_valid = isinstance(digits, int) and 0 <= digits <= MAX_DIGITS
    usual = _usual([name], bars, digits if is_valid else None) | {"name": name}
    if "usual_spread_bp" in stated:
        usual.pop("usual_spread", None)
    return build(Symbol, usual, stated)


def _usual(labels: list[str], bars: pd.DataFrame, digits: int | None = None) -> dict[str, Any]:
    """Fields for the first label that names a known symbol, in `digits` or else the file's."""
    price = float(bars["open"].iloc[0])
    known = (known_specification(label, price) for label in labels)
    fields = next(filter(None, known), None) or generic_specification(labels[0], price)
    usual = fields["digits"]
    if digits is None:
        is_fixed = fields["kind"] == "synthetic"
        digits = usual if is_fixed else file_digits(bars, usual, fields["kind"] == "forex")
    if fields.get("usual_spread"):
        fields["usual_spread"] = round(fields["usual_spread"] * 10.0 ** (digits - usual), 6)
    return fields | {"digits": digits}


def symbol_toml(symbol: Symbol) -> str:
    """The text of a file that `--symbol` reads back as `symbol`."""
    fields = to_dict(symbol).items()
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in fields
        if value is not None
    )


def check_tradable(bars: pd.DataFrame, symbol: Symbol) -> None:
    """Refuse prices on which a test would print profits that nobody could have made."""
    source = bars.attrs.get("source", "The table of bars")
    lows = bars["low"].to_numpy()
    lowest = lows.min()
    if lowest <= 0:
        at = int(np.argmax(lows <= 0))
        raise DataError(
            f"{source} has a price of {lows[at]:g} at {bars.index[at]}. Only positive prices can "
            "be traded: remove those rows, or export another period."
        )
    if symbol.kind in ("forex", "metal"):
        _check_scale(source, float(bars["close"].iloc[len(bars) // 2]), symbol)
        if bars["high"].to_numpy().max() > _IMPOSSIBLE_MOVE * lowest:
            _check_spikes(source, bars)
    elif symbol.kind == "generic":
        _check_splits(source, bars)


def _check_scale(source: str, price: float, symbol: Symbol) -> None:
    base, quote = DOLLAR_VALUE.get(symbol.currency_base), DOLLAR_VALUE.get(symbol.currency_profit)
    if not base or not quote:
        return
    excess = price / (base / quote)
    if not 1 / _PLAUSIBLE_FACTOR < excess < _PLAUSIBLE_FACTOR:
        scale = np.format_float_positional(10.0 ** -round(math.log10(excess)), 12, trim="-")
        raise DataError(
            f"{source} has prices near {price:,.6g}, but {symbol.name} trades near "
            f"{base / quote:,.4g}. If they are scaled, give --price-scale {scale}; if this is "
            "another symbol, name it with --symbol."
        )


def _check_spikes(source: str, bars: pd.DataFrame) -> None:
    """A spreadsheet in another language can turn some of the prices 1.085 into 1085."""
    highs, lows = bars["high"].rolling(2, 1).max(), bars["low"].rolling(2, 1).min()
    for moment in bars.index[highs > _IMPOSSIBLE_MOVE * lows][:1]:
        raise DataError(
            f"{source} has prices of both {lows[moment]:g} and {highs[moment]:g} at {moment}. "
            "One has lost its decimal mark or is wrong: mend it, or export the file again."
        )


def _check_splits(source: str, bars: pd.DataFrame) -> None:
    ratios = bars["close"].to_numpy()[:-1] / bars["open"].to_numpy()[1:]
    for at in np.flatnonzero((ratios > 1.47) | (ratios < 0.55)):
        ratio, day = ratios[at], f"{bars.index[at + 1]:%Y-%m-%d}"
        if 1.53 < ratio < 1.8 or day in bars.attrs.get("real_moves", ()):
            continue  # No split is made in a ratio between 3:2 and 2:1.
        likely = 1.5 if 1 < ratio < 1.8 else round(ratio) if ratio > 1 else 1 / round(1 / ratio)
        raise DataError(
            f"{source} jumps from {bars['close'].iloc[at]:g} to {bars['open'].iloc[at + 1]:g} at "
            f"{bars.index[at + 1]}, which looks like an unadjusted split. Give --split "
            f"{day}:{likely:g} to adjust the earlier prices, or --split {day}:1 for a real move."
        )
