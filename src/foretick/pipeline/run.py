"""The main job: from bars to a tested policy."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foretick import progress, storage
from foretick.agent.inputs import Inputs
from foretick.agent.policy_training import Reward
from foretick.errors import StorageError
from foretick.market.bars import as_bars
from foretick.pipeline.backtest import Moment, Table
from foretick.pipeline.folder import MANIFEST_FILE, Run
from foretick.pipeline.plan import Plan, plan_run
from foretick.pipeline.result import SYNTHETIC_WARNING, Result, claim_folder
from foretick.pipeline.sections import deal_notes, period_table, size_sentence
from foretick.pipeline.stages import Stages
from foretick.pipeline.testing import Test, other_venue, test_run, unseen_span
from foretick.storage import PathLike
from foretick.training.device import pick_device


def run(
    bars: Table,
    *,
    out: PathLike | None = None,
    device: str | None = None,
    **flags: Any,
) -> Result:
    """Train an encoder and a policy on `bars`, then trade and judge the test period.

    `flags` are those of `foretick run`, such as `symbol="EURUSD"` or `test_from="2024-01-01"`;
    `config` may also be a dict. `inputs` maps names to your own torch functions of closed bars,
    and `reward` is your own function of an `Experience`. The run is kept only if `out` is given.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory()) if out is None else out
        return test_run(stack.enter_context(trained(bars, folder, device=device, **flags)), device)


def test(
    folder: PathLike,
    *,
    bars: Table | None = None,
    test_from: Moment = None,
    test_to: Moment = None,
    convert: Table | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    device: str | None = None,
    inputs: Inputs | None = None,
    **reading: Any,
) -> Result:
    """Test a stored run again, or trade other bars or dates with its policy.

    The first replaces the results in `folder`. The second saves only if `out` is given.
    """
    stored = Run.open(folder, inputs)
    if bars is None and not (test_from or test_to or out):
        with storage.locked(folder):
            return test_run(Run.open(folder, inputs), device)
    if out is not None:
        if Path(out, MANIFEST_FILE).exists():
            raise StorageError(f"{out} holds a run. Give --out a folder of its own.")
        claim_folder(out, overwrite)
    venue = stored.venue
    if bars is not None:
        venue = other_venue(stored, as_bars(bars, **reading), convert)
    span = stored.periods.test
    if bars is not None or test_from or test_to:
        span = unseen_span(stored, venue.bars, test_from, test_to)
    result = Test(stored, venue, span, device).result()
    if out is not None:
        result.save(out)
    return result


def trained(
    bars: Table,
    out: PathLike,
    *,
    device: str | None = None,
    overwrite: bool = False,
    inputs: Inputs | None = None,
    reward: Reward | None = None,
    **flags: Any,
) -> AbstractContextManager[Run]:
    plan = plan_run(bars, inputs=inputs, has_own_reward=reward is not None, **flags)
    return trained_on(plan, out, device=device, overwrite=overwrite, inputs=inputs, reward=reward)


@contextmanager
def trained_on(
    plan: Plan,
    out: PathLike,
    *,
    device: str | None = None,
    overwrite: bool = False,
    inputs: Inputs | None = None,
    reward: Reward | None = None,
) -> Iterator[Run]:
    """Start or resume a run in `out`, and yield it, locked, once its policy is trained."""
    pick_device(device)
    # Before the lock, whose file would be the first change to someone else's folder.
    Run.check_claim(out, plan, overwrite)
    with storage.locked(out):
        started = Run.claim(out, plan, inputs, overwrite)
        _announce(started)
        Stages(started, device, reward).finish()
        progress.say(size_sentence(started))
        yield started


def _announce(run: Run) -> None:
    attrs = run.bars.attrs
    periods = [
        f"{name.capitalize():<11}{row['first']} to {row['last']}  {row['bars']:>9,} bars"
        for name, row in period_table(run).iterrows()
    ]
    supplied = "supplied" if run.settings.test_from else "assumed: the last fifth"
    periods[-1] += f" ({supplied})" * bool(len(run.periods.test))
    limits = run.settings.limits
    for line in (
        *[SYNTHETIC_WARNING] * bool(attrs.get("synthetic")),
        *attrs["notes"],
        *periods,
        *run.venue.describe(),
        f"Risk: up to {limits.risk:g}% of equity at the stop",
        *(each["note"] for each in deal_notes(run)),
    ):
        progress.say(line)
