"""Edge or luck: one label and one sentence for one test, or for several joined by day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from foretick.evidence.bootstrap import p_above_zero
from foretick.evidence.performance import daily_returns, trading_days
from foretick.evidence.timing import timing_p_value
from foretick.trading.backtest import Outcome

Label = Literal["edge", "no-evidence", "loses"]

LEVEL = 0.05
FEWEST_DAYS = 60
FEWEST_TRADES = 30
FEWEST_DAYS_TO_RESAMPLE = 10
RUIN = 0.5  # Share of the deposit lost.


@dataclass(frozen=True)
class Verdict:
    """P-values are two-sided, so luck alone passes a test in one direction 2.5% of the time.

    They are None where a test was not reached. The first two allow for `trials`.
    """

    days: int
    trades: int
    trials: int
    gain: float  # As a share of the deposit.
    p_profit: float | None = None
    p_timing: float | None = None
    p_loss: float | None = None

    @property
    def label(self) -> Label:
        if _passes(self.p_profit) and _passes(self.p_timing):
            return "edge"
        return "loses" if _passes(self.p_loss) else "no-evidence"

    @property
    def sentence(self) -> str:
        record = f"over {_some(self.days, 'trading day')} and {_some(self.trades, 'trade')}"
        tries = f", counting {self.trials:,} tries on these bars" if self.trials > 1 else ""
        profit, timing, loss = map(_p, (self.p_profit, self.p_timing, self.p_loss))
        if self.label == "edge":
            return (
                f"An edge: {record}, the profit after costs is more than luck explains ({profit}) "
                f"and beats the same positions at random times ({timing}){tries}."
            )
        if self.label == "loses":
            short = ", though the test is too short to say more" * (self.days < FEWEST_DAYS)
            return f"It loses: {record}, the loss is more than bad luck explains ({loss}){short}."
        if self.days < FEWEST_DAYS:
            tested = _some(self.days, "trading day")
            reason = f"a test of {tested} is too short to judge ({FEWEST_DAYS} are needed)"
        elif self.trades < FEWEST_TRADES:
            reason = f"{record} there are too few trades to judge ({FEWEST_TRADES} are needed)"
        elif self.p_timing is not None:
            reason = (
                f"{record} it made money, but does not clearly beat the same positions at random "
                f"times ({timing}{tries}), so the market's trend or luck can explain the profit"
            )
        elif self.gain > 0:
            reason = f"{record} it made money, but no more than luck could ({profit}{tries})"
        else:
            reason = (
                f"{record} it lost {abs(self.gain):.1%} of the deposit, which could be bad luck"
            )
        return f"No evidence of an edge: {reason}."


def judge(outcomes: Sequence[Outcome] | Outcome, *, trials: int = 1, seed: int = 0) -> Verdict:
    """Judge unseen bars. `trials` is how many policies have been tried on these same bars.

    Folds follow each other. Seeds and symbols that share a day are averaged: they are not more
    days, nor more trades.
    """
    joined = [outcomes] if isinstance(outcomes, Outcome) else list(outcomes)
    daily = daily_returns(joined).to_numpy()
    days, trades = len(daily), _count_trades(joined)
    rng = np.random.default_rng(seed)
    p_profit = p_timing = p_loss = None
    if trades and days >= FEWEST_DAYS_TO_RESAMPLE:
        p_profit = _two_sided(p_above_zero(daily, rng), trials)
        p_loss = _two_sided(p_above_zero(-daily, rng))
    if all(map(_is_ruined, joined)):
        # Ruin cuts the record down to a few days, too few to resample. Its trades are many.
        results = (each.trades[["profit", "commission", "swap"]].sum(axis=1) for each in joined)
        p_loss = _two_sided(max(p_above_zero(-each.to_numpy(), rng) for each in results))
    if _passes(p_profit) and days >= FEWEST_DAYS and trades >= FEWEST_TRADES:
        p_timing = _two_sided(timing_p_value(joined, seed), trials)
    return Verdict(days, trades, trials, float(daily.sum()), p_profit, p_timing, p_loss)


def _passes(p_value: float | None) -> bool:
    return p_value is not None and p_value <= LEVEL


def _is_ruined(outcome: Outcome) -> bool:
    left = outcome.equity["equity"].iloc[-1] / outcome.venue.deposit
    return left <= 1 - RUIN and len(outcome.trades) >= FEWEST_TRADES


def _two_sided(p_value: float, trials: int = 1) -> float:
    """Twice the chance that the best of `trials` unrelated tries goes this far (Sidak)."""
    return min(2 * (1 - (1 - p_value) ** trials), 1.0)


def _count_trades(outcomes: Sequence[Outcome]) -> int:
    by_day = []
    for outcome in outcomes:
        days, firsts = trading_days(outcome)
        closed = outcome.equity.index.searchsorted(outcome.trades["close_time"])
        day = np.searchsorted(firsts, closed, side="right") - 1
        by_day.append(pd.Series(np.bincount(day, minlength=len(days)), index=days))
    total = pd.concat(by_day).groupby(level=0).mean().sum()
    return max(round(total), int(total > 0))


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _p(value: float | None) -> str:
    return f"p = {value:.2g}" if value and value >= 0.001 else "p < 0.001"
