"""The work that an experiment hands out, a folder at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch

from foretick import storage
from foretick.agent.inputs import Inputs
from foretick.agent.policy_training import Reward
from foretick.errors import SettingsError, TrainingError
from foretick.experiments.cluster import Cluster
from foretick.experiments.record import COLUMNS, follow, new_record
from foretick.experiments.workers import Workers, local_workers
from foretick.pipeline.folder import MANIFEST_FILE, Run
from foretick.pipeline.stages import Stages
from foretick.storage import Format
from foretick.trading.backtest import Outcome
from foretick.training.device import pick_device

RECORD = Format("record of decisions", 1)
RECORD_FILE = "record.safetensors"
FAILURE_FILE = "failure.txt"


@dataclass(frozen=True)
class Jobs:
    """Holds what a run's folder does not: the device, and the user's own code."""

    device: str | None
    inputs: Inputs | None
    reward: Reward | None

    def train(self, folder: Path) -> None:
        with storage.locked(folder):
            Stages(Run.open(folder, self.inputs), self.device, self.reward).finish()

    def trade(self, folder: Path) -> None:
        """Trade the test periods of the runs in `folder`, oldest first, on one account."""
        runs = [Run.open(file.parent, self.inputs) for file in folder.rglob(MANIFEST_FILE)]
        runs.sort(key=lambda run: run.periods.test.start)
        turns = [(run, run.periods.test) for run in runs]
        record = new_record(runs[0].venue, runs[0].settings.limits, turns, self.device)
        decisions = {"decisions": torch.tensor(record.to_numpy())}
        RECORD.write_tensors(folder / RECORD_FILE, decisions, {"start": turns[0][1].start})

    def attempt(self, folder: Path) -> None:
        """Train and trade settings that may well diverge. If they do, leave the reason."""
        try:
            self.train(folder)
        except TrainingError as error:
            storage.write_text(folder / FAILURE_FILE, str(error))
        else:
            self.trade(folder)


def traded(folder: Path, run: Run) -> Outcome:
    """What `Jobs.trade` left in `folder`, on the account of `run`."""
    tensors, content = RECORD.read_tensors(folder / RECORD_FILE)
    decisions = tensors["decisions"].numpy()
    stamps = run.bars.index[content["start"] :][: len(decisions)]
    return follow(pd.DataFrame(decisions, stamps, COLUMNS), run.venue, run.settings.limits)


def device_for(device: str | None, ray: str | None) -> str | None:
    """On a cluster, a job may use a GPU only if it has asked for one."""
    return "cpu" if device is None and ray is not None else device


@contextmanager
def hired(workers: int | None, ray: str | None, device: str | None) -> Iterator[Workers]:
    if ray is None:
        pick_device(device)
        team = local_workers(workers)
    elif workers not in (None, 1):
        raise SettingsError("Give --workers for this machine or --ray for a cluster, not both.")
    else:
        # The driver need not have the GPU that the cluster has.
        needs_gpu = str(device).strip().lower() == "cuda"
        if not needs_gpu and pick_device(device).type != "cpu":
            raise SettingsError("Ray chooses each job's GPU: use --device cuda.")
        team = Cluster(ray, needs_gpu)
    with closing(team):
        yield team
