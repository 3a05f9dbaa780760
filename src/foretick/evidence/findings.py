"""Everything that is worked out about one test, each part only when it is asked for."""

from functools import cached_property

import pandas as pd

from foretick.evidence import baselines, performance
from foretick.evidence.costs import CostSensitivity, cost_sensitivity, costs_paid
from foretick.evidence.verdict import Verdict, judge
from foretick.market.bars import bar_seconds
from foretick.trading.backtest import Outcome
from foretick.trading.statistics import Figures, deal_statistics, equity_statistics, holding_times

POLICY = "This policy"
SUSPECT_SHARPE = 5


class Findings:
    def __init__(self, outcome: Outcome, trials: int = 1) -> None:
        self.outcome, self.trials = outcome, trials
        self.deposit, self.currency = outcome.venue.deposit, outcome.venue.currency

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.outcome, trials=self.trials)

    @property
    def warning(self) -> str | None:
        """The tester cannot know what a decision was made from, but look-ahead shows."""
        sharpe, is_real = (
            self.statistics["sharpe"],
            not self.outcome.venue.bars.attrs.get("synthetic"),
        )
        if is_real and self.verdict.label == "edge" and sharpe > SUSPECT_SHARPE:
            return (
                f"A Sharpe ratio of {sharpe:.1f} is rarely real. Check that the costs are your "
                "broker's, and that no decision uses the close, high or low of the bar whose "
                "stamp it carries: it is traded at that bar's open."
            )
        return None

    @cached_property
    def statistics(self) -> Figures:
        outcome = self.outcome
        equity, seconds = outcome.equity["equity"].to_numpy(), bar_seconds(outcome.venue.bars)
        return {
            **deal_statistics(outcome.deals, self.deposit),
            "return_percent": float(100 * (equity[-1] / self.deposit - 1)),
            "sharpe": performance.sharpe(performance.daily_changes(outcome)),
            **equity_statistics(equity, self.deposit, seconds),
            **holding_times(outcome.trades),
        }

    @cached_property
    def costs(self) -> dict[str, float]:
        return costs_paid(self.outcome)

    @cached_property
    def sensitivity(self) -> CostSensitivity:
        return cost_sensitivity(self.outcome)

    @cached_property
    def lots(self) -> float:
        """The size that the simple policies trade."""
        return baselines.typical_lots(self.outcome)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The equity of the policy, and of the simple ones."""
        curves = {
            POLICY: self.outcome.equity["equity"],
            "Buy and hold": baselines.buy_and_hold(self.outcome),
            "Moving averages": baselines.moving_average(self.outcome),
        }
        return pd.DataFrame(curves, copy=False)

    @cached_property
    def drawdowns(self) -> pd.DataFrame:
        return self.curves.apply(performance.drawdown_percent, deposit=self.deposit)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """A row for each of `curves`."""
        daily = performance.daily_changes_of(self.curves, self.outcome)
        columns = {
            "Net profit": self.curves.iloc[-1] - self.deposit,
            "Sharpe ratio": daily.apply(performance.sharpe),
            "Drawdown, %": self.drawdowns.min().abs(),
        }
        return pd.DataFrame(columns).round(2)

    @cached_property
    def random(self) -> baselines.RandomPolicies:
        return baselines.random_policies(self.outcome)

    @cached_property
    def by_month(self) -> pd.Series:
        return performance.profit_by_month(self.outcome)

    @cached_property
    def by_hour(self) -> pd.Series:
        return performance.profit_by_hour(self.outcome)
