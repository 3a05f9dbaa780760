"""What a test gives back, and the five files that it is saved as."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from foretick import progress, storage
from foretick.errors import StorageError
from foretick.evidence.findings import Findings
from foretick.evidence.verdict import Verdict
from foretick.market.bars import bar_seconds, timeframe_name
from foretick.report.content import Section
from foretick.report.trading import headline, scope, trading_report
from foretick.settings import to_dict
from foretick.storage import PathLike
from foretick.trading.backtest import Outcome

RESULT_FILES = ("decisions.csv", "trades.csv", "equity.csv", "report.html", "summary.json")
# Marks half-written results as ours: a lone decisions.csv may well be the user's own.
UNFINISHED = ".unfinished"
SYNTHETIC_WARNING = "Synthetic market: this result says nothing about any real market."


class Result:
    """A tested policy. Nothing is worked out until it is asked for."""

    def __init__(
        self,
        outcome: Outcome,
        *,
        title: str,
        trials: int = 1,
        sections: Sequence[Section] = (),
        extra_summary: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.outcome, self.title, self.sections = outcome, title, sections
        self.findings = Findings(outcome, trials)
        self._extra_summary, self._settings = extra_summary or {}, settings or {}

    @property
    def trades(self) -> pd.DataFrame:
        return self.outcome.trades

    @property
    def equity(self) -> pd.DataFrame:
        return self.outcome.equity

    @property
    def decisions(self) -> pd.DataFrame:
        return self.outcome.decisions

    @property
    def verdict(self) -> Verdict:
        return self.findings.verdict

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        venue, verdict, findings = self.outcome.venue, self.verdict, self.findings
        sensitivity = findings.sensitivity
        return {
            "verdict": verdict.label,
            "verdict_sentence": verdict.sentence,
            "warning": findings.warning,
            "synthetic": bool(venue.bars.attrs.get("synthetic")),
            "symbol": venue.symbol.name,
            "timeframe": timeframe_name(bar_seconds(venue.bars)),
            "first": self.equity.index[0].strftime(storage.TIME_FORMAT),
            "last": self.equity.index[-1].strftime(storage.TIME_FORMAT),
            "bars": len(self.equity),
            "days": verdict.days,
            "currency": venue.currency,
            **findings.statistics,
            "spread_paid": round(findings.costs["spread"], 6),
            "net_profit_at_half_costs": round(sensitivity.net_profit[0.5], 6),
            "net_profit_at_twice_costs": round(sensitivity.net_profit[2.0], 6),
            "break_even_cost_multiple": sensitivity.break_even,
            "trials": verdict.trials,
            "p_profit": verdict.p_profit,
            "p_timing": verdict.p_timing,
            "p_loss": verdict.p_loss,
            "orders": dict(self.outcome.counts),
            "foretick_version": version("foretick"),
            **self._extra_summary,
        }

    def report(self) -> str:
        """The content of report.html."""
        settings = to_dict(self._settings)
        return trading_report(self.title, self.summary, self.findings, self.sections, settings)

    def save(self, folder: PathLike) -> None:
        """Write the result files. While summary.json is there, the other four belong to it."""
        summary, page = self.summary, self.report()
        decisions, trades, equity, report, last = (Path(folder, name) for name in RESULT_FILES)
        marker = Path(folder, UNFINISHED)
        with storage.locked(folder):
            storage.write_text(marker, "")
            _remove(last)
            storage.write_csv(decisions, self.decisions)
            storage.write_csv(trades, self.trades, index=False)
            storage.write_csv(equity, self.equity)
            storage.write_text(report, page)
            storage.write_json(last, summary)
            _remove(marker)

    def announce(self) -> None:
        """Say the main figures and the verdict."""
        for line in str(self).splitlines():
            progress.say(line)

    def __repr__(self) -> str:
        summary = self.summary
        lines = [
            scope(summary),
            *(f"  {label:<22}{value:>14}" for label, value in headline(summary).items()),
            *self.outcome.notes,
            *([SYNTHETIC_WARNING] if summary["synthetic"] else []),
            f"[{summary['verdict']}] {summary['verdict_sentence']}",
            *([summary["warning"]] if summary["warning"] else []),
        ]
        return "\n".join(lines)


def claim_folder(folder: PathLike, overwrite: bool) -> None:
    """Refuse `folder` if saving there could replace anything of value. Changes nothing."""
    path = Path(folder)
    try:
        names = {entry.name.removesuffix(storage.PARTIAL_SUFFIX) for entry in path.iterdir()}
    except FileNotFoundError:
        return
    except OSError as error:
        raise StorageError(f"Cannot use {path} as a folder: {error.strerror}.") from error
    if UNFINISHED in names:
        names -= {UNFINISHED, *RESULT_FILES}
    names.discard(storage.LOCK_NAME)
    if names and not overwrite:
        found = "results" if RESULT_FILES[-1] in names else f"other files, such as {min(names)}"
        raise StorageError(
            f"{path} already holds {found}. Choose another folder with --out, or pass "
            "--overwrite to replace the result files and keep everything else."
        )


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot replace {path}: {error.strerror}.") from error
