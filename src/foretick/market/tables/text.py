"""Delimited text, in UTF-8, as cells."""

import csv
import io
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from foretick.errors import DataError
from foretick.market.tables import limits
from foretick.market.tables.column import Cells, Column
from foretick.market.tables.files import check_lines
from foretick.market.tables.layout import Layout, find_layout, is_value

_END_OF_FILE = b"\0\x1a"
_BLOCK_BYTES = 4 * limits.MAX_LINE_BYTES
_COUNTED_AT_ONCE = 2**18
_RAGGED_CELLS_AT_ONCE = 50_000


def split_rows(content: bytes, source: str) -> list[list[str]]:
    """Every row of the text, header or not."""
    content, layout, lines = _prepare(content, source)
    cells = lines + content.count(layout.separator.encode())
    limits.check_limit(source, cells, limits.MAX_SHEET_CELLS, "cells")
    try:
        text = io.StringIO(content.decode(), newline="")
        return list(csv.reader(text, delimiter=layout.separator))
    except csv.Error as error:
        raise DataError(f"{source} is not a table: {error}. Export it again.") from error


def split_columns(content: bytes, source: str) -> Cells:
    """The table's cells as text, a row for each line. Without a header, names are empty."""
    content, layout, lines = _prepare(content, source)
    if not layout.score:
        return _table_without_values(layout, source)
    names, skipped = layout.names_and_start()
    limits.check_shape(source, lines - skipped, len(names))
    separator = layout.separator.encode()
    if separator + b' "' in content[: 2**16]:
        content = content.replace(separator + b' "', separator + b'"')
    start = 0
    for _ in range(skipped):
        start = content.index(b"\n", start) + 1
    parser = _Parser(layout.separator, len(names), has_quotes=b'"' in content)
    table = parser.parse(pa.py_buffer(content)[start:])
    if parser.long_row:
        raise DataError(
            f"{source}, line {skipped + parser.long_row}: the row has more than the {len(names)} "
            "cells of the others. Mend or remove it."
        )
    if table is None or (len(table) < lines - skipped and content.count(b'"', start) % 2):
        raise DataError(f"{source} has a quote that is not closed. Remove it.")
    return Cells(list(map(Column, names, table.columns)), skipped + 1, {}, layout.separator)


def _prepare(content: bytes, source: str) -> tuple[bytes, Layout, int]:
    """The text within the limits, its layout, and its number of lines."""
    content = content.rstrip(_END_OF_FILE)
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    check_lines(content, source)
    codes = np.frombuffer(content, np.uint8)
    lines = int(not content.endswith(b"\n")) + sum(
        int(np.count_nonzero(codes[at : at + _COUNTED_AT_ONCE] == ord("\n")))
        for at in range(0, len(codes), _COUNTED_AT_ONCE)
    )
    limits.check_limit(source, lines, limits.MAX_ROWS, "rows")
    return *find_layout(content), lines


def _table_without_values(layout: Layout, source: str) -> Cells:
    rows = [row for row in layout.rows if any(row)]
    if not rows:
        raise DataError(f"{source} is empty, or starts with no table. Export it again.")
    limits.check_shape(source, 0, len(rows[0]))
    if len(rows) > 1 or len(rows[0]) < 2 or rows[0][0].startswith(("[", "{")):
        raise DataError(
            f"{source} holds no table of times and numbers: it starts with "
            f"{layout.separator.join(rows[0])[:60]!a}. Export it again as CSV."
        )
    return Cells([Column(name, pa.array([], pa.string())) for name in rows[0]], 2, {})


class _Parser:
    """Arrow's parser, and padding for the rows that it rejects for their number of cells."""

    def __init__(self, separator: str, width: int, has_quotes: bool) -> None:
        self.long_row = 0  # The number of a row with more values than there are columns.
        self._separator, self._has_quotes = separator, has_quotes
        self._schema = pa.schema([(str(at), pa.string()) for at in range(width)])
        self._ragged_places: list[int] = []
        self._ragged_rows: list[list[str]] = []
        self._padded: list[pa.Table] = []

    def parse(self, content: pa.Buffer) -> pa.Table | None:
        # Only one thread knows the numbers of the rows that it rejects.
        with suppress(pa.ArrowInvalid):
            return self._read(content, handler=None)
        with suppress(pa.ArrowInvalid):
            return self._with_ragged_rows(self._read(content, handler=self._set_aside))
        return None

    def _read(self, content: pa.Buffer, handler: Any) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=self._schema.names,
                use_threads=handler is None and len(content) > _BLOCK_BYTES,
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                ignore_empty_lines=False,
                newlines_in_values=self._has_quotes,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(column_types=self._schema, check_utf8=False),
        )

    def _set_aside(self, row: pyarrow.csv.InvalidRow) -> str:
        width = len(self._schema)
        try:
            cells = next(csv.reader([row.text], delimiter=self._separator), [])
        except csv.Error:
            return "error"
        # A spare number may have shifted the others. A remark typed beside a row has not.
        if any(map(is_value, cells[width:])):
            self.long_row = row.number
            return "error"
        self._ragged_places.append(row.number - 1)
        self._ragged_rows.append(cells[:width] + [""] * (width - len(cells)))
        if len(self._ragged_rows) * width >= _RAGGED_CELLS_AT_ONCE:
            self._pack()
        return "skip"

    def _pack(self) -> None:
        if self._ragged_rows:
            columns = list(zip(*self._ragged_rows, strict=True))
            self._padded.append(pa.table(columns, schema=self._schema))
            self._ragged_rows = []

    def _with_ragged_rows(self, table: pa.Table) -> pa.Table:
        self._pack()
        is_ragged = np.zeros(len(table) + len(self._ragged_places), bool)
        is_ragged[self._ragged_places] = True
        places = np.where(is_ragged, len(table) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1
        return pa.concat_tables([table, *self._padded]).take(places)
