"""Why a terminal will not trade, one check at a time. Nothing is ever sent."""

from collections.abc import Iterator
from contextlib import closing

import pandas as pd

from foretick.deploy import terminal_checks as checks
from foretick.deploy.terminal import Access, Terminal
from foretick.deploy.terminal_checks import Check
from foretick.deploy.terminal_codes import HEDGING, SYMBOL_FULL, filling_of
from foretick.errors import ForetickError
from foretick.storage import PathLike

_TRADE_MODES = ("disabled", "long only", "short only", "close only", "full")


def diagnose(
    folder: PathLike | None = None, access: Access | None = None, *, symbol: str | None = None
) -> list[Check]:
    """Check the terminal and its account and, given a run's folder, their fit to that run."""
    found: list[Check] = []
    with closing(Terminal(access or Access())) as terminal:
        try:
            for check in _checks(terminal, folder, symbol):
                found.append(check)
        except ForetickError as error:
            found.append(Check("Next step" if found else "Terminal", "failed", str(error)))
    return found


def _checks(terminal: Terminal, folder: PathLike | None, symbol: str | None) -> Iterator[Check]:
    terminal.connect(tries=1)
    state = terminal.call("terminal_info")
    yield Check("Terminal", f"build {state.build}, at most {state.maxbars:,} bars in a chart")
    offline = "The terminal has no connection to the broker. Log in, and check the network."
    yield Check("Connection", "on") if state.connected else Check("Connection", "off", offline)
    account = terminal.call("account_info")
    money = "real money" if checks.is_real_money(account) else "demo"
    kind = "hedging" if account.margin_mode == HEDGING else "netting"
    equity = f"equity {account.equity:,.2f} {account.currency}"
    yield Check("Account", f"{account.login} at {account.server}: {money}, {kind}, {equity}")
    yield from checks.permission_checks(state, account)
    if folder is not None:
        yield from _run_checks(terminal, folder, symbol)
    elif symbol is not None:
        yield from _symbol_checks(terminal, symbol)


def _symbol_checks(terminal: Terminal, symbol: str) -> Iterator[Check]:
    info, tick = terminal.select(symbol), terminal.call("symbol_info_tick", symbol)
    mode = _TRADE_MODES[min(info.trade_mode, SYMBOL_FULL)]
    limited = f"Trading in {symbol} is {mode}. The broker may offer it under another name."
    yield Check("Symbol's trading", mode, limited * (info.trade_mode != SYMBOL_FULL))
    lots = f"{info.volume_min:g} to {info.volume_max:g} lots"
    stops = f"stops level {info.trade_stops_level} points"
    yield Check("Orders", f"{lots}, filling {filling_of(info.filling_mode)}, {stops}")
    moment = pd.Timestamp(tick.time, unit="s")
    yield Check("Last quote", f"{tick.bid:.10g} / {tick.ask:.10g} at {moment}, server time")


def _run_checks(terminal: Terminal, folder: PathLike, symbol: str | None) -> Iterator[Check]:
    from foretick.agent.outlook import history_needed
    from foretick.deploy.identity import standing
    from foretick.market.bars import bar_seconds
    from foretick.pipeline.folder import Run

    run = Run.open(folder)
    yield Check("Verdict", standing(run).verdict)
    name = symbol or run.symbol.name
    info = terminal.select(name)
    yield from checks.fit_checks(run.venue, info, terminal.call("account_info"))
    yield from _symbol_checks(terminal, name)
    needed = history_needed(run.settings.encoder)
    closed = max(len(terminal.rates(name, bar_seconds(run.bars), needed + 1)) - 1, 0)
    short = f"A decision reads {needed} closed bars. Open the symbol's chart and scroll back."
    yield Check("History", f"{closed} of {needed} closed bars", short * (closed < needed))
    clock = checks.terminal_clock(terminal, run.venue, checks.broker_symbol(run.symbol, info), None)
    yield Check(*clock.describe().split(": ", 1))
