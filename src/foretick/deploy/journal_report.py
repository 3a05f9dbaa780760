"""The usual report, from what a runner really did."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from foretick.deploy import journal_records as lines
from foretick.deploy.journal import read_journal
from foretick.deploy.journal_outcome import of_kind, outcome_of
from foretick.deploy.terminal_codes import ACTION_DEAL
from foretick.errors import StorageError
from foretick.pipeline.folder import MANIFEST_FILE
from foretick.pipeline.result import Result, claim_folder
from foretick.report.content import Section
from foretick.storage import PathLike
from foretick.trading.venue import Venue

_TITLES = {"live": "Live trading", "paper": "Paper trading", "replay": "Replay"}
_LABELS = {
    "decisions": "Decisions",
    "requests": "Requests sent",
    "mean_slippage_points": "Mean slippage, points (positive is worse)",
    "worst_slippage_points": "Worst slippage, points",
    "mean_spread_points": "Mean spread at the deals, points",
}


def report_journal(
    journal: PathLike, out: PathLike | None = None, overwrite: bool = False
) -> Result:
    """Judge the deals in a runner's journal. With `out`, the result files are written there."""
    records = read_journal(journal)
    if out is not None:
        claim_results(out, overwrite)
    result = result_of(records)
    if out is not None:
        result.save(out)
    return result


def claim_results(out: PathLike, overwrite: bool) -> None:
    """A run's own results hold its verdict, and are never replaced from a journal."""
    if Path(out, MANIFEST_FILE).exists():
        raise StorageError(f"{out} holds a run. Give --out a folder of its own.")
    claim_folder(out, overwrite)


def result_of(
    records: Sequence[lines.Record], venue: Venue | None = None, trials: int = 1
) -> Result:
    outcome = outcome_of(records, venue)
    starts = of_kind(records, lines.Started)
    started, figures = starts[-1], _execution(records, starts[-1])
    answers = Counter(each.text for each in of_kind(records, lines.Answered))
    shortfalls = Counter(each.note for each in of_kind(records, lines.Finished) if each.note)
    section = Section(
        "Execution",
        "Trades, profit and equity are the account's own deals under this policy's magic number; "
        "a position still open is valued at the last close. The spread paid, the other policies "
        "and the test of timing use the tester's costs on the same bars.",
        facts={label: figures[key] for key, label in _LABELS.items()},
        notes=[
            *(f"Answered {text}: {count:,}" for text, count in answers.most_common()),
            *(f"Short of the order, as {note}: {count:,}" for note, count in shortfalls.items()),
        ],
    )
    policies = list(dict.fromkeys(each.policy for each in starts))
    return Result(
        outcome,
        title=f"{_TITLES[started.mode]} of {started.symbol.name}",
        trials=trials,
        sections=[section],
        extra_summary={"mode": started.mode, "policies": policies, "execution": figures},
        settings={"account": outcome.venue.account, "limits": started.limits},
    )


def _execution(records: Sequence[lines.Record], started: lines.Started) -> dict[str, Any]:
    sent = of_kind(records, lines.Sent)
    spreads = [e.spread / started.symbol.point for e in sent if e.request["action"] == ACTION_DEAL]
    slips = [each.slippage for each in of_kind(records, lines.Settled) if each.slippage is not None]
    return {
        "decisions": len(of_kind(records, lines.Decided)),
        "requests": len(sent),
        "mean_slippage_points": round(fmean(slips), 2) if slips else None,
        "worst_slippage_points": max(slips, default=None),
        "mean_spread_points": round(fmean(spreads), 2) if spreads else None,
    }
