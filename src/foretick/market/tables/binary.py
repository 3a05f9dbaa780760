"""Tables that are not text: workbooks, Parquet and MetaTrader 4's history files."""

import codecs
import io
import re
import struct
import zipfile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foretick.errors import DataError
from foretick.market.tables import limits
from foretick.market.tables.files import ZIP, archive_errors

WORKBOOK = (ZIP, b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1"

_HISTORY_HEADER_BYTES = 148
_HISTORY_RECORDS = {
    struct.pack("<i", 400): "time:<i4 open:<f8 low:<f8 high:<f8 close:<f8 tick_volume:<f8",
    struct.pack("<i", 401): (
        "time:<i8 open:<f8 high:<f8 low:<f8 close:<f8 tick_volume:<i8 spread:<i4 real_volume:<i8"
    ),
}
HISTORY = tuple(_HISTORY_RECORDS)


def read_history(content: bytes, source: str) -> pd.DataFrame:
    """The records of an .hst file."""
    fields = [field.partition(":") for field in _HISTORY_RECORDS[content[:4]].split()]
    record = np.dtype([(name, kind) for name, _, kind in fields])
    count = (len(content) - _HISTORY_HEADER_BYTES) // record.itemsize
    if count < 1:
        raise DataError(f"{source} holds no bars. Download the history in MetaTrader again.")
    limits.check_shape(source, count, len(fields))
    frame = pd.DataFrame(np.frombuffer(content, record, count, _HISTORY_HEADER_BYTES))
    frame.attrs["symbol"] = content[68:80].partition(b"\0")[0].decode("ascii", "replace")
    return frame


def read_parquet(content: bytes, source: str) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        stated = file.metadata
        limits.check_shape(source, stated.num_rows, stated.num_columns)
        size = sum(stated.row_group(at).total_byte_size for at in range(stated.num_row_groups))
        limits.check_limit(source, size, limits.MAX_BYTES, "bytes once unpacked")
        # As dictionaries, a long text repeated in every row takes its memory once.
        flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=flat).read(flat)
        # The file's own pandas metadata is not run: an index comes back as a column.
        frame = table.replace_schema_metadata().to_pandas()
        # A made-up market keeps its label under any name, as in a run's own copy of its bars.
        if b'"synthetic": true' in (stated.metadata or {}).get(b"PANDAS_ATTRS", b""):
            frame.attrs["synthetic"] = True
        return frame
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DataError(f"{source} is a damaged Parquet file: {error}. Save it again.") from error


def sheet_rows(content: bytes, source: str) -> list[list[str]]:
    """The cells of a workbook's fullest sheet, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    if content.startswith(ZIP):
        with archive_errors(source):
            content = _checked_workbook(content, source)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        fullest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = fullest.to_python(skip_empty_area=False)
    except (CalamineError, ValueError, OverflowError) as error:
        raise DataError(f"Cannot open the workbook {source}: {error}. Save it as CSV.") from error
    return [[_cell_text(cell) for cell in row] for row in rows]


def _cell_text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _checked_workbook(content: bytes, source: str) -> bytes:
    """The workbook within the limits, and in UTF-8: MetaTrader writes its XML in UTF-16."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(copy, "w") as out:
        parts = {each.filename: each for each in book.infolist()}
        size = sum(each.file_size for each in parts.values())
        limits.check_limit(source, size, limits.MAX_BYTES, "bytes once unpacked")
        for name, member in parts.items():
            with book.open(member) as stream:
                part = stream.read(member.file_size)  # Even if it is larger than it admits.
            if part.startswith(codecs.BOM_UTF16_LE):
                part = part.decode("utf-16").encode()
            _check_sheet(part, source)
            out.writestr(name, part)
    return copy.getvalue()


def _check_sheet(xml: bytes, source: str) -> None:
    """One far cell makes the parser allocate every cell before it, so find the far corner first."""
    rows = columns = 0
    for cell in re.finditer(rb"""\br=["']([A-Za-z]{1,7})(\d{1,12})["'][^>]*(?<!/)>""", xml):
        rows = max(rows, int(cell[2]))
        columns = max(columns, 26 ** (len(cell[1]) - 1) * (cell[1].upper()[0] - ord("A") + 1))
    limits.check_shape(source, rows, columns, limits.MAX_SHEET_CELLS)
