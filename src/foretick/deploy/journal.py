"""A file that only grows, a line of JSON for each thing that a runner saw or did."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from foretick import storage
from foretick.deploy.journal_memory import Memory
from foretick.deploy.journal_records import AnyRecord, Record
from foretick.errors import ForetickError, StorageError
from foretick.storage import Format, PathLike

JOURNAL = Format("live journal", 1)
JOURNAL_FILE = "journal.jsonl"

_DECODER = msgspec.json.Decoder(AnyRecord)


class Journal:
    """`memory` follows from the lines alone, so a restart knows all that the last runner knew."""

    def __init__(self, path: Path, file: BinaryIO, memory: Memory, is_durable: bool) -> None:
        self.path, self.memory = path, memory
        self._file, self._is_durable = file, is_durable

    def write(self, record: Record) -> None:
        line = msgspec.json.encode(record) + b"\n"
        try:
            while line:
                line = line[self._file.write(line) :]
            if self._is_durable:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise StorageError(
                f"Cannot write {self.path}: {error.strerror}. No order is sent without its line "
                "in the journal; an open position keeps its levels at the broker."
            ) from error
        self.memory.apply(record)


@contextmanager
def open_journal(folder: PathLike, *, is_durable: bool = True) -> Iterator[Journal]:
    """Start or continue the folder's journal, and keep other runners out of the folder."""
    path = Path(folder, JOURNAL_FILE)
    with storage.locked(folder):
        if not path.exists():
            storage.write_text(path, json.dumps(JOURNAL.stamp({})) + "\n")
        memory, whole = Memory(), 0
        for record, whole in _lines(path):  # noqa: B007
            if record is not None:
                memory.apply(record)
        with _opened(path, "rb+") as file:
            file.truncate(file.seek(whole))
            yield Journal(path, file, memory, is_durable)


def read_journal(path: PathLike) -> list[Record]:
    """The records of a journal, or of a folder's. Its runner may be at work."""
    file = Path(path, JOURNAL_FILE) if Path(path).is_dir() else Path(path)
    return [record for record, _ in _lines(file) if record is not None]


def _lines(path: Path) -> Iterator[tuple[Record | None, int]]:
    """Each whole line's record, if it has one, and where the line ends."""
    with _opened(path, "rb", -1) as file:
        header = file.readline(200)
        try:
            stamp = json.loads(header) if header.endswith(b"\n") else None
        except ValueError:
            stamp = None
        JOURNAL.check(stamp, path)
        yield None, (end := len(header))
        for number, line in enumerate(file, start=2):
            # A kill leaves at most the last line unfinished, and nothing was done on its word.
            if not line.endswith(b"\n"):
                return
            try:
                record = _DECODER.decode(line) if line.strip() else None
            except (ValueError, ForetickError) as error:
                raise StorageError(
                    f"{path} is damaged at line {number}: {error}. Restore it, or start a new "
                    "journal with --out; the loss limits then start again."
                ) from error
            yield record, (end := end + len(line))


def _opened(path: Path, mode: str, buffering: int = 0) -> BinaryIO:
    try:
        return path.open(mode, buffering)  # type: ignore[return-value]
    except OSError as error:
        raise StorageError(f"Cannot open the journal {path}: {error.strerror}.") from error
