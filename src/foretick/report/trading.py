"""The report of a test: its findings put into words, tables and charts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from foretick.evidence.baselines import FAST_BARS, SLOW_BARS
from foretick.evidence.costs import HIGHEST_MULTIPLE
from foretick.evidence.findings import POLICY, Findings
from foretick.report.content import NOT_DEFINED, Banner, Candles, Chart, Section
from foretick.report.page import render
from foretick.report.statistics import labelled

CANDLES_SHOWN = 3_000
TRADES_SHOWN = 2_000


def trading_report(
    title: str,
    summary: Mapping[str, Any],
    findings: Findings,
    sections: Iterable[Section],
    settings: Mapping[str, Any],
) -> str:
    """`sections` go between the results and the description of data and settings."""
    about_trades = (_luck, _candles, _costs, _calendar) if summary["trades"] else ()
    return render(
        title,
        verdict_banner(summary),
        [
            _equity(findings),
            *(section(findings) for section in about_trades),
            _statistics(summary),
            *sections,
            _data(findings),
            Section("Settings", facts=dict(_flat(settings))),
        ],
    )


def verdict_banner(summary: Mapping[str, Any]) -> Banner:
    return Banner(
        summary["verdict_sentence"],
        label=summary["verdict"],
        figures=headline(summary),
        subtitle=scope(summary),
        synthetic=summary["synthetic"],
        warning=summary["warning"] or "",
    )


def scope(summary: Mapping[str, Any]) -> str:
    return (
        f"{summary['symbol']} {summary['timeframe']}, {summary['bars']:,} bars from "
        f"{summary['first']} to {summary['last']}, "
        f"deposit {summary['deposit']:,.2f} {summary['currency']}"
    )


def headline(summary: Mapping[str, Any]) -> dict[str, str]:
    factor = summary["profit_factor"]
    return {
        f"Net profit, {summary['currency']}": f"{summary['net_profit']:+,.2f}",
        "Return": f"{summary['return_percent']:+.2f}%",
        "Largest drawdown": f"{summary['equity_drawdown_relative_percent']:.2f}%",
        "Trades": f"{summary['trades']:,}",
        "Profit factor": NOT_DEFINED if factor is None else f"{factor:.2f}",
        "Sharpe ratio (daily)": f"{summary['sharpe']:.2f}",
    }


def _equity(findings: Findings) -> Section:
    return Section(
        "Equity",
        f"After all costs, beside two simple policies that trade {findings.lots:g} lots, this "
        "policy's typical size, under the same costs. One buys and holds. The other is long while "
        f"the mean of the last {FAST_BARS} closes lies above that of the last {SLOW_BARS}, and "
        "short while it lies below.",
        table=findings.comparison,
        charts=[
            Chart("Equity", "line", findings.curves, y_label=findings.currency, wide=True),
            Chart("Drawdown", "line", findings.drawdowns, y_label="% below the peak", wide=True),
        ],
    )


def _luck(findings: Findings) -> Section:
    random = findings.random
    name = "Random policies"
    band = random.equity.set_axis([f"{name}_low", name, f"{name}_high"], axis=1)
    band.insert(0, POLICY, findings.curves[POLICY])
    return Section(
        "Against luck",
        f"This policy beat {random.beaten} of {random.count} random policies with the "
        "same turnover. Each takes the same positions and levels at a random time, long and short "
        "swapped in half of them, and pays the same costs. Nine in ten stay inside the band.",
        charts=[Chart("Equity among random policies", "line", band, y_label=findings.currency)],
    )


def _candles(findings: Findings) -> Section:
    outcome = findings.outcome
    bars = outcome.venue.bars.iloc[outcome.start : outcome.stop]
    trades = outcome.trades.tail(TRADES_SHOWN)
    # A few bars past the last exit show what followed it.
    end = bars.index.searchsorted(trades["close_time"].iloc[-1]) + 10
    first = (
        bars.index.searchsorted(trades["close_time"].iloc[0])
        if len(trades) < len(outcome.trades)
        else 0
    )
    shown = bars.iloc[first:end].tail(CANDLES_SHOWN)
    trades = trades[trades["close_time"] >= shown.index[0]]
    text = "Drag the chart to move through time. Candles are bids; a buy is filled at the ask."
    if len(trades) < len(outcome.trades):
        text += f" It holds the last {len(trades):,} trades; trades.csv has them all."
    return Section("Trades", text, charts=[Candles("Entries and exits", shown, trades)])


def _costs(findings: Findings) -> Section:
    paid, sensitivity = findings.costs, findings.sensitivity
    if not any(paid.values()):
        finding = "No costs were paid. No broker offers that."
    elif sensitivity.break_even is None:
        finding = f"It still makes money at {HIGHEST_MULTIPLE} times these costs."
    elif sensitivity.break_even == 0:
        finding = "It makes no money even without costs."
    else:
        finding = f"It breaks even at {sensitivity.break_even:.2f} times these costs."
    names = {0.0: "No costs", 0.5: "Half", 1.0: "As tested", 2.0: "Twice"}
    profits = pd.Series(sensitivity.net_profit).round(2).rename(names).to_frame("Net profit")
    return Section(
        "Costs",
        f"{finding} The same orders were traded again with the spread, commission and "
        "swap scaled together.",
        charts=[
            Chart(
                "Costs paid",
                "bar",
                pd.Series(paid).rename(str.capitalize).round(2).to_frame("Paid"),
                y_label=findings.currency,
            ),
            Chart(
                "Net profit at other costs", "bar", profits, y_label=findings.currency, signed=True
            ),
        ],
        notes=findings.outcome.venue.costs.describe(),
    )


def _calendar(findings: Findings) -> Section:
    parts = [("By month", findings.by_month, "")]
    if len(findings.by_hour) > 1:
        parts.append(("By hour", findings.by_hour, "Hour, on the file's clock"))
    charts = [
        Chart(
            title,
            "bar",
            profit.round(2).to_frame("Profit"),
            x_label,
            findings.currency,
            signed=True,
        )
        for title, profit, x_label in parts
    ]
    text = "Changes of equity after costs. If one month or one hour earns it all, be suspicious."
    return Section("When it earned", text, charts=charts)


def _statistics(summary: Mapping[str, Any]) -> Section:
    return Section(
        "Statistics",
        "By MetaTrader's formulas, with equity taken at each bar's close. The conventional Sharpe "
        "ratio uses every day's change of equity. MetaTrader's tester uses bars and skips those "
        "without a change, which flatters a policy that is mostly flat.",
        facts=labelled(summary),
    )


def _data(findings: Findings) -> Section:
    outcome = findings.outcome
    bars = outcome.venue.bars
    source = bars.attrs.get("source") or "a table"
    return Section(
        "Data and account",
        f"{len(bars):,} bars were read from {source}, from {bars.index[0]} to {bars.index[-1]}.",
        notes=[*bars.attrs.get("notes", ()), *outcome.venue.describe(), *outcome.notes],
    )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", "not set" if value is None else str(value)
