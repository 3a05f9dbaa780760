"""How much of a result hangs on its costs."""

from dataclasses import dataclass
from functools import cache

from foretick.trading.backtest import Outcome, equity_of, orders_of

HIGHEST_MULTIPLE = 64
HALVINGS = 7


@dataclass(frozen=True)
class CostSensitivity:
    """The same orders at multiples of the spread, commission and swap."""

    net_profit: dict[float, float]  # By multiple: 0, 0.5, 1 and 2.
    break_even: float | None  # 0: it loses even for free. None: no multiple tried undoes it.


def costs_paid(outcome: Outcome) -> dict[str, float]:
    """Money paid, so that swap which was earned is negative."""
    return {
        "spread": float(outcome.spread_paid),
        "commission": 0.0 - float(outcome.deals["commission"].sum()),
        "swap": 0.0 - float(outcome.deals["swap"].sum()),
    }


def cost_sensitivity(outcome: Outcome) -> CostSensitivity:
    orders, venue = orders_of(outcome), outcome.venue

    @cache
    def net_profit(multiple: float) -> float:
        equity = equity_of(venue.with_cost_scale(multiple), orders, outcome.start, outcome.stop)
        return float(equity[-1] - venue.deposit)

    table = {multiple: net_profit(multiple) for multiple in (0.0, 0.5, 1.0, 2.0)}
    # Costs move fills and stops, so profit is no straight line in them: search for the zero.
    low, high = (1.0, 2.0) if table[1.0] > 0 else (0.0, 1.0)
    if net_profit(low) <= 0:
        return CostSensitivity(table, 0.0)
    while net_profit(high) > 0:
        if high >= HIGHEST_MULTIPLE:
            return CostSensitivity(table, None)
        low, high = high, 2 * high
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if net_profit(middle) > 0 else (low, middle)
    share = net_profit(low) / (net_profit(low) - net_profit(high))
    return CostSensitivity(table, low + share * (high - low))
