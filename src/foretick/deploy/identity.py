"""Which positions are a policy's own, and what may be said for it before it trades."""

import json
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from foretick.pipeline.folder import Run

UNTESTED = "untested"
_LOWEST_MAGIC = 1_000_000_000


class Standing(NamedTuple):
    verdict: str
    """`edge`, `no-evidence`, `loses` or `untested`."""
    sentence: str
    synthetic: bool
    learned_through: int
    """The stamp of the last bar before the test period, in seconds on the server's clock."""


def magic_number(symbol_name: str, timeframe: str) -> int:
    """The mark on a policy's orders, for the run's symbol and a timeframe such as `H1`.

    It does not depend on the weights, so a retrained policy takes over the open position. It
    fits a signed 32-bit integer, and stays clear of the small numbers that people choose.
    """
    return _LOWEST_MAGIC + zlib.crc32(f"{symbol_name} {timeframe}".upper().encode()) % _LOWEST_MAGIC


def standing(run: "Run") -> Standing:
    """A verdict counts only if it was reached on the policy that the folder holds now."""
    summary = _summary(run)
    verdict, sentence = UNTESTED, "This policy has not been tested on unseen bars."
    if summary.get("policy") == run.policy_record()["digest"] and summary.get("verdict"):
        verdict, sentence = str(summary["verdict"]), str(summary.get("verdict_sentence", ""))
    last = run.periods.test.start - 1
    return Standing(
        verdict,
        sentence,
        bool(run.bars.attrs.get("synthetic")) or run.symbol.kind == "synthetic",
        int(run.clock.server_seconds(run.bars.index[last : last + 1])[0]),
    )


def _summary(run: "Run") -> dict[str, Any]:
    try:
        summary = json.loads(run.file("summary.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}
