"""The live runner, driven from a file of bars in place of a terminal."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from foretick import progress, storage
from foretick.agent.inputs import Inputs
from foretick.agent.periods import Span
from foretick.deploy.identity import magic_number
from foretick.deploy.journal import JOURNAL_FILE, open_journal, read_journal
from foretick.deploy.journal_records import Started
from foretick.deploy.journal_report import claim_results, result_of
from foretick.deploy.paper_books import PaperBooks
from foretick.deploy.runner import Runner
from foretick.deploy.runner_policy import Policy, policy_of
from foretick.deploy.terminal import Rates, Terminal
from foretick.errors import StorageError
from foretick.market.bars import as_bars, bar_seconds, timeframe_name
from foretick.market.series import COLUMNS
from foretick.pipeline.backtest import Moment, Table
from foretick.pipeline.folder import Run
from foretick.pipeline.result import UNFINISHED, Result
from foretick.pipeline.testing import other_venue, unseen_span
from foretick.storage import PathLike
from foretick.trading.settings import Limits
from foretick.trading.venue import Venue


class ReplayedTerminal(PaperBooks):
    """It stands at a bar's open, and shows nothing of that bar but its opening quote."""

    def __init__(self, venue: Venue, span: Span, magic: int) -> None:
        super().__init__(venue, span.stop, venue.most_tickets(len(span)), magic, login=0)
        table = venue.bars[list(COLUMNS)].set_axis(self.stamps).rename_axis("time")
        self.rates = np.asarray(table.to_records())
        self.account.bar, self._quotes = span.start, 0

    def terminal_info(self) -> SimpleNamespace:
        return SimpleNamespace(connected=True, maxbars=len(self.rates) + 1)

    def symbol_info(self, name: str) -> SimpleNamespace:
        symbol = self.venue.symbol
        traded = ("calc_mode", "contract_size", "tick_size", "stops_level")
        plain = ("currency_base", "currency_profit", "volume_min", "volume_step", "volume_max")
        return SimpleNamespace(
            filling_mode=1,
            trade_tick_value=self._price_value * symbol.tick_size,
            **{f"trade_{field}": getattr(symbol, field) for field in traded},
            **{field: getattr(symbol, field) for field in plain},
        )

    def advance(self, bar: int) -> None:
        super().advance(bar)
        if bar < self.desk.stop:
            bid, spread = float(self.desk.tape.open[bar]), float(self.desk.tape.quoted_spread[bar])
            self.tick = SimpleNamespace(time=int(self.stamps[bar]), bid=bid, ask=bid + spread)

    def symbol_info_tick(self, name: str) -> SimpleNamespace:
        self._quotes += 1
        return SimpleNamespace(**vars(self.tick), time_msc=self._quotes)

    def copy_rates_from_pos(self, name: str, code: int, start: int, count: int) -> Rates:
        stop = self.account.bar + 1
        rates = self.rates[max(stop - count, 0) : stop].copy()
        rates[-1] = self.tick.time, *[self.tick.bid] * 4, 1, 0
        return rates

    def fill_spread(self) -> float:
        return float(self.desk.tape.open_spread[self.account.bar])


def replay(
    folder: PathLike,
    bars: Table,
    out: PathLike,
    *,
    test_from: Moment = None,
    test_to: Moment = None,
    convert: Table | None = None,
    overwrite: bool = False,
    inputs: Inputs | None = None,
    **reading: Any,
) -> Result:
    """Trade the run's test period through the live runner, and save its journal and results."""
    run = Run.open(folder, inputs)
    _claim(Path(out), overwrite)
    frame = as_bars(bars, **reading)
    # The run's own bars come with its own clock, conversion and finer bars.
    is_own = frame.equals(run.bars) and convert is None
    venue = run.venue if is_own else other_venue(run, frame, convert)
    if len(run.periods.test) and not (test_from or test_to):
        later = frame.index[frame.index > run.bars.index[run.periods.test.stop - 1]]
        test_to = later[0] if len(later) else None
    span = unseen_span(run, frame, test_from, test_to)
    digest = run.policy_record()["digest"]
    with storage.locked(out):
        storage.write_text(Path(out, UNFINISHED), "")
        Path(out, JOURNAL_FILE).unlink(missing_ok=True)
        drive(venue, span, policy_of(run, run.symbol), run.settings.limits, digest, out)
        result = result_of(
            read_journal(out), venue, trials=run.count_trials(frame.index[span.rows])
        )
        result.save(out)
    return result


def drive(
    venue: Venue, span: Span, policy: Policy, limits: Limits, digest: str, folder: PathLike
) -> None:
    """Write the journal of a runner that lives through `span`."""
    length = bar_seconds(venue.bars)
    magic = magic_number(venue.symbol.name, timeframe_name(length))
    replayed = ReplayedTerminal(venue, span, magic)
    stated = {"currency": venue.currency, "commission": venue.contract.commission}
    started = Started(
        mode="replay",
        time=int(replayed.stamps[span.start]),
        login=replayed.login,
        policy=digest,
        magic=magic,
        bar_seconds=length,
        symbol=venue.symbol,
        account=msgspec.structs.replace(venue.account, **stated),
        limits=limits,
        clock=venue.clock,
        synthetic=bool(venue.bars.attrs.get("synthetic")),
    )
    with (
        open_journal(folder, is_durable=False) as journal,
        progress.task("Replaying", len(span)) as advance,
        progress.shown_on(progress.Display()),
    ):
        runner = Runner(Terminal.of(replayed), journal, started, policy)
        replayed.advance(span.start)
        # A runner's first look only shows it which quote is old.
        runner.poll()
        for bar in range(span.start, span.stop):
            runner.poll()
            replayed.advance(bar + 1)
            advance(1)
        runner.account.record_deals(replayed.tick.time)
        runner.record_bars(replayed.rates[: span.stop])


def _claim(out: Path, overwrite: bool) -> None:
    """The journal of an account's real trading is never replaced."""
    has_journal = (out / JOURNAL_FILE).exists()
    starts = (
        [each for each in read_journal(out) if isinstance(each, Started)] if has_journal else []
    )
    if any(each.mode != "replay" for each in starts):
        raise StorageError(f"{out} holds a runner's journal. Give --out a folder of its own.")
    claim_results(out, overwrite or (has_journal and (out / UNFINISHED).exists()))
