"""The account that a test trades, and the limits on what it may be asked to do."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from foretick.market.costs import CostSettings
from foretick.settings import NonNegative, Positive, Settings

Percent = Annotated[float, msgspec.Meta(gt=0, le=100)]


class AccountSettings(CostSettings, frozen=True):
    deposit: Positive | None = None
    """None: 10,000, or a like sum where the account had to be kept in yen or a similar unit."""
    currency: str = "USD"
    leverage: Annotated[float, msgspec.Meta(ge=1)] = 100.0
    hedging: bool = False
    fills: Literal["realistic", "mt5"] = "realistic"
    clock: str | None = None
    stop_out: NonNegative = 50.0
    """The margin level, in percent, at which the broker closes positions."""


class Limits(Settings, frozen=True):
    """None means no limit. No limit ever blocks a close."""

    risk: Percent | None = None
    """Percent of equity that a position may lose at its stop."""
    max_lots: Positive | None = None
    max_daily_loss: Percent | None = None
    """Percent of the equity at the day's first decision; trading resumes the next day."""
    max_drawdown: Percent | None = None
    """Percent of the highest equity so far; trading does not resume."""
    max_spread: NonNegative | None = None
    """Points; no volume is opened at a wider spread."""


POLICY_LIMITS = Limits(risk=1.0, max_daily_loss=5.0, max_drawdown=25.0)

Flags = dict[str, Any]


def split_flags(flags: Mapping[str, Any]) -> tuple[Flags, Flags, Flags]:
    """Flat flags as those of the account, those of the limits, and the rest."""
    rest = dict(flags)
    account, limits = (
        {name: rest.pop(name) for name in group.__struct_fields__ if name in rest}
        for group in (AccountSettings, Limits)
    )
    return account, limits, rest
