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


@click.command()
@click.argument("bars", type=options.PATH)
@options.flag("--trials", int, "N", "Settings to try.  [default: 24]")
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    help="A setting to vary, over A,B,C or LOW..HIGH or LOW..HIGH:log; repeat the flag for more.",
)
@options.flag("--space", options.PATH, "FILE.toml", "The settings to vary, from a file.")
@options.flag("--validate-from", str, "DATE", "Trials are scored from here up to the test.")
@options.flag("--round-size", int, "N", "Trials chosen, and so run, at once.  [default: 8]")
@_many_runs
def sweep(bars: Path, out: Path, as_json: bool, workers: int | None, **flags: Any) -> None:
    """Search for settings on the bars before the test, then test the best once.

    Without --vary or --space it varies the model, its window, its rate and the levels. The same
    command resumes unfinished work.

    \b
    Example:
      foretick sweep EURUSD_H1.csv --vary model=psformer,tide --vary policy.stop=3..12 --out runs/s
    """
    from foretick.experiments.sweep import sweep

    show_result(sweep(bars, out=out, workers=workers, **options.given(flags)), out, as_json)


@click.command()
@click.argument("folder", type=options.PATH, metavar="DIR")
@click.option(
    "--bars",
    type=options.PATH,
    required=True,
    metavar="FILE",
    help="A newer export that overlaps the run's bars.",
)
@options.out_folder
@options.flag("--convert", options.PATH, "BARS", "Newer conversion bars, if the run has any.")
@options.flag("--finer", options.PATH, "BARS", "Newer finer bars, if the run has any.")
@options.flag("--train-from", str, "DATE", "First date or time learned from.  [default: the run's]")
@options.flag("--seed", int, "N", "Seed of every random choice.  [default: the run's]")
@options.device
@options.steps
@reading
@options.as_json
def retrain(folder: Path, out: Path, as_json: bool, **flags: Any) -> None:
    """Score a run's policy on newer bars, then train a new one through the newest.

    The report is the record of all the earlier policies on bars they had not seen. The new folder
    can be exported, traded live and retrained again.

    \b
    Example:
      foretick retrain runs/eurusd --bars EURUSD_H1_newer.csv --out runs/eurusd-2
    """
    from foretick.experiments.retrain import retrain

    show_result(retrain(folder, out=out, **options.given(flags)), out, as_json)
