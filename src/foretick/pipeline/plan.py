"""Everything that a run is, settled and checked before any training."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike as AnyPath
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import torch

from foretick.agent.features import PERIOD, bar_tensor, true_range
from foretick.agent.filters import moving_mean
from foretick.agent.inputs import Inputs, check_inputs
from foretick.agent.outlook import history_needed
from foretick.agent.periods import Periods, Span, cut_periods
from foretick.agent.sizing import NEAREST_STOP
from foretick.errors import DataError, SettingsError
from foretick.market.bars import READING_KEYS, as_bars, bar_seconds, timeframe_name
from foretick.market.clock import Clock
from foretick.market.symbols import Symbol, resolve_symbol
from foretick.pipeline.backtest import Table, tested_range
from foretick.pipeline.settings import RunSettings, run_settings
from foretick.settings import Settings, build
from foretick.storage import TIME_FORMAT, PathLike
from foretick.trading.deal_layout import lay_deals
from foretick.trading.venue import Venue, build_venue

FEWEST_TRAINING_BARS = 300
TESTED_SHARE = 0.2
_LIBRARIES = ("foretick", "torch", "numpy", "pandas", "numba")
_RECENT_BARS = 1000

Files = PathLike | Sequence[PathLike]


class Trial(Settings, frozen=True):
    """A policy, by its digest, that has been tested on a symbol between two times."""

    policy: str
    symbol: str
    first: str
    last: str

    @classmethod
    def on(cls, policy: str, symbol: Symbol, stamps: pd.DatetimeIndex) -> "Trial":
        return cls(policy, symbol.name, *stamps[[0, -1]].strftime(TIME_FORMAT))

    def overlaps(self, other: "Trial") -> bool:
        return self.symbol == other.symbol and self.first <= other.last and other.first <= self.last


def count_tries(own: Sequence[Trial], earlier: Sequence[Trial]) -> int:
    """How many policies have been tested on any of the bars of `own`, itself included."""
    return len({each.policy for each in (*earlier, *own) if any(map(each.overlaps, own))})


class Manifest(Settings, frozen=True):
    """The content of run.json."""

    settings: RunSettings
    symbol: Symbol
    clock: Clock
    periods: Periods
    # The SHA-256 and the `attrs` of each stored table: bars, and any of convert, finer and deals.
    tables: dict[str, dict[str, Any]]
    # The mean size of each of the user's own inputs.
    inputs: dict[str, float]
    has_own_reward: bool
    versions: dict[str, str]
    # Every test made in this folder, by earlier runs too.
    trials: tuple[Trial, ...] = ()

    @property
    def identity(self) -> bytes:
        """Equal for two commands that ask for the same run."""
        digests = {name: table["sha256"] for name, table in self.tables.items()}
        parts = self.settings, self.symbol, self.periods, self.inputs, self.has_own_reward, digests
        return msgspec.json.encode(parts, order="sorted")


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    tables: Mapping[str, pd.DataFrame]

    def venue(self) -> Venue:
        manifest, tables = self.manifest, self.tables
        return build_venue(
            tables["bars"],
            manifest.symbol,
            manifest.settings.account,
            convert=tables.get("convert"),
            finer=tables.get("finer"),
            clock=manifest.clock,
        )


def plan_run(
    bars: Table,
    *,
    symbol: PathLike | Symbol | None = None,
    convert: Table | None = None,
    finer: Table | None = None,
    deals: Files = (),
    deals_shift: float | str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    inputs: Inputs | None = None,
    has_own_reward: bool = False,
    untested: bool = False,
    **flags: Any,
) -> Plan:
    """With `untested`, the policy learns through the newest bar and has no test period."""
    reading = {key: flags.pop(key) for key in READING_KEYS if key in flags}
    settings = run_settings(config, flags)
    frame = as_bars(bars, **reading)
    periods = _periods(frame, settings, untested)
    tables = {"bars": frame}
    tables |= {
        k: as_bars(v) for k, v in {"convert": convert, "finer": finer}.items() if v is not None
    }
    extras: dict[str, Any] = {name: tables.get(name) for name in ("convert", "finer")}
    venue = build_venue(frame, resolve_symbol(symbol, frame), settings.account, **extras)
    _check_movement(frame, periods.known)
    _check_deposit(venue, settings, periods.known)
    if deals:
        tables["deals"] = laid_deals(deals, venue, periods, deals_shift)

    inputs = inputs or {}
    known = bar_tensor(frame.iloc[: periods.known.stop])
    sizes = check_inputs(inputs, known, history_needed(settings.encoder))
    manifest = Manifest(
        settings=settings,
        symbol=venue.symbol,
        clock=build(Clock, venue.clock),
        periods=periods,
        tables={name: describe_table(table) for name, table in tables.items()},
        inputs=dict(zip(inputs, sizes, strict=True)),
        has_own_reward=has_own_reward,
        versions={name: version(name) for name in _LIBRARIES},
    )
    return Plan(manifest, tables)


def describe_table(table: pd.DataFrame) -> dict[str, Any]:
    rows = pd.util.hash_pandas_object(table.set_axis(table.index.as_unit("s"))).to_numpy()
    return {"sha256": hashlib.sha256(rows.tobytes()).hexdigest(), "attrs": dict(table.attrs)}


def laid_deals(files: Files, venue: Venue, periods: Periods, shift: Any) -> pd.DataFrame:
    """Each history's decisions by bar. None reaches the evidence: deals are picked in hindsight."""
    parts, notes = [], []
    for number, path in enumerate([files] if isinstance(files, str | AnyPath) else files):
        laid = lay_deals(path, venue, periods.fitted.start, periods.fitted.stop, shift)
        times = venue.bars.index[laid.start : laid.stop]
        parts.append(pd.DataFrame(laid.decisions, times, ["lots", "stop", "take"]))
        parts[-1]["history"] = number
        notes.append({"note": laid.note, "used": laid.used, "left_out": laid.left_out})
    table = pd.concat(parts)
    table.attrs = {"histories": notes}
    return table


def _periods(bars: pd.DataFrame, settings: RunSettings, untested: bool) -> Periods:
    source, count = bars.attrs.get("source", "The table of bars"), len(bars)
    history, gap = history_needed(settings.encoder), settings.encoder.horizon
    needed = FEWEST_TRAINING_BARS + 10 * gap
    advice = (
        "Export a longer period from MetaTrader (View > Symbols > Bars; first raise "
        '"Max bars in chart")'
    )
    if count < history + needed + 2:
        least = math.ceil((history + needed) / (1 - TESTED_SHARE))
        raise DataError(
            f"{source} has too few bars: {count:,} of {timeframe_name(bar_seconds(bars))}, "
            f"where a run needs {least:,} and does better with many thousands. {advice}."
        )
    test = Span(count, count)
    if not untested:
        end = bars.index.searchsorted(settings.test_to) if settings.test_to else count
        default = int(end * (1 - TESTED_SHARE))
        test = Span(*tested_range(bars, settings.test_from, settings.test_to, default))
    first = int(bars.index.searchsorted(settings.train_from)) if settings.train_from else 0
    starts = bars.index[min(test.start, count - 1)]
    if settings.train_from and first >= test.start:
        raise SettingsError(
            f"Training from {settings.train_from} would overlap the test, which starts at "
            f"{starts}. Give a --train-from before the test, or a later --test-from."
        )
    first = max(first, history)
    if test.start - first < needed:
        raise DataError(
            f"{source} has too few bars to train on before the test starts at {starts}: "
            f"{max(test.start - first, 0):,} after a warm-up of {history}, where {needed:,} are "
            f"needed. {advice}, or start the test later or the training earlier."
        )
    return cut_periods(first, test, gap)


def _check_movement(bars: pd.DataFrame, span: Span) -> None:
    if np.count_nonzero(np.diff(bars["open"].to_numpy()[span.rows])) < len(span) / 20:
        raise DataError(
            f"The prices are constant on nearly all bars from {bars.index[span.start]} to "
            f"{bars.index[span.stop - 1]}, so there is nothing to learn. Check the export, or "
            "build longer bars with --timeframe."
        )


def _check_deposit(venue: Venue, settings: RunSettings, known: Span) -> None:
    """Refuse a run in which the usual recent bar could not carry the minimum lot."""
    symbol, limits, policy = venue.symbol, settings.limits, settings.policy
    if limits.max_lots and limits.max_lots < symbol.volume_min:
        raise SettingsError(
            f"--max-lots is {limits.max_lots:g}, under {symbol.name}'s minimum lot of "
            f"{symbol.volume_min:g}, so nothing could be traded."
        )
    recent = slice(max(known.start, known.stop - _RECENT_BARS), known.stop)
    atr = moving_mean(true_range(bar_tensor(venue.bars.iloc[recent])), PERIOD)
    stops = min(NEAREST_STOP, policy.stop) * atr
    if policy.style == "article":
        stops = torch.full_like(atr, policy.stop * symbol.point / 2)
    spread, value = np.median(venue.costs.quoted[recent]), venue.price_value[known.stop - 1]
    losses = symbol.volume_min * ((stops + spread) * value + 2 * venue.costs.commission)
    risk = limits.risk or 100
    if losses.median() > venue.deposit * risk / 100:
        ample = float(losses.quantile(0.95)) * 100 / risk
        unit = 10 ** (math.floor(math.log10(ample)) - 1)
        raise SettingsError(
            f"The minimum lot of {symbol.name}, {symbol.volume_min:g}, would lose about "
            f"{losses.median():,.2f} {venue.currency} at its stop, more than {risk:g}% of a "
            f"deposit of {venue.deposit:,.10g}. It needs --deposit "
            f"{math.ceil(ample / unit) * unit:.10g}, or a higher --risk."
        )
