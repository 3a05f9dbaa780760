"""Making one checked plan into many, and telling them apart."""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from foretick import progress
from foretick.market.bars import READING_KEYS
from foretick.pipeline.plan import Plan, Trial
from foretick.pipeline.settings import RunSettings
from foretick.settings import build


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
    return Trial.on(policy, plan.manifest.symbol, plan.tables["bars"].index[start:stop])


def announce_market(plan: Plan) -> None:
    """What was mended and assumed, before hours go into it."""
    for line in (*plan.tables["bars"].attrs["notes"], *plan.venue().describe()):
        progress.say(line)
