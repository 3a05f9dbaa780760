"""What simple policies make on the same bars, under the same account and costs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foretick.evidence.costs import costs_paid
from foretick.evidence.shifts import Shifts, copies_for
from foretick.trading.backtest import Outcome, equity_of
from foretick.trading.playback import play

FAST_BARS, SLOW_BARS = 20, 100
FEWEST_RANDOM, MOST_RANDOM = 20, 200
POINTS_KEPT = 500
A_CENT = 0.01


@dataclass(frozen=True)
class RandomPolicies:
    count: int
    equity: pd.DataFrame  # Their 5th, 50th and 95th percentiles: low, median and high.
    beaten: int  # How many made less than the policy.


def typical_lots(outcome: Outcome) -> float:
    """The median size of the positions held; the minimum lot if there were none."""
    sizes = np.abs(outcome.positions[outcome.positions != 0])
    if not len(sizes):
        return outcome.venue.symbol.volume_min
    return float(np.quantile(sizes, 0.5, method="lower"))


def buy_and_hold(outcome: Outcome) -> pd.Series:
    return _holding(outcome, np.ones(outcome.stop - outcome.start))


def moving_average(outcome: Outcome) -> pd.Series:
    """Long while the fast mean of closed bars lies above the slow one, short while below."""
    first = max(outcome.start - SLOW_BARS, 0)
    known = outcome.venue.bars["close"].iloc[first : outcome.stop].shift()
    lead = known.rolling(FAST_BARS).mean() - known.rolling(SLOW_BARS).mean()
    return _holding(outcome, np.sign(lead.fillna(0).to_numpy()[outcome.start - first :]))


def random_policies(outcome: Outcome, seed: int = 0) -> RandomPolicies:
    """The policy's own trades at random times and sides, each copy paying what the policy paid."""
    rng, shifts = np.random.default_rng(seed), Shifts(outcome)
    free = outcome.venue.with_cost_scale(0.0)
    bars = outcome.stop - outcome.start
    kept = np.unique(np.linspace(0, bars - 1, POINTS_KEPT).round().astype(int))
    paid = sum(costs_paid(outcome).values()) * (kept + 1) / bars
    curves = [
        play(free, shifts.at_random(rng), outcome.start, outcome.stop, journal=False).equity[kept]
        - paid
        for _ in range(copies_for([outcome], FEWEST_RANDOM, MOST_RANDOM))
    ]
    equity = pd.DataFrame(
        np.percentile(curves, [5, 50, 95], axis=0).T,
        index=outcome.equity.index[kept],
        columns=["low", "median", "high"],
    )
    beaten = sum(bool(curve[-1] < outcome.equity["equity"].iloc[-1] - A_CENT) for curve in curves)
    return RandomPolicies(len(curves), equity, beaten)


def _holding(outcome: Outcome, sides: np.ndarray) -> pd.Series:
    orders = np.zeros((len(sides), 3))
    orders[:, 0] = np.where(np.diff(sides, prepend=0), sides * typical_lots(outcome), np.nan)
    equity = equity_of(outcome.venue, orders, outcome.start, outcome.stop)
    return pd.Series(equity, index=outcome.equity.index)
