"""Numbers as people and spreadsheets write them: either decimal mark, groups, signs and units."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretick.errors import DataError

MISSING = ("", "nan", "nat", "null", "none", "n/a", "na", "#n/a", "-", "--", ".", "?", "\u2014")

# Signs of currency and percent, and the spaces, quotes and equals signs that spreadsheets add.
_DRESS = "[\\s\u00a0\u202f\u2009'\u2019\"=$\u20ac\u00a3\u00a5\u20bd%]"
_UNDRESS = re.compile(_DRESS).sub
_SAMPLED_CELLS = 40
_MINUS = "\u2212"
_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9"}
_NUMBER = re.compile(r"\(?[-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+|[kmb])?\)?")
_AMBIGUOUS = re.compile(r"[-+(]?[1-9]\d{0,2}[.,]\d{3}\)?")


def as_text(cells: Any) -> pa.Array:
    """One unbroken array of strings, with "" for nothing."""
    array = (
        cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, "large_utf8")
    )
    array = array.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.fill_null("") if array.null_count else array


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_bare(cell)))


def is_missing(cells: pa.Array) -> NDArray[np.bool_]:
    bare = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    return pc.is_in(bare, pa.array(MISSING)).to_numpy(zero_copy_only=False)


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells give away. 1,234 and 1.234 give none away."""
    votes = {".": 0, ",": 0}
    for bare in filter(_NUMBER.fullmatch, map(_bare, cells)):
        last = max(votes, key=bare.rfind)
        if bare.count(last) > 1:
            votes[_other(last)] += 1
        elif last in bare and not _AMBIGUOUS.fullmatch(bare):
            votes[last] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def table_mark(columns: Sequence[Sequence[str]], source: str) -> str:
    """The decimal mark of a table, from a sample of each of its columns of numbers."""
    with_commas = [column for column in columns if any("," in cell for cell in column)]
    if not with_commas:
        return "."
    if mark := shown_mark(cell for column in columns for cell in column):
        return mark
    # 987 beside 1,234 is a count. A price with three decimals keeps its comma in every row.
    if all(any(cell.strip("-+ ").isdigit() for cell in column) for column in with_commas):
        return "."
    if sum(any("." in cell for cell in column) for column in columns) > len(with_commas):
        return "."
    if any(re.fullmatch(r"\d{4,7}|\d+\.\d{3}", cell) for column in columns for cell in column):
        return ","  # Thousands are written without a comma here.
    example = next(cell for cell in with_commas[0] if "," in cell)
    raise DataError(
        f"{source} has numbers such as {example}, and nothing shows whether the comma marks "
        "decimals or thousands. Give --decimal comma or --decimal point."
    )


def parse_numbers(cells: Any, mark: str | None = None) -> NDArray[np.float64]:
    """The cells as floats, NaN where there is no number. `mark` is the decimal mark, if known."""
    text = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([as_text(cells)])
    mark = mark or shown_mark(sample(text)) or "."
    values, start = np.empty(len(text)), 0
    for chunk in text.chunks:
        values[start : start + len(chunk)] = _parse(chunk, mark).to_numpy(zero_copy_only=False)
        start += len(chunk)
    return values


def sample(cells: pa.Array | pa.ChunkedArray) -> list[str]:
    """Some of the cells that are not empty, from all over the column."""
    picked = _spaced(cells)
    if len(picked) < min(len(cells), _SAMPLED_CELLS) / 4:
        picked = _spaced(cells.filter(~is_missing(cells)))
    return picked


def _spaced(cells: pa.Array | pa.ChunkedArray) -> list[str]:
    rows = range(0, len(cells), 1 + len(cells) // _SAMPLED_CELLS)
    picked = (cells[row].as_py().strip() for row in rows)
    return [cell for cell in picked if cell.lower() not in MISSING]


def _parse(text: pa.Array, mark: str) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return pc.cast(text, pa.float64())
        ungrouped = pc.replace_substring(text, ".", "_")  # So that 1.234 does not pass here.
        return pc.cast(pc.replace_substring(ungrouped, ",", "."), pa.float64())
    distinct = text.dictionary_encode()
    return _parse_dressed(distinct.dictionary, mark).take(distinct.indices)


def _parse_dressed(text: pa.Array, mark: str) -> pa.Array:
    bare = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), _DRESS, "")
    bare = pc.replace_substring(bare, _MINUS, "-")
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")
    for suffix, exponent in _SUFFIXES.items():
        bare = pc.replace_substring(bare, suffix, exponent)
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{_other(mark)}]\d{{2,3}})*[{_other(mark)}]\d{{3}}"
    number = rf"^[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?$"
    bare = pc.if_else(pc.match_substring_regex(bare, number), bare, None)
    bare = pc.replace_substring(pc.replace_substring(bare, _other(mark), ""), mark, ".")
    return pc.cast(bare, pa.float64())


def _bare(cell: str) -> str:
    return _UNDRESS("", cell).replace(_MINUS, "-").lower()


def _other(mark: str) -> str:
    return "," if mark == "." else "."
