"""Do the positions beat themselves at random times? Riding a trend or a tight target does not."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr

from foretick.evidence.performance import trading_days
from foretick.evidence.shifts import Shifts, copies_for
from foretick.trading.backtest import Outcome
from foretick.trading.playback import Rows, play

PIECES = 64
FEWEST_COPIES, MOST_COPIES = 39, 399
ENOUGH_AS_GOOD = 20
# Below this share of a test's daily swings, a gain is the rounding of money.
ROUNDING = 1e-3


def timing_p_value(outcomes: Sequence[Outcome], seed: int) -> float:
    """The chance that a shifted copy times the market as well as the outcomes themselves."""
    timers = [_Timer(outcome) for outcome in outcomes]
    day = pd.factorize(np.concatenate([timer.days for timer in timers]))[0]
    sharing = np.bincount(day)

    def score(gains_of: Callable[[_Timer], np.ndarray]) -> float:
        # A ratio, so that a copy which spends less time in the market is no easier to beat.
        parts = np.concatenate([gains_of(timer) for timer in timers], axis=1)
        gains, swings = (np.bincount(day, part) / sharing for part in parts)
        scale = math.sqrt(gains @ gains + ROUNDING**2 * (swings @ swings))
        return gains.sum() / scale if scale else 0.0

    own = score(_Timer.own_gains)
    count = copies_for(outcomes, FEWEST_COPIES, MOST_COPIES)
    copies, as_good = np.empty(count), 0
    for copy in range(count):
        copies[copy] = score(partial(_Timer.copy_gains, seed=(seed, copy)))
        as_good += int(copies[copy] >= own - ROUNDING)
        if as_good == ENOUGH_AS_GOOD:
            return as_good / (1 + copy)  # Besag and Clifford's early stop.
    p_value = (1 + as_good) / (1 + count)
    if as_good:
        return p_value
    # Ranks stop at 1 / (copies + 1), which many trials would use up. A score scatters by about 1.
    scatter = max(copies.std(ddof=1), 1.0) * math.sqrt(1 + 1 / count)
    return min(p_value, float(stdtr(count - 1, (copies.mean() - own) / scatter)))


class _Timer:
    """Daily gains from timing: before costs, and beyond what the mean position would have made.

    Copies trade for free, or else merely avoiding the dear hours would beat them.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._shifts = outcome, Shifts(outcome)
        self._free = outcome.venue.with_cost_scale(0.0)
        self.days, self._firsts = trading_days(outcome)
        self._lasts = np.r_[self._firsts[1:], outcome.stop - outcome.start] - 1
        tested = slice(outcome.start, outcome.stop)
        bars = outcome.venue.bars.iloc[tested]
        moves = np.diff(bars["close"].to_numpy(), prepend=bars["open"].iloc[0])
        self._market = np.add.reduceat(moves * outcome.venue.price_value[tested], self._firsts)

    def own_gains(self) -> np.ndarray:
        gains = self._gains(self._shifts.unmoved())
        gains[0] -= self._dear_hours() / self._free.deposit / len(self.days)
        return gains

    def copy_gains(self, seed: tuple[int, int]) -> np.ndarray:
        return self._gains(self._shifts.shuffled(PIECES, np.random.default_rng(seed)))

    def _gains(self, orders: Rows) -> np.ndarray:
        """The gains from timing, then the whole changes, as shares of the deposit."""
        start, stop = self._outcome.start, self._outcome.stop
        played = play(self._free, orders, start, stop, journal=False, log=True)
        equity, held = played.equity, played.log[:, 3]
        deposit = self._free.deposit
        changes = np.diff(equity[self._lasts], prepend=deposit)
        return np.stack([changes - held.mean() * self._market, changes]) / deposit

    def _dear_hours(self) -> float:
        """What buying at wide spreads cost. The bid dips then, which looks like skill for free."""
        outcome, venue = self._outcome, self._outcome.venue
        buys = outcome.deals[outcome.deals["side"] == "buy"]
        bar = venue.bars.index.searchsorted(buys["time"])
        extra = venue.costs.open[bar] - venue.costs.open[outcome.start : outcome.stop].mean()
        return max(float(buys["lots"].to_numpy() @ (extra * venue.price_value[bar])), 0.0)
