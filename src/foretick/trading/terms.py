"""The broker's terms and the user's limits, as the plain numbers that compiled code reads."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretick.errors import SettingsError
from foretick.market.symbols import Symbol
from foretick.trading.compiled import jitable
from foretick.trading.settings import Limits

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# MetaTrader's calculation modes.
FOREX, FUTURES, CFD, CFD_INDEX, CFD_LEVERAGE, FOREX_NO_LEVERAGE = range(6)


class Contract(NamedTuple):
    """What an order must respect. Distances are in price."""

    point: float
    tick: float
    stops_distance: float
    volume_min: float
    volume_step: float
    volume_max: float
    commission: float
    """Account money per lot and side."""


class Caps(NamedTuple):
    """`Limits` as shares of equity, lots and price; infinity where there is no limit."""

    risk: float
    lots: float
    daily_loss: float
    drawdown: float
    spread: float


class Broker(NamedTuple):
    """How the account is kept."""

    inverse_units: float
    """Units per lot if the account's currency is the pair's base, otherwise 0."""
    margin_share: float
    margin_fixed: float
    """A lot's margin is worth `price * margin_share + margin_fixed` in price."""
    stop_out: float
    cents: float
    """Money is rounded to 1 / cents."""
    fills_at_level: bool


class Tape(NamedTuple):
    """The market, one value per bar. Prices are bids; spreads and swaps are in price."""

    seconds: Integers
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    quoted_spread: Floats
    open_spread: Floats
    inside_spread: Floats
    close_spread: Floats
    swap_long: Floats
    swap_short: Floats
    nights: Floats
    price_value: Floats
    finer_starts: Integers
    """Bar i holds the finer bars from finer_starts[i] to finer_starts[i + 1]; may be empty."""
    finer_high: Floats
    finer_low: Floats


class Event(IntEnum):
    """Why an order was not carried out as it was asked."""

    NONE = 0
    NOT_FINITE = 1
    SKIPPED_FOR_RISK = 2
    TRIMMED_FOR_RISK = 3
    SKIPPED_WITHOUT_STOP = 4
    SKIPPED_FOR_SPREAD = 5
    HALTED_BY_LOSS = 6
    CAPPED_LOTS = 7
    ROUNDED_LOTS = 8
    UNDER_MINIMUM_LOT = 9
    REFUSED_FOR_MARGIN = 10
    LEVEL_ON_WRONG_SIDE = 11
    LEVEL_MOVED_OUT = 12


@jitable
def tidy(lots: float) -> float:
    """Lots without the dust that adding binary fractions leaves."""
    return math.floor(lots * 1e8 + 0.5) / 1e8


@jitable
def whole_lots(lots: float, contract: Contract) -> float:
    """The largest volume up to `lots` that the broker accepts, or 0."""
    # The allowance keeps 0.03 from becoming 0.02 after a trip through float32.
    steps = math.floor(min(lots, contract.volume_max) / contract.volume_step + 1e-3)
    volume = tidy(steps * contract.volume_step)
    return volume if volume >= contract.volume_min else 0.0


@jitable
def price_of(ticks: float, contract: Contract) -> float:
    """A price on the tick grid, as the very double that reading its digits would give."""
    points = math.floor(ticks * contract.tick / contract.point + 0.5)
    return points / math.floor(1 / contract.point + 0.5)


def contract_of(symbol: Symbol, commission: float) -> Contract:
    return Contract(
        point=symbol.point,
        tick=float(symbol.tick_size),
        stops_distance=symbol.stops_level * symbol.point,
        volume_min=float(symbol.volume_min),
        volume_step=float(symbol.volume_step),
        volume_max=float(symbol.volume_max),
        commission=float(commission),
    )


def caps_of(limits: Limits, contract: Contract) -> Caps:
    def scaled(limit: float | None, unit: float) -> float:
        return math.inf if limit is None else limit * unit

    lots = math.inf if limits.max_lots is None else whole_lots(limits.max_lots, contract)
    if lots == 0:
        raise SettingsError(
            f"--max-lots {limits.max_lots:g} is under the symbol's minimum of "
            f"{contract.volume_min:g} lots, so nothing could be traded. Raise it."
        )
    return Caps(
        risk=scaled(limits.risk, 0.01),
        lots=lots,
        daily_loss=scaled(limits.max_daily_loss, 0.01),
        drawdown=scaled(limits.max_drawdown, 0.01),
        spread=scaled(limits.max_spread, contract.point),
    )
