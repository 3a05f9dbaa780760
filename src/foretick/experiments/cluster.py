"""Jobs on a Ray cluster. Its machines share no disk, so each folder is sent there and back."""

import logging
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from foretick import storage
from foretick.errors import ForetickError, SettingsError, TrainingError, import_extra
from foretick.experiments.workers import ATTEMPTS, Work, Workers, perform

# By their paths in the folder. None stands for a file that was removed.
Files = Mapping[str, bytes | None]

_PATIENCE_SECONDS = 10


class Cluster(Workers):
    def __init__(self, address: str, needs_gpu: bool) -> None:
        self._ray = import_extra("ray", "cluster")
        self._resource = "GPU" if needs_gpu else "CPU"
        self._is_ours = not self._ray.is_initialized()
        if self._is_ours:
            try:
                _knock(address)
                self._ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, RuntimeError, ValueError) as error:
                raise SettingsError(
                    f"Cannot join a Ray cluster at {address}: {str(error).rstrip('.')}. Give --ray "
                    "the address that `ray start --head` printed, or use --workers."
                ) from error
        if not self._places():
            self.close()
            raise SettingsError(f"The Ray cluster at {address} has no {self._resource} to work on.")
        remote = self._ray.remote(num_cpus=1, num_gpus=int(needs_gpu), max_retries=ATTEMPTS)
        self._task = remote(_work_on_copy)

    def close(self) -> None:
        if self._is_ours:
            self._ray.shutdown()

    def _places(self) -> int:
        return int(self._ray.cluster_resources().get(self._resource, 0))

    def _finished(self, work: Work, folders: Sequence[Path]) -> Iterator[Path]:
        waiting, sent = list(reversed(folders)), dict[Any, Path]()
        try:
            while waiting or sent:
                # A folder on its way takes memory. One more than fits lets a cluster grow.
                while waiting and len(sent) <= self._places():
                    folder = waiting.pop()
                    sent[self._task.remote(work, _packed(folder))] = folder
                (ready,), _ = self._ray.wait(list(sent))
                folder = sent.pop(ready)
                _unpack(self._fetch(ready, folder), folder)
                yield folder
        finally:
            for reference in sent:
                self._ray.cancel(reference, force=True)

    def _fetch(self, reference: Any, folder: Path) -> Files:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), ForetickError):
                raise cause from error
            reason = str(cause or error).strip().splitlines()[-1].rstrip(".")
            raise TrainingError(
                f"The cluster could not finish {folder}: {reason}. Each machine needs this version "
                "of foretick. Finished runs are kept: repeat the command to go on."
            ) from error


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for minutes, or start a cluster of its own."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), _PATIENCE_SECONDS).close()


def _work_on_copy(work: Work, files: Files) -> Files:
    """The files that `work` adds, changes or removes."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _unpack(files, folder)
        perform(work, folder)
        after = _packed(folder)
    removed = dict.fromkeys(files.keys() - after.keys())
    return removed | {name: new for name, new in after.items() if new != files.get(name)}


def _packed(folder: Path) -> Files:
    """Oldest first, so that the file which marks a job as done also arrives last."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name[0] != "."]
    paths.sort(key=lambda path: path.stat().st_mtime_ns)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            storage.write_bytes(folder / name, content)
