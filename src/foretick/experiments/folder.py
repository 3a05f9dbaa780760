"""An experiment's folder: claimed once, resumed after a kill, and never replaced unasked."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from filelock import FileLock

from foretick import storage
from foretick.agent.inputs import Inputs
from foretick.errors import StorageError
from foretick.pipeline.folder import MANIFEST_FILE, Run
from foretick.pipeline.plan import Plan, Trial
from foretick.pipeline.result import RESULT_FILES, claim_folder
from foretick.settings import Settings, to_dict
from foretick.storage import Format, PathLike

EXPERIMENT = Format("experiment", 1)
EXPERIMENT_FILE = "experiment.json"
# The only folder that an experiment makes, and so the only one that --overwrite removes.
RUNS = "training"
_RELEASE_SECONDS = 10


class Manifest(Settings, frozen=True):
    """The content of experiment.json."""

    # Its kind, its own settings, and the fingerprints of its plans.
    identity: dict[str, Any]
    # Every test made in this folder, by earlier experiments too.
    trials: tuple[Trial, ...] = ()


@contextmanager
def claimed(out: PathLike | None, identity: dict[str, Any], overwrite: bool) -> Iterator[Path]:
    """Lock `out` for an experiment, new or unfinished; without `out`, a scratch folder."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        # Before the lock, whose file would be the first change to someone else's folder.
        _is_resumed(folder, identity, overwrite)
        stack.enter_context(storage.locked(folder))
        if not _is_resumed(folder, identity, overwrite):
            earlier = _read(folder, overwrite)
            trials = earlier.trials if earlier else ()
            # Half cleared, the folder must pass for neither experiment.
            _write(folder, Manifest({}, trials))
            _clear(folder)
            _write(folder, Manifest(identity, trials))
        yield folder


def add_trials(folder: Path, trials: Iterable[Trial]) -> tuple[Trial, ...]:
    """Note tests in a claimed folder, and return all that it has seen."""
    manifest = _read(folder, overwrite=False)
    assert manifest is not None
    every = tuple(dict.fromkeys((*manifest.trials, *trials)))
    _write(folder, Manifest(manifest.identity, every))
    return every


def start_run(folder: Path, plan: Plan, inputs: Inputs | None) -> Run:
    """Lay out a run of the experiment, unless it is there already."""
    _await_release(folder)
    with storage.locked(folder):
        with suppress(StorageError):
            run = Run.open(folder, inputs)
            if run.is_finished and run.manifest.identity == plan.manifest.identity:
                return run
        return Run.claim(folder, plan, inputs, overwrite=False)


def digest(identity: Mapping[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:16]


def _await_release(folder: Path) -> None:
    """The workers of a driver that was killed outlive it by a moment, and so do their locks."""
    if (lock := folder / storage.LOCK_NAME).exists():
        with suppress(OSError), FileLock(lock, timeout=_RELEASE_SECONDS):
            pass


def _is_resumed(folder: Path, identity: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `folder` holds this experiment, unfinished. Refuses what must not be replaced."""
    if (folder / MANIFEST_FILE).exists():
        raise StorageError(f"{folder} holds a run. Give --out a folder of its own.")
    if not (folder / EXPERIMENT_FILE).exists():
        # A kill while the manifest was being written leaves only its scratch file.
        with suppress(OSError):
            (folder / (EXPERIMENT_FILE + storage.PARTIAL_SUFFIX)).unlink()
        claim_folder(folder, overwrite)
        if (folder / RUNS).exists():
            raise StorageError(f"{folder / RUNS} is not foretick's. Give --out another folder.")
        return False
    earlier, is_finished = _read(folder, overwrite), (folder / RESULT_FILES[-1]).exists()
    if earlier and not is_finished and digest(earlier.identity) == digest(identity):
        return True
    # With no identity, it was killed while being cleared, and nothing of value is left.
    if not overwrite and earlier and earlier.identity:
        found = "a finished experiment" if is_finished else "work on other bars or settings"
        raise StorageError(
            f"{folder} already holds {found}. Choose another folder with --out, or pass "
            "--overwrite to replace it."
        )
    return False


def _read(folder: Path, overwrite: bool) -> Manifest | None:
    """One that cannot be opened may still be overwritten."""
    file = folder / EXPERIMENT_FILE
    with suppress(*[StorageError] * overwrite):
        try:
            return msgspec.convert(EXPERIMENT.read(file), Manifest) if file.exists() else None
        except msgspec.ValidationError as error:
            raise StorageError(f"{file} is damaged: {error}.") from error
    return None


def _write(folder: Path, manifest: Manifest) -> None:
    EXPERIMENT.write(folder / EXPERIMENT_FILE, to_dict(manifest))


def _clear(folder: Path) -> None:
    try:
        for name in reversed(RESULT_FILES):
            (folder / name).unlink(missing_ok=True)
        if (folder / RUNS).exists():
            shutil.rmtree(folder / RUNS)
    except OSError as error:
        raise StorageError(f"Cannot replace {error.filename}: {error.strerror}.") from error
