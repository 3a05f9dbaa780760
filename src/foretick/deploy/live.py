"""A run's policy, trading through a running terminal."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import msgspec
import numpy as np

from foretick import progress, storage
from foretick.agent.inputs import Inputs
from foretick.deploy import terminal_checks as checks
from foretick.deploy.identity import magic_number, standing
from foretick.deploy.journal import JOURNAL_FILE, Journal, open_journal
from foretick.deploy.journal_records import Mode, Reset, Started
from foretick.deploy.paper import PaperAccount
from foretick.deploy.runner import Manner, Runner
from foretick.deploy.runner_policy import policy_of
from foretick.deploy.terminal import Access, Terminal, Time
from foretick.deploy.terminal_codes import FILLINGS, HEDGING, timeframe_code
from foretick.errors import SettingsError, StorageError, unknown_name
from foretick.market.bars import bar_seconds, timeframe_name
from foretick.market.timeframes import DAY
from foretick.pipeline.folder import Run
from foretick.pipeline.result import SYNTHETIC_WARNING
from foretick.storage import PathLike
from foretick.trading.planner import FOREVER

_RECENT_BARS = 250


def live(
    folder: PathLike,
    access: Access | None = None,
    *,
    paper: bool = False,
    real_money: bool = False,
    ignore_verdict: bool = False,
    symbol: str | None = None,
    out: PathLike | None = None,
    clock: str | None = None,
    filling: str | None = None,
    deviation: int | None = None,
    reset_limits: bool = False,
    inputs: Inputs | None = None,
    goes_on: Callable[[], bool] = lambda: True,
    timer: Time = time,
) -> None:
    """Trade until `goes_on()` is false. The other arguments are the flags of `foretick live`."""
    if filling not in (None, *FILLINGS):
        raise unknown_name("filling mode", str(filling), FILLINGS)
    run = Run.open(folder, inputs)
    record, length = standing(run), bar_seconds(run.bars)
    timeframe_code(length)
    terminal = Terminal(access or Access(), timer)
    with ExitStack() as stack:
        stack.callback(terminal.close)
        terminal.connect()
        account, info = terminal.call("account_info"), terminal.select(symbol or run.symbol.name)
        found = list(checks.fit_checks(run.venue, info, account))
        if not paper:
            checks.check_switches(account, record, real_money, ignore_verdict)
            found += checks.permission_checks(terminal.call("terminal_info"), account)
        for check in found:
            if check.problem:
                raise SettingsError(check.problem)
        started = _started(run, terminal, account, info, "paper" if paper else "live", clock)
        policy = policy_of(run, started.symbol)

        home = Path(out or run.file("paper" if paper else f"live-{account.login}"))
        if not paper:
            _claim_position(stack, started)
        journal = stack.enter_context(open_journal(home))
        _check_continues(journal, started)
        if reset_limits:
            journal.write(Reset())
        if paper:
            terminal = Terminal.of(PaperAccount(terminal, started, home), timer)

        money = "on paper" if paper else "REAL MONEY" if checks.is_real_money(account) else "demo"
        for line in (
            *[SYNTHETIC_WARNING] * record.synthetic,
            f"[{record.verdict}] {record.sentence}",
            f"Trading {info.name} {timeframe_name(length)} on account {account.login} ({money}), "
            f"magic number {started.magic}",
            *(f"Currency: {each.found}" for each in found if each.subject == "Currency"),
            started.clock.describe(),
            *_limit_lines(started, journal),
            f"Journal: {home / JOURNAL_FILE}. Stop with Ctrl-C.",
        ):
            progress.say(line)
        manner = Manner(filling, deviation, _calm_spread(run))
        Runner(terminal, journal, started, policy, manner).run(goes_on)


def _started(
    run: Run, terminal: Terminal, account: Any, info: Any, mode: Mode, clock: str | None
) -> Started:
    venue, length = run.venue, bar_seconds(run.bars)
    symbol = checks.broker_symbol(run.symbol, info)
    settings = msgspec.structs.replace(
        venue.account,
        currency=account.currency,
        deposit=venue.deposit if account.currency == venue.currency else account.balance or None,
        hedging=account.margin_mode == HEDGING,
        commission=venue.contract.commission or None,
    )
    return Started(
        mode=mode,
        time=terminal.call("symbol_info_tick", info.name).time,
        login=account.login,
        policy=run.policy_record()["digest"],
        magic=magic_number(run.symbol.name, timeframe_name(length)),
        bar_seconds=length,
        symbol=symbol,
        account=settings,
        limits=run.settings.limits,
        clock=checks.terminal_clock(terminal, venue, symbol, clock),
        synthetic=False,
    )


def _claim_position(stack: ExitStack, started: Started) -> None:
    """Runners of two folders would share a magic number, and undo each other's orders."""
    try:
        name = f"foretick-live-{started.login}-{started.magic}"
        stack.enter_context(storage.locked(Path(gettempdir(), name)))
    except StorageError as error:
        raise StorageError(
            f"Another runner is trading this symbol and timeframe on account {started.login}. "
            "Stop it first."
        ) from error


def _check_continues(journal: Journal, started: Started) -> None:
    def subject(each: Started) -> str:
        bars = f"{each.symbol.name} {timeframe_name(each.bar_seconds)}"
        return f"{each.mode} trading of {bars} on account {each.login}"

    earlier = journal.memory.started
    if earlier is not None and subject(earlier) != subject(started):
        raise StorageError(
            f"{journal.path} records {subject(earlier)}, and this is {subject(started)}. Give "
            "--out another folder."
        )


def _limit_lines(started: Started, journal: Journal) -> list[str]:
    limits = msgspec.structs.asdict(started.limits)
    stated = [f"{name.replace('_', ' ')} {value:g}" for name, value in limits.items() if value]
    is_halted = journal.memory.guard.halted_until == FOREVER
    halted = "The drawdown has reached its limit: nothing is opened until you pass --reset-limits."
    return [f"Limits: {', '.join(stated)}", *[halted] * is_halted]


def _calm_spread(run: Run) -> float:
    """Daily bars open at the rollover, and were tested at a spread that comes somewhat later."""
    if bar_seconds(run.bars) < DAY:
        return math.inf
    return float(np.median(run.venue.costs.open[-_RECENT_BARS:]))
