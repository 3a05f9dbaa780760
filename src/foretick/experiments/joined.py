"""Several accounts as one: each symbol and seed trades an equal share of the deposit."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

from foretick.evidence.performance import daily_changes, drawdown_percent, sharpe
from foretick.evidence.verdict import Verdict, judge
from foretick.market.bars import bar_seconds
from foretick.pipeline.result import SYNTHETIC_WARNING, Result
from foretick.report.content import Chart, Section
from foretick.report.page import render
from foretick.report.statistics import labelled
from foretick.report.trading import headline, scope, verdict_banner
from foretick.storage import TIME_FORMAT
from foretick.trading.statistics import deal_statistics, equity_statistics, holding_times

_SHARED_OUT = ["lots", "profit", "commission", "swap"]
_NAMES = ["symbol", "timeframe", "seed"]
_FIGURES = ["trades", "net_profit", "sharpe", "equity_drawdown_relative_percent", "verdict"]
_COSTS = ["spread_paid", "net_profit_at_half_costs", "net_profit_at_twice_costs"]


class JoinedResult(Result):
    """The mean of `accounts`, which hold the same deposit. Each has its own `outcome`."""

    def __init__(
        self,
        accounts: Sequence[Result],
        *,
        title: str,
        sections: Sequence[Section],
        extra_summary: Mapping[str, Any],
    ) -> None:
        self.accounts, self.title, self.sections = accounts, title, sections
        self._extra_summary = extra_summary
        self._venue = accounts[0].outcome.venue

    @cached_property
    def trades(self) -> pd.DataFrame:
        """Lots and money are the account's times its `share`, so they add up to the mean curve."""
        return self._stacked([each.trades for each in self.accounts], "close_time")

    @cached_property
    def equity(self) -> pd.DataFrame:
        curves = [self._aligned(name).mean(axis=1).rename(name) for name in ("balance", "equity")]
        return pd.concat(curves, axis=1).round(8)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """As each account sent them, so that its rows can be traded again."""
        tables = [each.decisions.assign(**_names(each)) for each in self.accounts]
        return pd.concat(tables).sort_index(kind="stable")

    @cached_property
    def verdict(self) -> Verdict:
        return _judged(self.accounts)

    @cached_property
    def summary(self) -> dict[str, Any]:
        verdict, deposit, equity = self.verdict, self._venue.deposit, self.equity["equity"]
        own = pd.DataFrame([each.summary for each in self.accounts])
        deals = self._stacked([each.outcome.deals for each in self.accounts], "time")
        seconds = min(bar_seconds(each.outcome.venue.bars) for each in self.accounts)
        return {
            "verdict": verdict.label,
            "verdict_sentence": verdict.sentence,
            "warning": next(iter(own["warning"].dropna()), None),
            "synthetic": bool(own["synthetic"].any()),
            **{name: ", ".join(own[name].unique()) for name in ("symbol", "timeframe")},
            "first": equity.index[0].strftime(TIME_FORMAT),
            "last": equity.index[-1].strftime(TIME_FORMAT),
            "bars": len(equity),
            "days": verdict.days,
            "currency": self._venue.currency,
            **deal_statistics(deals, deposit),
            "return_percent": float(100 * (equity.iloc[-1] / deposit - 1)),
            "sharpe": sharpe(self._daily),
            **equity_statistics(equity.to_numpy(), deposit, seconds),
            **holding_times(self.trades),
            **own[_COSTS].mean().round(6).to_dict(),
            **{key: getattr(verdict, key) for key in ("trials", "p_profit", "p_timing", "p_loss")},
            "foretick_version": version("foretick"),
            "accounts": own[_NAMES + _FIGURES].to_dict("records"),
            "symbols": self._symbols,
            **self._extra_summary,
        }

    def report(self) -> str:
        summary = self.summary
        symbols = Section(
            "Symbols",
            "Each symbol's seeds, averaged and judged alone. The best of several symbols looks "
            "better than it is: trust the joined verdict.",
            figure_table(summary["symbols"]),
        )
        accounts = Section(
            "Accounts",
            "Each has its full report, with costs and settings, in its folder under training.",
            figure_table(summary["accounts"]),
            notes=self._notes,
        )
        statistics = Section("Statistics", "Of the mean account.", facts=labelled(summary))
        shown = [self._curves(), symbols, accounts, *self.sections, statistics]
        return render(self.title, verdict_banner(summary), shown)

    def __repr__(self) -> str:
        summary = self.summary
        lines = [
            figure_table(summary["symbols"]).to_string(index=False),
            f"The mean of {len(self.accounts)} accounts: {scope(summary)}",
            *(f"  {label:<22}{value:>14}" for label, value in headline(summary).items()),
            *self._notes,
            *[SYNTHETIC_WARNING] * summary["synthetic"],
            f"[{summary['verdict']}] {summary['verdict_sentence']}",
            *filter(None, [summary["warning"]]),
        ]
        return "\n".join(lines)

    @property
    def _notes(self) -> list[str]:
        return [f"{_label(each)}: {note}" for each in self.accounts for note in each.outcome.notes]

    @cached_property
    def _daily(self) -> pd.Series:
        return _mean_daily(self.accounts)

    @cached_property
    def _symbols(self) -> list[dict[str, Any]]:
        groups: dict[tuple[str, str], list[Result]] = {}
        for each in self.accounts:
            groups.setdefault((each.summary["symbol"], each.summary["timeframe"]), []).append(each)
        rows = []
        for (symbol, timeframe), seeds in groups.items():
            daily = _mean_daily(seeds)
            verdict = self.verdict if len(groups) == 1 else _judged(seeds)
            figures = {"net_profit": round(float(daily.sum()), 6), "sharpe": sharpe(daily)}
            names = {"symbol": symbol, "timeframe": timeframe, "seeds": len(seeds)}
            rows.append({**names, "trades": verdict.trades, **figures, "verdict": verdict.label})
        return rows

    def _curves(self) -> Section:
        mean, currency = self.equity["equity"], self._venue.currency
        curves = pd.concat([mean.rename("Mean"), self._aligned("equity")], axis=1)
        drawdown = drawdown_percent(mean, self._venue.deposit).to_frame("Mean")
        months = self._daily.resample("MS").sum().round(2).to_frame("Profit")
        return Section(
            "Equity",
            f"After all costs. The mean is what {len(self.accounts)} equal shares of the deposit "
            "would have made. Accounts that share a day are not more evidence: the verdict "
            "counts that day, and its trades, once.",
            charts=[
                Chart("Equity", "line", curves, y_label=currency, wide=True),
                Chart("Drawdown", "line", drawdown, y_label="% below the peak"),
                Chart("By month", "bar", months, y_label=currency, signed=True),
            ],
        )

    def _aligned(self, column: str) -> pd.DataFrame:
        """An account holds its deposit before its first bar, and stands still between bars."""
        curves = {_label(each): each.equity[column] for each in self.accounts}
        return pd.concat(curves, axis=1, sort=True).ffill().fillna(self._venue.deposit)

    def _stacked(self, tables: Sequence[pd.DataFrame], time: str) -> pd.DataFrame:
        named = [t.assign(**_names(each)) for t, each in zip(tables, self.accounts, strict=True)]
        table = pd.concat(named).sort_values(time, kind="stable", ignore_index=True)
        table["share"] = 1 / len(tables)
        table[_SHARED_OUT] = (table[_SHARED_OUT] / len(tables)).round(10)
        return table


def figure_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows of a summary, for people to read."""
    table = pd.DataFrame(rows).round(2)
    names = {"sharpe": "Sharpe", "equity_drawdown_relative_percent": "drawdown, %"}
    return table.rename(columns=lambda name: names.get(name, name.replace("_", " ")))


def _judged(accounts: Sequence[Result]) -> Verdict:
    return judge([each.outcome for each in accounts], trials=accounts[0].findings.trials)


def _names(account: Result) -> dict[str, Any]:
    return {name: account.summary[name] for name in _NAMES}


def _label(account: Result) -> str:
    return "{symbol} {timeframe}, seed {seed}".format(**_names(account))


def _mean_daily(accounts: Sequence[Result]) -> pd.Series:
    changes = pd.concat([daily_changes(each.outcome) for each in accounts])
    return changes.groupby(level=0).sum() / len(accounts)
