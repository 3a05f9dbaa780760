"""Delimited text as columns of cells: finds the separator, the header and the first row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from foretick.errors import DataError
from foretick.market.tables import limits
from foretick.market.tables.files import check_lines
from foretick.market.tables.numbers import is_number
from foretick.market.tables.spellings import is_moment

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 2 * limits.MAX_LINE_BYTES
_SAMPLE_LINES = 300  # The table must start within these.
_SAMPLE_ROWS = 12
_SAMPLE_CELLS = 40
_RAGGED_BATCH = 50_000
_END_OF_FILE = "\0\x1a"


@dataclass(frozen=True)
class _Sample:
    """The first lines of a text, split by one separator."""

    separator: str
    rows: list[list[str]]
    ends: list[int]  # The number of each row's last line.
    data: dict[int, list[bool]]  # For rows with several numbers or dates: which cells are those.

    @property
    def score(self) -> int:
        return sum(map(sum, self.data.values()))


def split_rows(text: str, source: str) -> list[list[str]]:
    """Every row of the text, header or not."""
    text, sample = _sniff(text, source)
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=sample.separator))
    except csv.Error as error:
        raise DataError(f"{source} is not a table: {error}. Export it again.") from error


def split_columns(text: str, source: str) -> pd.DataFrame:
    """The table's cells as text, indexed by line number. Without a header, names are empty."""
    text, sample = _sniff(text, source)
    if not sample.data:
        return _table_without_values(sample, source)
    header, first = _find_header(sample)
    widths = Counter(len(sample.rows[at]) for at in sample.data)
    width = max(widths.most_common(1)[0][0], len(header))
    skipped = sample.ends[first - 1] if first else 0
    content = text.encode()
    del text
    frame = _parse(content, sample.separator, skipped, width, source).to_pandas()
    frame.index += skipped + 1
    if len(header) == width - 1 and _has_unnamed_time(sample):
        header.insert(1, "")
    frame.columns = [*header, *[""] * (width - len(header))]
    frame.attrs["separator"] = sample.separator
    return frame


def _sniff(text: str, source: str) -> tuple[str, _Sample]:
    """The text with one separator between its cells, and its first rows."""
    text = text.rstrip(_END_OF_FILE).lstrip("\ufeff")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    limits.check_limit(source, text.count("\n"), limits.MAX_ROWS, "rows")
    best = _best_sample(text)
    if best.score >= 2 * min(_SAMPLE_ROWS, sum(map(any, best.rows)) // 2) and best.score:
        return text, best
    for rewrite in (_unquote_lines, _spaces_to_tabs):
        if _best_sample(rewrite(text[: 2**16])).score > best.score:
            text = rewrite(text)
            return text, _best_sample(text)
    return text, best


def _unquote_lines(text: str) -> str:
    """A spreadsheet that took each line for one cell saves it in quotes."""
    return re.sub(r'(?m)^"(.*)"[,;]*\r?$', lambda line: line[1].replace('""', '"'), text)


def _spaces_to_tabs(text: str) -> str:
    return re.sub(r"[ \t]+", "\t", re.sub(r"(?m)^[ \t]+", "", text))


def _best_sample(text: str) -> _Sample:
    lines = list(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline="\n"), _SAMPLE_LINES))
    head = "".join(lines)
    samples = [_sample(lines, each) for each in _SEPARATORS if each in head] or [
        _sample([head[:99]], ",")
    ]
    return max(samples, key=lambda sample: (sample.score, head.count(sample.separator)))


def _sample(lines: list[str], separator: str) -> _Sample:
    sample = _Sample(separator, [], [], {})
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            is_value = [_is_value(cell) for cell in row[:_SAMPLE_CELLS]]
            if sum(is_value) >= 2 and row != list(map(str, range(len(row)))):
                sample.data[len(sample.rows)] = is_value
            sample.rows.append([cell.strip() for cell in row])
            sample.ends.append(reader.line_num)
            if len(sample.data) == _SAMPLE_ROWS:
                break
    except csv.Error:
        pass  # The rows so far are the sample; the full parse reports what is wrong.
    return sample


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_moment(cell)


def _find_header(sample: _Sample) -> tuple[list[str], int]:
    """The column names, if any, and the row at which the data may start."""
    # A header can hold numbers too, but not where the data has its first value.
    anchor = Counter(row.index(True) for row in sample.data.values()).most_common(1)[0][0]
    first = next(at for at, row in sample.data.items() if row[anchor : anchor + 1] == [True])
    filled = sum(map(bool, sample.rows[first]))

    def names(at: int) -> int:
        row = sample.rows[at]
        is_data = anchor < len(row) and _is_value(row[anchor])
        has_words = any(cell and not _is_value(cell) for cell in row)
        return len(set(row) - {""}) if has_words and not is_data else 0

    def words(at: int) -> int:
        return len({cell for cell in sample.rows[at] if cell and not _is_value(cell)})

    # Titles, tickers and units around the header name fewer things than it does.
    above = [at for at in range(first) if names(at) >= max(1 + (filled > 2), filled / 2)]
    if not above:
        return [], first
    best = max(reversed(above), key=words)
    header = list(sample.rows[best])
    while not header[-1]:
        header.pop()
    return header, best + 1


def _has_unnamed_time(sample: _Sample) -> bool:
    """One name over a date and its time of day, as when spaces separate the cells."""
    row = sample.rows[max(sample.data)]
    return bool(row[-1]) and ":" in row[1] and is_moment(row[1])


def _table_without_values(sample: _Sample, source: str) -> pd.DataFrame:
    rows = [row for row in sample.rows if any(row)]
    if not rows:
        raise DataError(f"{source} is empty. Export it again.")
    if len(rows) > 1 or len(rows[0]) < 2:
        raise DataError(
            f"{source} holds no table of times and numbers: it starts with "
            f"{sample.separator.join(rows[0])[:60]!a}. Export it again as CSV."
        )
    limits.check_shape(source, 0, len(rows[0]))
    return pd.DataFrame(columns=rows[0], dtype="str")


def _parse(content: bytes, separator: str, skipped: int, width: int, source: str) -> pa.Table:
    """One row for each line after the first `skipped`, padded to `width` cells."""
    check_lines(content, source)
    lines = content.count(b"\n") + (not content.endswith(b"\n")) - skipped
    limits.check_shape(source, lines, width)
    start = 0
    for _ in range(skipped):
        start = content.index(b"\n", start) + 1
    if content.find(separator.encode() + b' "', start, start + 2**16) >= 0:
        content, start = (
            content[start:].replace(f'{separator} "'.encode(), f'{separator}"'.encode()),
            0,
        )
    schema = pa.schema([(str(at), pa.large_string()) for at in range(width)])
    ragged = _RaggedRows(separator, schema)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            pyarrow.csv.ReadOptions(
                column_names=schema.names, use_threads=False, block_size=4 * limits.MAX_LINE_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=b'"' in content,
                invalid_row_handler=ragged.keep,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        problem = f"line {ragged.too_long + skipped} has more cells than the others ({width})"
        raise DataError(
            f"{source} is not a table: {problem if ragged.too_long else 'a quote is not closed'}. "
            "Mend it, or export the file again."
        ) from error
    table = ragged.put_back(table)
    if len(table) < lines and content.count(b'"', start) % 2:
        raise DataError(f"{source} has a quote that is not closed. Remove it.")
    return table


class _RaggedRows:
    """Rows with too few cells, or with empty ones to spare, which the fast parser sets aside."""

    def __init__(self, separator: str, schema: pa.Schema) -> None:
        self.separator, self.schema = separator, schema
        self.numbers: list[int] = []
        self.rows: list[list[str]] = []
        self.batches: list[pa.Table] = []
        self.too_long = 0

    def keep(self, row: pyarrow.csv.InvalidRow) -> str:
        width = len(self.schema)
        try:
            cells = next(csv.reader([row.text], delimiter=self.separator), [])
        except csv.Error:
            return "error"
        if any(cell.strip() for cell in cells[width:]) and any(map(_is_value, cells)):
            self.too_long = row.number
            return "error"
        self.numbers.append(row.number - 1)
        self.rows.append(
            [cell for cell, _ in zip_longest(cells[:width], range(width), fillvalue="")]
        )
        if len(self.rows) * width >= _RAGGED_BATCH:
            self._flush()
        return "skip"

    def put_back(self, table: pa.Table) -> pa.Table:
        if not self.numbers:
            return table
        self._flush()
        is_ragged = np.zeros(len(table) + len(self.numbers), bool)
        is_ragged[self.numbers] = True
        places = np.where(is_ragged, len(table) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1
        return pa.concat_tables([table, *self.batches]).take(places)

    def _flush(self) -> None:
        if self.rows:
            self.batches.append(pa.table(list(zip(*self.rows, strict=True)), schema=self.schema))
            self.rows = []
