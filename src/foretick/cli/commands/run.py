"""The main job, and each of its stages on its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretick import progress
from foretick.cli import options
from foretick.cli.account_options import account
from foretick.cli.reading_options import reading
from foretick.cli.terminal import show_result

if TYPE_CHECKING:
    from foretick.pipeline.folder import Run

_folder = click.argument("folder", type=options.PATH, metavar="DIR")
_stage = options.together(_folder, options.seed, options.device, options.steps)


@click.command()
@click.argument("bars", type=options.PATH)
@options.out_folder
@options.flag("--train-from", str, "DATE", "First date or time learned from.")
@options.test_period
@options.training
@options.deals
@account
@reading
@options.as_json
def run(bars: Path, out: Path, as_json: bool, **flags: Any) -> None:
    """Train a policy on BARS, trade unseen bars, and judge the result.

    The test is the last fifth of the bars unless you give dates. The same command resumes an
    unfinished run.

    \b
    Example:
      foretick run EURUSD_H1.csv --test-from 2024-01-01 --out runs/eurusd
    """
    from foretick.pipeline.run import run

    show_result(run(bars, out=out, **options.given(flags)), out, as_json)


@click.command()
@options.flag("--out", options.PATH, "DIR", "Folder for the results.  [default: runs/demo]")
@options.overwrite
@options.training
@options.as_json
def demo(out: Path | None, as_json: bool, **flags: Any) -> None:
    """Do the main job on a synthetic market with a planted drift.

    \b
    Example:
      foretick demo --out runs/demo
    """
    from foretick.pipeline.demo import demo

    out = out or (Path("runs", "demo") if flags["overwrite"] else _free_demo_folder())
    show_result(demo(out=out, **options.given(flags)), out, as_json)


@click.command()
@_stage
def train_encoder(folder: Path, device: str | None, **changes: Any) -> None:
    """Train a run's encoder and forecast heads again.

    \b
    Example:
      foretick train-encoder runs/eurusd --seed 1
    """
    from foretick.pipeline.stages import Stages

    with _changed(folder, device, changes) as run:
        Stages(run, device).train_encoder()
    progress.say("The encoder is trained. Go on with collect, train-policy and test.")


@click.command()
@_stage
@options.deals
def collect(
    folder: Path, device: str | None, deals: list[Path], deals_shift: str | None, **changes: Any
) -> None:
    """Collect a run's trajectories again, with deal histories if you give any.

    \b
    Example:
      foretick collect runs/eurusd --deals history.csv
    """
    from foretick.pipeline.plan import laid_deals
    from foretick.pipeline.sections import deal_notes
    from foretick.pipeline.stages import Stages

    with _changed(folder, device, changes) as run:
        if deals:
            run.add_table("deals", laid_deals(deals, run.venue, run.periods, deals_shift))
        for history in deal_notes(run):
            progress.say(history["note"])
        Stages(run, device).collect()


@click.command()
@_stage
def train_policy(folder: Path, device: str | None, **changes: Any) -> None:
    """Train a run's actor and critic again.

    Testing the new policy counts as another trial in the verdict.

    \b
    Example:
      foretick train-policy runs/eurusd --steps 500
    """
    from foretick.pipeline.sections import size_sentence
    from foretick.pipeline.stages import Stages

    with _changed(folder, device, changes) as run:
        Stages(run, device).train_policy()
        progress.say(size_sentence(run))
    progress.say("The policy is trained. Go on with test.")


@click.command()
@_folder
@options.flag("--bars", options.PATH, "FILE", "Trade these bars, from the run's test start.")
@options.flag("--out", options.PATH, "DIR2", "Folder for the results on other bars or dates.")
@options.overwrite
@options.test_period
@options.flag("--convert", options.PATH, "BARS", "Conversion bars that cover the other bars.")
@options.device
@reading
@options.as_json
def test(folder: Path, out: Path | None, as_json: bool, **flags: Any) -> None:
    """Trade a run's test period again, or other bars with the same policy.

    \b
    Example:
      foretick test runs/eurusd --bars EURUSD_H1_newer.csv --out runs/newer
    """
    from foretick.pipeline.run import test

    if out is None and any(flags[name] for name in ("bars", "test_from", "test_to")):
        raise click.UsageError("Give --out a folder for the results on other bars or dates.")
    show_result(test(folder, out=out, **options.given(flags)), out or folder, as_json)


@contextmanager
def _changed(folder: Path, device: str | None, changes: dict[str, Any]) -> Iterator["Run"]:
    from foretick.pipeline.folder import Run
    from foretick.storage import locked
    from foretick.training.device import pick_device

    pick_device(device)
    Run.open(folder)
    with locked(folder):
        run = Run.open(folder)
        run.change_settings(**changes)
        yield run


def _free_demo_folder() -> Path:
    folders = (Path("runs", f"demo-{number}" if number > 1 else "demo") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
