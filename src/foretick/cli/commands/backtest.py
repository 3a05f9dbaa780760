from pathlib import Path
from typing import Any

import click

from foretick import progress
from foretick.cli import options
from foretick.cli.account_options import account
from foretick.cli.reading_options import reading
from foretick.cli.terminal import show_result


@click.command()
@click.argument("bars", type=options.PATH)
@click.option(
    "--decisions",
    type=options.PATH,
    required=True,
    metavar="FILE",
    help="A table of time, lots, stop_loss and take_profit.",
)
@options.out_folder
@options.test_period
@options.flag("--trials", int, "N", "How many strategies you tried on these bars.  [default: 1]")
@account
@reading
@options.as_json
def backtest(bars: Path, decisions: Path, out: Path, as_json: bool, **flags: Any) -> None:
    """Trade anyone's decisions on BARS, and judge the result.

    A row of the decisions means: at the open of the bar with this stamp, bring the position to
    these lots (negative is short) and set these prices (empty: none).

    \b
    Example:
      foretick backtest EURUSD_H1.csv --decisions mine.csv --out runs/mine
    """
    from foretick.pipeline.backtest import backtest

    result = backtest(bars, decisions, out=out, **options.given(flags))
    venue = result.outcome.venue
    for line in (*venue.bars.attrs["notes"], *venue.describe()):
        progress.say(line)
    show_result(result, out, as_json)
