"""Files that are either whole or absent, and that state their format's version."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foretick.errors import StorageError

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"
LOCK_NAME = ".lock"
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has written all of it."""
    target = Path(path)
    scratch = target.with_name(target.name + PARTIAL_SUFFIX)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write {target}: {error.strerror or error}.") from error


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_json(path: PathLike, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_csv(path: PathLike, table: "pd.DataFrame", *, index: bool = True) -> None:
    """Write a table whose text a spreadsheet will not run as a formula."""
    import pyarrow.csv

    safe = table.reset_index() if index else table
    safe = safe.rename(columns=_as_text)
    texts = safe.select_dtypes(include=["object", "string", "category"]).columns
    for name in texts:
        safe[name] = safe[name].map(_as_text)
    for name in safe.select_dtypes(include="datetime"):
        safe[name] = safe[name].dt.as_unit("s")
    with atomic(path) as scratch, scratch.open("wb") as file:
        # Arrow writes numbers twenty times as fast, but would put every text in quotes.
        by_pandas = safe if len(texts) else safe.head(0)
        by_pandas.to_csv(file, index=False, date_format=TIME_FORMAT, lineterminator="\n")
        if not len(texts):
            rows = pyarrow.Table.from_pandas(safe, preserve_index=False)
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


@contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Keep other processes out of `folder`. The system frees the lock if this one dies."""
    from filelock import FileLock, Timeout

    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        lock = FileLock(Path(folder, LOCK_NAME), timeout=0, is_singleton=True)
        lock.acquire()
    except Timeout as error:
        raise StorageError(
            f"Another foretick process is working in {folder}. Wait for it, or use another folder."
        ) from error
    except OSError as error:
        raise StorageError(f"Cannot use the folder {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Format:
    """One kind of stored file. Nothing that it loads is executed."""

    name: str
    version: int

    def stamp(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, **content}

    def check(self, content: Any, path: PathLike) -> dict[str, Any]:
        """`content` without its stamp, if this release can read it."""
        stamped = isinstance(content, dict) and content.get("format") == self.name
        if not stamped or not isinstance(content.get("version"), int):
            raise StorageError(f"{path} is not a foretick {self.name}.")
        if content["version"] > self.version:
            raise StorageError(
                f"{path} is a {self.name} of version {content['version']}; this foretick reads "
                f"up to version {self.version}. Install a newer foretick."
            )
        return {key: value for key, value in content.items() if key not in ("format", "version")}

    def write(self, path: PathLike, content: Mapping[str, Any]) -> None:
        write_json(path, self.stamp(content))

    def read(self, path: PathLike) -> dict[str, Any]:
        try:
            content = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise self._unreadable(path, error) from error
        return self.check(content, path)

    def write_tensors(
        self, path: PathLike, tensors: Mapping[str, "Tensor"], content: Mapping[str, Any]
    ) -> None:
        from safetensors.torch import save

        # Cloned because safetensors refuses tensors that share memory.
        own = {name: value.detach().cpu().clone().contiguous() for name, value in tensors.items()}
        write_bytes(path, save(own, {"foretick": json.dumps(self.stamp(content))}))

    def read_tensors(self, path: PathLike) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
        with self._opened(path) as (file, content):
            # Cloned so that the file is not left mapped: Windows could not replace it.
            return {name: file.get_tensor(name).clone() for name in list(file.keys())}, content

    def read_content(self, path: PathLike) -> dict[str, Any]:
        """What was written beside the tensors."""
        with self._opened(path) as (_, content):
            return content

    @contextmanager
    def _opened(self, path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(path, framework="pt") as file:
                stamped = json.loads((file.metadata() or {}).get("foretick", "null"))
                yield file, self.check(stamped, path)
        except (OSError, ValueError, SafetensorError) as error:
            raise self._unreadable(path, error) from error

    def _unreadable(self, path: PathLike, error: Exception) -> StorageError:
        reason = getattr(error, "strerror", None) or error
        return StorageError(f"Cannot open the {self.name} {path}: {reason}.")
