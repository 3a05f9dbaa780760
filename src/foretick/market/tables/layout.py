"""How a text is laid out as a table: its separator, its header and its first row."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from statistics import median

from foretick.market.tables import limits
from foretick.market.tables.numbers import is_number
from foretick.market.tables.spellings import is_moment

_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 300  # The table must start within these.
_SAMPLE_ROWS = 12
_SAMPLE_CELLS = 40


class Layout:
    """The first lines of a text, split by one separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.separator = separator
        self.rows: list[list[str]] = []
        self._starts = [0]  # How many lines come before each row.
        # For each row with several numbers or dates: which of its cells those are.
        self._data: dict[int, list[bool]] = {}
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # The rows so far will do; the full parse says what is wrong.
            for row in reader:
                values = [is_value(cell) for cell in row[:_SAMPLE_CELLS]]
                if sum(values) >= 2 and row != list(map(str, range(len(row)))):
                    self._data[len(self.rows)] = values
                self.rows.append([cell.strip() for cell in row])
                self._starts.append(reader.line_num)
                if len(self._data) == _SAMPLE_ROWS:
                    break
        self.score = sum(map(sum, self._data.values()))

    def names_and_start(self) -> tuple[list[str], int]:
        """A name, perhaps empty, for each column, and the number of lines before the data."""
        header, first = self._find_header()
        width = Counter(len(self.rows[at]) for at in self._data).most_common(1)[0][0]
        row = self.rows[max(self._data)]
        if len(header) == width - 1 and row[-1] and ":" in row[1] and is_moment(row[1]):
            header.insert(1, "")  # One name over a date and its time, which a space separates.
        return header + [""] * (width - len(header)), self._starts[first]

    def _find_header(self) -> tuple[list[str], int]:
        # A header can hold numbers too, but not where the data has its first value.
        anchor = Counter(row.index(True) for row in self._data.values()).most_common(1)[0][0]
        rows = {
            at: sum(row) for at, row in self._data.items() if row[anchor : anchor + 1] == [True]
        }
        first = next(at for at, values in rows.items() if 2 * values >= median(rows.values()))
        filled = sum(map(bool, self.rows[first]))
        words = {}
        for at, row in enumerate(self.rows[:first]):
            names = set(row) - {""}
            is_data = anchor < len(row) and is_value(row[anchor])
            if not is_data and len(names) >= max(1 + (filled > 2), filled / 2):
                words[at] = sum(not is_value(name) for name in names)
        if not any(words.values()):
            return [], first
        # Titles, tickers and units around the header name fewer things than it does.
        best = max(reversed(words), key=words.__getitem__)
        header = list(self.rows[best])
        while not header[-1]:
            header.pop()
        return header, best + 1


def find_layout(content: bytes) -> tuple[bytes, Layout]:
    """UTF-8 text with one separator between its cells, and its layout."""
    best = _best_layout(content)
    if best.score and best.score >= min(2 * _SAMPLE_ROWS, sum(map(any, best.rows))):
        return content, best
    for rewrite in (_unquote_lines, _spaces_to_tabs):
        if _best_layout(rewrite(content[: 2**16])).score > best.score:
            content = rewrite(content)
            return content, _best_layout(content)
    return content, best


def is_value(cell: str) -> bool:
    return is_number(cell) or is_moment(cell)


def _best_layout(content: bytes) -> Layout:
    start = io.BytesIO(content[: 2 * limits.MAX_LINE_BYTES])
    lines = [line.decode(errors="replace") for line in islice(start, _SAMPLE_LINES)]
    counts = {separator: "".join(lines).count(separator) for separator in _SEPARATORS}
    layouts = [Layout(lines, each) for each in _SEPARATORS if counts[each]]
    return max(
        layouts or [Layout(lines[:_SAMPLE_ROWS], ",")],
        key=lambda layout: (layout.score, counts[layout.separator]),
    )


def _unquote_lines(content: bytes) -> bytes:
    """A spreadsheet that took each line for one cell saves it in quotes."""
    return re.sub(rb'(?m)^"(.*)"[,;]*\r?$', lambda line: line[1].replace(b'""', b'"'), content)


def _spaces_to_tabs(content: bytes) -> bytes:
    return re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^[ \t]+", b"", content))
