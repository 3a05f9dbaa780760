"""An experiment's folder: claimed once, resumed after a kill, and never replaced unasked."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from foretick import storage
from foretick.agent.inputs import Inputs
from foretick.errors import StorageError
from foretick.pipeline.folder import MANIFEST_FILE, Run
from foretick.pipeline.plan import Plan
from foretick.pipeline.result import RESULT_FILES, claim_folder
from foretick.settings import to_dict
from foretick.storage import Format, PathLike

EXPERIMENT = Format("experiment", 1)
EXPERIMENT_FILE = "experiment.json"
# The only folder that an experiment makes, and so the only one that --overwrite removes.
RUNS = "training"


@contextmanager
def claimed(out: PathLike | None, content: Mapping[str, Any], overwrite: bool) -> Iterator[Path]:
    """Lock `out` for the experiment that `content` describes; without `out`, a scratch folder."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        _is_resumed(folder, content, overwrite)
        stack.enter_context(storage.locked(folder))
        if not _is_resumed(folder, content, overwrite):
            _clear(folder)
            EXPERIMENT.write(folder / EXPERIMENT_FILE, content)
        yield folder


def start_run(folder: Path, plan: Plan, inputs: Inputs | None) -> Run:
    """Lay out a run of the experiment, unless it is trained already."""
    with storage.locked(folder):
        if (folder / MANIFEST_FILE).exists() and (run := Run.open(folder, inputs)).is_finished:
            return run
        return Run.claim(folder, plan, inputs, overwrite=False)


def fingerprint(plan: Plan) -> str:
    """Changes with the bars and settings, but not with a file's name or a library's version."""
    content = to_dict(plan.manifest)
    content |= {"versions": None, "tables": {k: v["sha256"] for k, v in content["tables"].items()}}
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()


def _is_resumed(folder: Path, content: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `folder` holds this experiment, unfinished. Refuses what must not be replaced."""
    file = folder / EXPERIMENT_FILE
    if (folder / MANIFEST_FILE).exists():
        raise StorageError(f"{folder} holds a run. Give --out a folder of its own.")
    if not file.exists():
        # A kill while the manifest was being written leaves only its scratch file.
        with suppress(OSError):
            file.with_name(file.name + storage.PARTIAL_SUFFIX).unlink()
        claim_folder(folder, overwrite)
        if (folder / RUNS).exists():
            raise StorageError(f"{folder / RUNS} is not foretick's. Give --out another folder.")
        return False
    if overwrite:
        return False
    stored, is_finished = EXPERIMENT.read(file), (folder / RESULT_FILES[-1]).exists()
    if is_finished or stored != msgspec.json.decode(msgspec.json.encode(content)):
        found = "a finished experiment" if is_finished else "work on other bars or settings"
        raise StorageError(
            f"{folder} already holds {found}. Choose another folder with --out, or pass "
            "--overwrite to replace it."
        )
    return True


def _clear(folder: Path) -> None:
    try:
        if (folder / EXPERIMENT_FILE).exists():
            # Half cleared, it must not pass for the old experiment.
            EXPERIMENT.write(folder / EXPERIMENT_FILE, {})
        for name in reversed(RESULT_FILES):
            (folder / name).unlink(missing_ok=True)
        if (folder / RUNS).exists():
            shutil.rmtree(folder / RUNS)
    except OSError as error:
        raise StorageError(f"Cannot replace {error.filename}: {error.strerror}.") from error
