"""Making one checked plan into many, and telling them apart."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from foretick import progress
from foretick.market.bars import READING_KEYS
from foretick.pipeline.plan import Plan, Trial
from foretick.pipeline.settings import RunSettings
from foretick.settings import build
from foretick.storage import TIME_FORMAT
from foretick.trading.venue import Venue, build_venue


def replanning_flags(plan: Plan, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The `flags` that made `plan`, with its files already read."""
    rest = {name: value for name, value in flags.items() if name not in READING_KEYS}
    tables = {name: table for name, table in plan.tables.items() if name != "deals"}
    return {**rest, **tables, "symbol": plan.manifest.symbol}


def changed(plan: Plan, **fields: Any) -> Plan:
    """`plan` with other `fields` in its manifest."""
    return Plan(msgspec.structs.replace(plan.manifest, **fields), plan.tables)


def with_seed(plan: Plan, seed: int) -> Plan:
    return changed(plan, settings=build(RunSettings, plan.manifest.settings, {"seed": seed}))


def fingerprint(plan: Plan) -> str:
    """Changes with the bars and settings, but not with a file's name or a library's version."""
    return hashlib.sha256(plan.manifest.identity).hexdigest()


def trial_of(policy: str, plan: Plan, start: int, stop: int) -> Trial:
    """A test of `policy` on the plan's bars from `start` up to `stop`."""
    ends = plan.tables["bars"].index[[start, stop - 1]].strftime(TIME_FORMAT)
    return Trial(policy, plan.manifest.symbol.name, *ends)


def count_tries(own: Sequence[Trial], earlier: Sequence[Trial]) -> int:
    """How many policies have been tested on any of the bars of `own`, itself included."""
    return len({each.policy for each in (*earlier, *own) if any(map(each.overlaps, own))})


def venue_of(plan: Plan) -> Venue:
    manifest, tables = plan.manifest, plan.tables
    return build_venue(
        tables["bars"],
        manifest.symbol,
        manifest.settings.account,
        convert=tables.get("convert"),
        finer=tables.get("finer"),
        clock=manifest.clock,
    )


def announce_market(plan: Plan) -> None:
    """What was mended and assumed, before hours go into it."""
    for line in (*plan.tables["bars"].attrs["notes"], *venue_of(plan).describe()):
        progress.say(line)
