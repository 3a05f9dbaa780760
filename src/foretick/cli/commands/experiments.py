"""Many runs with one report."""

from pathlib import Path
from typing import Any

import click

from foretick.cli import options
from foretick.cli.account_options import account
from foretick.cli.reading_options import reading
from foretick.cli.terminal import show_result

_many_runs = options.together(
    options.out_folder,
    options.flag("--workers", int, "N", "Runs at once.  [default: one for each core, up to 4]"),
    options.flag("--ray", str, "ADDRESS", "Do the runs on this Ray cluster."),
    options.flag("--train-from", str, "DATE", "First date or time learned from."),
    options.test_period,
    options.training,
    options.deals,
    account,
    reading,
    options.as_json,
)


@click.command()
@click.argument("bars", type=options.PATH, nargs=-1, required=True)
@options.flag("--folds", int, "N", "Policies trained in turn.  [default: 5, or fewer on few bars]")
@click.option("--rolling", is_flag=True, help="Train each on as many bars as the first, not all.")
@options.flag("--seeds", int, "N", "Repeat with this many seeds, from --seed.  [default: 1]")
@_many_runs
def walk_forward(
    bars: tuple[Path, ...], out: Path, as_json: bool, workers: int | None, **flags: Any
) -> None:
    """Train, trade the next stretch of BARS, train again, and judge the joined test.

    The test is about the last three fifths unless you give dates. With several files, --symbol,
    --convert and --finer take an entry for each, separated by commas. The same command resumes
    unfinished work.

    \b
    Example:
      foretick walk-forward EURUSD_H1.csv USDJPY_H1.csv --seeds 3 --out runs/walk
    """
    from foretick.experiments.walk_forward import PER_FILE, walk_forward

    given = options.given(flags)
    if len(bars) > 1:
        for name in given.keys() & PER_FILE:
            given[name] = [entry.strip() or None for entry in str(given[name]).split(",")]
    show_result(walk_forward(bars, out=out, workers=workers, **given), out, as_json)
