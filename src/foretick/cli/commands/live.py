import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretick import progress
from foretick.cli import options
from foretick.cli.options import PATH, flag, given, together
from foretick.cli.reading_options import reading
from foretick.cli.terminal import show_json, show_result, show_rows

if TYPE_CHECKING:
    from foretick.deploy.terminal import Access

PASSWORD_VARIABLE = "FORETICK_MT5_PASSWORD"
_ACCESS = ("terminal", "login", "server", "bridge")
_SWITCHES = ("paper", "real_money", "ignore_verdict", "reset_limits")
_NOT_FOR_REPLAY = (*_ACCESS, *_SWITCHES, "symbol", "clock", "filling", "deviation")


def _switch(name: str, text: str) -> options.Decorator:
    return click.option(name, is_flag=True, default=None, help=text)


_folder = click.argument("folder", type=PATH, metavar="DIR")
_symbol = flag("--symbol", str, "NAME", "The broker's name for the symbol.  [default: the run's]")
_convert = flag("--convert", PATH, "BARS", "Conversion bars that cover these bars.")
_terminal = together(
    flag("--terminal", str, "PATH", "The terminal64.exe to use, if there are several."),
    flag("--login", int, "N", f"Account; the password is asked for, or in {PASSWORD_VARIABLE}."),
    flag("--server", str, "NAME", "The broker's server for --login."),
    flag("--bridge", str, "HOST:PORT", "Reach the terminal through an mt5linux server."),
)


def _bars(text: str) -> options.Decorator:
    return click.option("--bars", type=PATH, required=True, metavar="FILE", help=text)


def _access(flags: dict[str, Any]) -> "Access":
    from foretick.deploy.terminal import Access

    stated = {name: flags.pop(name) for name in _ACCESS if name in flags}
    if "login" in stated:
        prompt = "Password (empty: the one that the terminal has saved)"
        stated["password"] = os.environ.get(PASSWORD_VARIABLE)
        if stated["password"] is None:
            stated["password"] = click.prompt(prompt, "", True, show_default=False, err=True)
    return Access(**stated)


@click.command()
@_folder
@_switch("--paper", "Use the terminal's prices, and send no order.")
@_switch("--real-money", "Allow an account that holds real money.")
@_switch("--ignore-verdict", "Allow real money although the verdict is not edge.")
@_symbol
@flag("--out", PATH, "DIR2", "Folder for the journal.  [default: DIR/live-LOGIN or DIR/paper]")
@_switch("--reset-limits", "Let the daily loss and the drawdown count from now.")
@flag("--clock", str, "NAME", "The terminal's clock, such as utc+3.  [default: found]")
@flag("--filling", click.Choice(["fok", "ioc", "return"]), None, "[default: the symbol's]")
@flag("--deviation", click.IntRange(0), "POINTS", "Slippage accepted.  [default: the spread]")
@_terminal
@flag("--replay", PATH, "BARS", "Drive the runner from this file, over the run's test period.")
@_switch("--overwrite", "Replace an earlier replay.")
@options.test_period
@_convert
@reading
@options.as_json
def live(folder: Path, replay: Path | None, out: Path | None, as_json: bool, **flags: Any) -> None:
    """Trade a run's policy through a running MetaTrader 5 terminal.

    \b
    Example:
      foretick live runs/eurusd --paper
      foretick live runs/eurusd --replay EURUSD_H1.csv --out runs/replayed
    """
    flags = {name: value for name, value in given(flags).items() if value is not False}
    for name in (*flags, *["json"] * as_json):
        if (name in _NOT_FOR_REPLAY) == (replay is not None):
            use = "does not go with" if replay else "goes only with"
            raise click.UsageError(f"--{name.replace('_', '-')} {use} --replay.")
    if replay is not None:
        from foretick.deploy.replay import replay as replayed

        if out is None:
            raise click.UsageError("Give --out a folder for the replay's results.")
        show_result(replayed(folder, replay, out, **flags), out, as_json)
        return
    from foretick.deploy.live import live

    try:
        live(folder, _access(flags), out=out, **flags)
    except KeyboardInterrupt:
        progress.say("Stopped. An open position stays open, with its levels; start again to go on.")


@click.command()
@click.argument("folder", type=PATH, metavar="JOURNAL")
@options.out_folder
@options.as_json
def journal(folder: Path, out: Path, overwrite: bool, as_json: bool) -> None:
    """Make the usual report from a runner's journal, even while it trades.

    \b
    Example:
      foretick journal runs/eurusd/paper --out runs/paper-report
    """
    from foretick.deploy.journal_report import report_journal

    show_result(report_journal(folder, out, overwrite), out, as_json)


@click.command()
@_folder
@_bars("Closed bars, up to now.")
@flag("--lots", float, "LOTS", "The open position; negative is short.  [default: flat]")
@flag("--entry", float, "PRICE", "Its mean entry price.")
@flag("--stop-loss", float, "PRICE", "Its stop, which is only ever tightened.")
@flag("--take-profit", float, "PRICE", "Its take-profit.")
@flag("--age-hours", float, "HOURS", "How long it has been open.")
@flag("--equity", float, "MONEY", "The account's equity.  [default: the run's deposit]")
@flag("--spread", float, "POINTS", "The spread now.  [default: the run's costs]")
@_convert
@reading
@options.as_json
def decide(folder: Path, bars: Path, as_json: bool, **flags: Any) -> None:
    """Print lots and distances for the bar after a file's last.

    Every bar in the file counts as closed: leave out one that is still forming.

    \b
    Example:
      foretick decide runs/eurusd --bars EURUSD_H1.csv --lots 0.1 --entry 1.0850
    """
    from foretick.deploy.decide import decide

    decision = decide(folder, bars, **given(flags))
    if as_json:
        return show_json(decision)
    _show_figures(decision)
    click.echo("Hold these lots (negative is short) from the next open. Measure the distances from")
    click.echo("the bid for a long and the ask for a short; the prices are from the last close.")


@click.command()
@_folder
@click.argument("report", type=PATH)
@_bars("Bars from the same terminal, starting well before the first deal.")
@flag("--out", PATH, "FILE.csv", "Write the deals side by side.")
@options.overwrite
@options.test_period
@_convert
@reading
@options.as_json
def compare(
    folder: Path, report: Path, out: Path | None, overwrite: bool, as_json: bool, **flags: Any
) -> None:
    """Set a terminal's deals beside ours: missed trades, slippage, and real costs.

    REPORT is the Strategy Tester's report, or the account's history.

    \b
    Example:
      foretick compare runs/eurusd ReportTester.html --bars EURUSD_H1.csv
    """
    from foretick import storage
    from foretick.deploy.compare import compare

    if out is not None and out.exists() and not overwrite:
        raise click.UsageError(f"{out} exists. Choose another --out, or pass --overwrite.")
    comparison = compare(folder, report, **given(flags))
    if out is not None:
        storage.write_csv(out, comparison.table)
    if as_json:
        return show_json(comparison.summary)
    _show_figures(comparison.summary)
    click.echo("Missed: only we traded that bar and side. Extra: only the terminal did.")
    click.echo("Slippage is against our price, and positive is worse.")


@click.command()
@click.argument("symbol")
@click.argument("timeframe")
@click.option("--out", type=PATH, required=True, metavar="FILE.csv", help="File for the bars.")
@options.overwrite
@flag("--count", click.IntRange(2), "N", "How many bars.  [default: all that the terminal has]")
@_terminal
def fetch(symbol: str, timeframe: str, out: Path, **flags: Any) -> None:
    """Save closed bars, and the symbol's specification beside them, from a running terminal.

    \b
    Example:
      foretick fetch EURUSD H1 --out EURUSD_H1.csv
    """
    from foretick.deploy.fetch import fetch

    flags = given(flags)
    fetch(symbol, timeframe, out, _access(flags), **flags)


@click.command()
@click.argument("folder", type=PATH, metavar="[DIR]", required=False)
@_symbol
@_terminal
def doctor(folder: Path | None, symbol: str | None, **flags: Any) -> None:
    """Check the terminal, its account and, given DIR, their fit to a run. Sends no order.

    \b
    Example:
      foretick doctor runs/eurusd
    """
    from foretick.deploy.doctor import diagnose

    checks = diagnose(folder, _access(given(flags)), symbol=symbol)
    show_rows({check.subject: check.found for check in checks})
    if problems := [check.problem for check in checks if check.problem]:
        raise click.UsageError("\n".join(problems))
    click.echo("Nothing stands in the way.")


def _show_figures(figures: dict[str, Any]) -> None:
    show_rows({name.replace("_", " ").capitalize(): _shown(each) for name, each in figures.items()})


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items())
    if isinstance(value, float):
        return f"{value:.8f}".rstrip("0").rstrip(".")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
