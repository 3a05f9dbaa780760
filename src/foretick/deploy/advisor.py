"""The source of a run's Expert Advisor, and the cases that it tests itself on."""

import re
import textwrap
import zlib
from collections.abc import Sequence

import jinja2
import numpy as np
import pandas as pd

from foretick.agent.outlook import history_needed
from foretick.deploy.identity import magic_number, standing
from foretick.deploy.onnx_graph import ExportError
from foretick.deploy.onnx_policy import Case
from foretick.deploy.runner_watch import ENTRY_SHARE, LONGEST_WAIT_FOR_CALM
from foretick.market.clock import NEW_YORK, Clock
from foretick.market.timeframes import DAY, HOUR, MINUTE, bar_seconds, epoch_seconds, timeframe_name
from foretick.pipeline.folder import Run
from foretick.pipeline.result import SYNTHETIC_WARNING
from foretick.trading.step import ACCOUNT_FIELDS

MODEL_FILE = "policy.onnx"
SELF_TEST_FILE = "selftest.bin"
# The most that #resource takes in terminals before build 5572.
RESOURCE_LIMIT = 128_000_000
SELF_TEST_CASES = 8

_TIMEFRAMES = (
    *(f"M{minutes}" for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
    *(f"H{hours}" for hours in (1, 2, 3, 4, 6, 8, 12)),
    *("D1", "W1", "MN1"),
)
# The advisor's rules of summer time, each with a zone that follows it and that zone's winter hours.
_SUMMER_TIMES = {
    "CLOCK_AMERICAN": (NEW_YORK, -5),
    "CLOCK_EUROPEAN": ("Europe/London", 0),
    "CLOCK_FIXED": ("UTC", 0),
}
_WEDNESDAYS = pd.date_range("2024-01-10 12:00", periods=52, freq="7D")


def advisor_name(run: Run) -> str:
    """Such as `foretick_EURUSD_H1`. Refuses a timeframe that MetaTrader has no chart for."""
    timeframe = timeframe_name(bar_seconds(run.bars))
    if timeframe not in _TIMEFRAMES:
        raise ExportError(
            f"{run.path} was trained on {timeframe} bars, and MetaTrader has no such chart. "
            f"Train with --timeframe and one of {', '.join(_TIMEFRAMES)}."
        )
    return f"foretick_{re.sub('[^A-Za-z0-9]+', '_', run.symbol.name)[:24]}_{timeframe}"


def advisor_source(run: Run, *, is_embedded: bool) -> str:
    """MQL5, in ASCII. A model that is not embedded is read from the terminal's Files folder."""
    symbol, record, length = run.symbol, standing(run), bar_seconds(run.bars)
    timeframe = timeframe_name(length)
    summer_time, winter_hours = _broker_clock(run.clock)
    verdict = [SYNTHETIC_WARNING] * record.synthetic + textwrap.wrap(record.sentence, 100)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["literal"] = string_literal
    return templates.get_template("advisor.mq5.jinja").render(
        model_file=MODEL_FILE,
        model_path=f"{advisor_name(run)}\\{MODEL_FILE}",
        is_embedded=is_embedded,
        self_test_file=SELF_TEST_FILE,
        cases=SELF_TEST_CASES,
        mark=_mark(run),
        history=history_needed(run.settings.encoder),
        account_fields=len(ACCOUNT_FIELDS),
        title=f"foretick {symbol.name} {timeframe}, verdict: {record.verdict}",
        verdict="\n".join(verdict),
        has_edge=record.verdict == "edge",
        standing=record,
        symbol=symbol,
        broker_symbol="" if symbol.kind == "synthetic" else symbol.name,
        timeframe=timeframe,
        magic=magic_number(symbol.name, timeframe),
        limits=run.settings.limits,
        commission=run.venue.costs.commission,
        summer_time=summer_time,
        winter_hours=winter_hours,
        spread_points=round(np.median(run.venue.costs.open[-100:]) / symbol.point),
        entry_share=ENTRY_SHARE,
        # A daily bar opens at the rollover, whose spread the test did not pay.
        wait_minutes=LONGEST_WAIT_FOR_CALM // MINUTE if length >= DAY else 0,
    )


def self_test_bytes(run: Run, cases: Sequence[Case]) -> bytes:
    """The policy's mark, then cases from the shortest position to the longest, all in float64."""
    ordered = sorted(cases, key=lambda case: case.decision[0])
    chosen = (
        ordered[place] for place in np.linspace(0, len(cases) - 1, SELF_TEST_CASES, dtype=int)
    )
    parts = [part.ravel() for case in chosen for part in (*case.feed.values(), case.decision)]
    return np.concatenate([[_mark(run)], *parts]).astype("<f8").tobytes()


def string_literal(text: str) -> str:
    """`text` as an MQL5 constant, in which nothing can end the string or the line."""

    def escaped(match: re.Match[str]) -> str:
        plain = {"\n": "\\n", '"': '\\"', "\\": "\\\\"}
        # MQL5's characters have 16 bits, and its escape takes at most four digits.
        return plain.get(match[0], f"\\x{min(ord(match[0]), 0xFFFD):04X}")

    return '"' + re.sub(r'[^ -~]|["\\]', escaped, text) + '"'


def _mark(run: Run) -> int:
    """Ties an advisor, and the verdict that it shows, to the files of its own policy."""
    return zlib.crc32(str(run.policy_record()["digest"]).encode()) >> 1


def _broker_clock(clock: Clock) -> tuple[str, float]:
    """The two clock inputs' defaults: the clock of the run's bars, if a broker can have it."""
    if clock.origin == "assumed":
        return "CLOCK_UNCHANGED", 2
    on_server = clock.server_seconds(_WEDNESDAYS)
    winter_hours = 2 + float(epoch_seconds(_WEDNESDAYS)[0] - on_server[0]) / HOUR
    for rule, (zone, zone_hours) in _SUMMER_TIMES.items():
        candidate = Clock(zone, winter_hours - zone_hours)
        if np.array_equal(candidate.server_seconds(_WEDNESDAYS), on_server):
            return rule, winter_hours
    return "CLOCK_AMERICAN", 2
