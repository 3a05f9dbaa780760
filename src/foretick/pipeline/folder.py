"""A run's folder: what it holds, and how it is claimed and opened."""

import hashlib
import math
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import pandas as pd
import torch
from torch import Tensor

from foretick import storage
from foretick.agent.decider import Decider
from foretick.agent.features import bar_tensor
from foretick.agent.inputs import Inputs, check_inputs
from foretick.agent.outlook import Outlook, history_needed
from foretick.agent.sizing import Terms, terms_of
from foretick.errors import SettingsError, StorageError
from foretick.market.bars import bar_seconds
from foretick.pipeline.plan import Manifest, Plan, Trial, count_tries, describe_table
from foretick.pipeline.result import RESULT_FILES, claim_folder
from foretick.pipeline.settings import RunSettings
from foretick.settings import build, to_dict
from foretick.storage import Format, PathLike
from foretick.trading.venue import Venue
from foretick.training.device import seeded

RUN = Format("run", 1)
ENCODER = Format("run's encoder", 1)
POLICY = Format("run's policy", 1)

MANIFEST_FILE = "run.json"
ENCODER_FILE = "encoder.safetensors"
TRAJECTORIES_FILE = "trajectories.safetensors"
POLICY_FILE = "policy.safetensors"
_CHECKPOINTS = "checkpoints"
_TABLES = ("bars", "convert", "finer", "deals", "record")
_MADE_BY = {
    ENCODER_FILE: "train-encoder",
    TRAJECTORIES_FILE: "collect",
    POLICY_FILE: "train-policy",
}


class Run:
    """An opened folder. `inputs` are the user's own, if the run has any: code is never stored."""

    def __init__(self, path: PathLike, manifest: Manifest, inputs: Inputs | None = None) -> None:
        self.path, self.manifest, self._inputs = Path(path), manifest, inputs or {}
        self.symbol, self.clock, self.periods = manifest.symbol, manifest.clock, manifest.periods

    @classmethod
    def open(cls, path: PathLike, inputs: Inputs | None = None) -> Self:
        file = Path(path, MANIFEST_FILE)
        if not file.is_file():
            raise StorageError(
                f"{path} is not a run's folder: it has no {MANIFEST_FILE}. Give the folder that "
                "`foretick run` wrote."
            )
        try:
            return cls(path, msgspec.convert(RUN.read(file), Manifest), inputs)
        except msgspec.ValidationError as error:
            raise StorageError(f"{file} is damaged: {error}.") from error

    @classmethod
    def check_claim(cls, path: PathLike, plan: Plan, overwrite: bool) -> bool:
        """Whether `path` holds the plan's unfinished run. Refuses what must not be replaced."""
        earlier = cls._earlier(path, overwrite)
        if earlier is None:
            # A kill while the manifest was being written leaves only its scratch file.
            with suppress(OSError):
                Path(path, MANIFEST_FILE + storage.PARTIAL_SUFFIX).unlink()
            claim_folder(path, overwrite)
        elif not earlier.is_finished and earlier.manifest.identity == plan.manifest.identity:
            return True
        elif not overwrite:
            found = "a finished run" if earlier.is_finished else "a run with other bars or settings"
            raise StorageError(
                f"{path} already holds {found}. Choose another folder with --out, or pass "
                "--overwrite to replace that run."
            )
        return False

    @classmethod
    def claim(cls, path: PathLike, plan: Plan, inputs: Inputs | None, overwrite: bool) -> Self:
        """Start the plan in `path`, or take up its unfinished run. Hold the folder's lock first."""
        if cls.check_claim(path, plan, overwrite):
            run = cls.open(path, inputs)
        else:
            earlier, run = cls._earlier(path, overwrite), cls(path, plan.manifest, inputs)
            run._clear()
            run.update(trials=earlier.manifest.trials if earlier else ())
        for name, table in plan.tables.items():
            if not run.file(f"{name}.parquet").exists():
                run._write_table(name, table)
        return run

    @property
    def settings(self) -> RunSettings:
        return self.manifest.settings

    @property
    def is_finished(self) -> bool:
        has_results = len(self.periods.test) > 0 or "record" in self.manifest.tables
        return self.file(RESULT_FILES[-1] if has_results else POLICY_FILE).exists()

    @property
    def checkpoints(self) -> Path:
        return self.path / _CHECKPOINTS

    def file(self, name: str) -> Path:
        return self.path / name

    def made(self, name: str) -> Path:
        """The file of a stage that must have run."""
        if not self.file(name).exists():
            raise StorageError(
                f"{self.path} has no {name} yet. Run `foretick {_MADE_BY[name]}` on it first, or "
                "repeat the `foretick run` command to finish the run."
            )
        return self.file(name)

    def update(self, **changes: Any) -> None:
        self.manifest = msgspec.structs.replace(self.manifest, **changes)
        RUN.write(self.file(MANIFEST_FILE), to_dict(self.manifest))

    def change_settings(self, **changes: Any) -> None:
        self.update(settings=build(RunSettings, self.settings, changes))

    def table(self, name: str) -> pd.DataFrame | None:
        if name not in self.manifest.tables:
            return None
        stored, path = self.manifest.tables[name], self.file(f"{name}.parquet")
        try:
            table = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise StorageError(f"Cannot open {path}, the run's own copy: {error}.") from error
        table.attrs = stored["attrs"]
        if describe_table(table) != stored:
            raise StorageError(f"{path} has changed since the run began. Start a new run.")
        return table

    def add_table(self, name: str, table: pd.DataFrame) -> None:
        self._write_table(name, table)
        self.update(tables={**self.manifest.tables, name: describe_table(table)})

    @cached_property
    def bars(self) -> pd.DataFrame:
        return self.table("bars")

    @cached_property
    def venue(self) -> Venue:
        extras = {name: self.table(name) for name in ("convert", "finer")}
        return Plan(self.manifest, {"bars": self.bars, **extras}).venue()

    @cached_property
    def inputs(self) -> Inputs:
        sizes = self.manifest.inputs
        if missing := [name for name in sizes if name not in self._inputs]:
            raise SettingsError(
                f"{self.path} was trained with your own inputs, and a run never stores code. "
                f"Call foretick from Python, with inputs={{{missing[0]!r}: your_function}}."
            )
        inputs = {name: self._inputs[name] for name in sizes}
        known = bar_tensor(self.bars.iloc[: self.periods.known.stop])
        found = check_inputs(inputs, known, history_needed(self.settings.encoder))
        for (name, size), now in zip(sizes.items(), found, strict=True):
            if not math.isclose(size, now, rel_tol=1e-4):
                raise SettingsError(f"The input {name!r} is not the function that was trained on.")
        return inputs

    def new_decider(self, terms: Terms | None = None) -> Decider:
        """Untrained. By default it sizes for the run's own account."""
        settings = self.settings
        with seeded(settings.seed):
            outlook = Outlook(
                settings.model,
                settings.encoder,
                bar_seconds(self.bars),
                self.inputs,
                shares_latent=settings.policy.style == "article",
            )
            terms = terms or terms_of(self.venue, settings.limits)
            return Decider(outlook, terms, settings.policy).eval()

    def decider(self, terms: Terms | None = None) -> Decider:
        """The trained policy, on the CPU."""
        decider = self.new_decider(terms)
        load_weights(
            decider, POLICY.read_tensors(self.made(POLICY_FILE))[0], self.file(POLICY_FILE)
        )
        return decider

    def policy_record(self) -> dict[str, Any]:
        """What training found: `digest`, `evidence`, `size` and the learning curves."""
        return POLICY.read_content(self.made(POLICY_FILE))

    def trial_on(self, stamps: pd.DatetimeIndex) -> Trial:
        """The present policy's test on the bars with these stamps."""
        return Trial.on(self.policy_record()["digest"], self.symbol, stamps)

    def count_trials(self, stamps: pd.DatetimeIndex) -> int:
        """How many policies this folder has tested on these dates, the present one included."""
        return count_tries([self.trial_on(stamps)], self.manifest.trials)

    def clear_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def _write_table(self, name: str, table: pd.DataFrame) -> None:
        with storage.atomic(self.file(f"{name}.parquet")) as scratch:
            table.to_parquet(scratch)

    def _clear(self) -> None:
        """Remove an earlier run's files, the newest first, and no others."""
        if self.file(MANIFEST_FILE).exists():
            self.clear_checkpoints()
        for name in (
            *reversed(RESULT_FILES),
            *reversed(_MADE_BY),
            *(f"{t}.parquet" for t in _TABLES),
        ):
            self.file(name).unlink(missing_ok=True)

    @classmethod
    def _earlier(cls, path: PathLike, overwrite: bool) -> Self | None:
        """The run in `path`, if any. One that cannot be opened may still be overwritten."""
        with suppress(*[StorageError] * overwrite):
            if Path(path, MANIFEST_FILE).exists():
                return cls.open(path)
        return None


def load_weights(module: torch.nn.Module, weights: dict[str, Tensor], path: Path) -> None:
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise StorageError(f"{path} does not fit the settings in {MANIFEST_FILE}.") from error


def digest_of(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]
