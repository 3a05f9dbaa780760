"""A test's result by day, month and hour, and the conventional Sharpe ratio."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from foretick.market.timeframes import DAY
from foretick.trading.backtest import Outcome
from foretick.trading.statistics import TRADING_DAYS

YEAR_DAYS = 365.25
SATURDAY = 5


def bar_changes(outcome: Outcome) -> pd.Series:
    """The change of equity over each tested bar, after all costs."""
    equity = outcome.equity["equity"]
    changes = np.diff(equity.to_numpy(), prepend=outcome.venue.deposit)
    return pd.Series(changes, index=equity.index)


def trading_days(outcome: Outcome) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """The days tested, each ending at the rollover, and the place of each day's first bar."""
    day = outcome.venue.server_seconds[outcome.start : outcome.stop] // DAY
    firsts = np.r_[0, np.flatnonzero(np.diff(np.maximum.accumulate(day))) + 1]
    return pd.DatetimeIndex(pd.to_datetime(day[firsts], unit="D"), name="day"), firsts


def daily_changes(outcome: Outcome) -> pd.Series:
    """The change of equity over each trading day, in the account's money."""
    return daily_changes_of(outcome.equity, outcome)["equity"]


def daily_changes_of(curves: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """The same for any curves of equity over the outcome's bars."""
    days, firsts = trading_days(outcome)
    closes = curves.iloc[np.r_[firsts[1:] - 1, -1]].to_numpy()
    changes = np.diff(closes, axis=0, prepend=outcome.venue.deposit)
    return pd.DataFrame(changes, index=days, columns=curves.columns)


def daily_returns(outcomes: Sequence[Outcome]) -> pd.Series:
    """Each day's change as a share of the deposit, averaged over the outcomes that cover it."""
    shares = [daily_changes(each) / each.venue.deposit for each in outcomes]
    return pd.concat(shares).groupby(level=0).mean()


def sharpe(daily: pd.Series | np.ndarray) -> float:
    """Mean over standard deviation of daily changes, scaled to a year; 0 if they do not vary."""
    changes = np.asarray(daily, dtype=float)
    if len(changes) < 2 or not np.ptp(changes):
        return 0.0
    return float(changes.mean() / changes.std(ddof=1) * math.sqrt(_steps_a_year(daily)))


def profit_by_month(outcome: Outcome) -> pd.Series:
    changes = bar_changes(outcome)
    months = changes.groupby(changes.index.to_period("M")).sum()
    return months.set_axis(months.index.to_timestamp())


def profit_by_hour(outcome: Outcome) -> pd.Series:
    changes = bar_changes(outcome)
    return changes.groupby(changes.index.hour).sum()


def drawdown_percent(equity: pd.Series, deposit: float) -> pd.Series:
    """How far equity lies below its highest value so far, as a negative percentage."""
    return 100 * (equity / equity.cummax().clip(lower=deposit) - 1)


def _steps_a_year(daily: pd.Series | np.ndarray) -> float:
    days = getattr(daily, "index", None)
    if not isinstance(days, pd.DatetimeIndex):
        return TRADING_DAYS
    usual_step = days.diff().median().days
    if usual_step > 4:  # Weekly or monthly bars.
        return YEAR_DAYS / usual_step
    return YEAR_DAYS if (days.day_of_week >= SATURDAY).mean() > 0.2 else TRADING_DAYS
