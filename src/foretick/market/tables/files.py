"""A file's bytes, out of any zip or gzip around them, and those bytes as text."""

import gzip
import io
import lzma
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import charset_normalizer

from foretick.errors import DataError
from foretick.market.tables import limits
from foretick.storage import PathLike

ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 2**22
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".hst", ".htm", ".html")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "gb18030"]
# RuntimeError is zipfile's word for a password or an unknown compression.
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError,
)  # fmt: skip


def unpack(path: PathLike) -> tuple[bytes, str]:
    """The content of a file, or of the table in an archive, and that content's file name."""
    file = Path(path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f"{file} is not a file. Give the path of the exported file itself.")
        limits.check_limit(file.name, status.st_size, limits.MAX_BYTES, "bytes")
        with file.open("rb") as stream:
            start = stream.read(limits.MAX_LINE_BYTES + 1)
        if not start.startswith((ZIP, _GZIP)):
            check_lines(start, file.name)  # Before a huge file of one line is taken in.
        content = file.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    with archive_errors(file.name):
        if content.startswith(_GZIP):
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
                return _read_measured(unpacked, file.name), file.name
        if content.startswith(ZIP):
            return _unzip(content, file.name)
    return content, file.name


def decode(content: bytes, source: str) -> str:
    """`content` as text, whatever its encoding."""
    # Judged by its start, where the words are. Rows of digits look like noise to the library.
    text = charset_normalizer.from_bytes(
        content, steps=1, threshold=1, cp_isolation=_ENCODINGS
    ).best()
    if text is None:
        raise DataError(f"{source} is not text. Export it as CSV, XLSX or Parquet.")
    return str(text).lstrip("\ufeff")


def as_utf8(content: bytes, source: str) -> bytes:
    is_already = content.isascii() and b"\0" not in content[:4]  # Spares two copies of a long file.
    return content if is_already else decode(content, source).encode()


def check_lines(content: bytes, source: str) -> None:
    """Refuse an overlong line, looking only at the end of each stretch of the longest allowed."""
    start = 0
    while (stop := start + limits.MAX_LINE_BYTES + 1) <= len(content):
        start = 1 + max(content.rfind(b"\n", start, stop), content.rfind(b"\r", stop - 2**16, stop))
        if not start:
            raise DataError(
                f"{source} has a line of more than {limits.MAX_LINE_BYTES:,} bytes, which is the "
                "limit. Export it as a table with one row for each time."
            )


@contextmanager
def archive_errors(source: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except _ARCHIVE_ERRORS as error:
        raise DataError(f"Cannot unpack {source}: {error}. Export or download it again.") from error


def _read_measured(stream: IO[bytes] | gzip.GzipFile, source: str) -> bytes:
    """Go through a stream once without keeping it: a small archive can unpack to any size."""
    size = lines = 0
    while chunk := stream.read(_CHUNK_BYTES):
        size, lines = size + len(chunk), lines + chunk.count(b"\n")
        check_lines(chunk, source)
        limits.check_limit(source, size, limits.MAX_BYTES, "bytes once unpacked")
        limits.check_limit(source, lines, limits.MAX_ROWS, "rows")
        if size < _CHUNK_BYTES:
            return chunk
    stream.seek(0)
    return stream.read(size)


def _unzip(content: bytes, source: str) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "[Content_Types].xml" in archive.namelist():
            return content, source  # A workbook.
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
        ]
        tables = [each for each in members if each.filename.lower().endswith(_TABLE_SUFFIXES)]
        tables = tables or members
        if len(tables) != 1:
            raise DataError(
                f"{source} holds {len(tables)} files that could be the table. "
                "Unpack it and give one of them."
            )
        limits.check_limit(source, tables[0].file_size, limits.MAX_BYTES, "bytes once unpacked")
        with archive.open(tables[0]) as stream:
            return _read_measured(stream, source), PurePosixPath(tables[0].filename).name
