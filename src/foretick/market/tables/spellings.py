"""Where the year, the month and the rest stand in a written date or time.

Cells are reduced to their *shape*, with every digit a 0. A column has few shapes, so each is
matched once, and its fields are then read from all its cells as array operations.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Fields = dict[str, NDArray[np.int32]]

_MAX_SHAPE_LENGTH = 64
_ZERO = ord("0")

# The first letters of each month in English, German, French, Spanish, Portuguese, Italian,
# Dutch, Polish and Russian.
_MONTHS = [
    re.compile(names)
    for names in (
        "jan|ene|gen|sty|янв", "fe[bv]|lut|фев", "mar|mrz|maa|mrt|мар", "a[pbv]r|kwi|апр",
        "ma[yigj]|mei|ма[ия]", "jun|juin|giu|cze|июн", "jul|juil|lug|lip|июл",
        "aug|aou|ago|sie|авг", "se[pt]|wrz|сен", "o[cktu]t|paz|окт", "nov|lis|ноя",
        "d[ei][cz]|gru|дек",
    )
]  # fmt: skip

# Shapes are matched as bytes, so that a match's positions are positions in the cells' buffer.
_WORD = r"[a-z\x80-\xff]"
_NAME = rf"(?P<name>{_WORD}{{3,20}})"
_GAP = r"(?:[-./, ]{1,3}(?:de |of )?|\xe5\xb9\xb4|\xe6\x9c\x88)"  # Or the signs for year and month.
_DAY = r"(?P<day>00?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>0000|00)"
_DATES = (
    rf"(?P<year>0000){_GAP}(?P<month>00?){_GAP}(?P<day>00?)(?:\xe6\x97\xa5|\.)?",
    rf"(?P<first>00?)(?P<gap>{_GAP})(?P<second>00?){_GAP}(?P<third>0000|00)\.?",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    r"(?P<first>00)(?P<second>00)(?P<third>00)",
    rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"(?P<year>0000){_GAP}{_NAME}{_GAP}{_DAY}",
)
_PERIODS = (
    r"(?P<year>0000)(?:[-/](?P<month>00?)|[- ]?q(?P<quarter>0))",
    r"(?:(?P<month>00?)[-/]|q(?P<quarter>0)[- ]?)(?P<year>0000)",
    rf"{_NAME}{_GAP}{_YEAR}",
)
_HALF = r"(?: |\xe2\x80\xaf)?(?P<half>[ap])\.? ?m\.?"
_ZONE = (
    r"(?: ?(?P<zone>z|utc|gmt|[a-z]{1,3}[tk]|[a-z]+/[a-z_]+))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
)
_CLOCK = (
    r"(?P<hour>00?)(?P<colon>SEP)(?P<minute>00?)"
    r"(?:(?P=colon)(?P<seconds>00?)(?:[.,: ](?P<fraction>0{1,6})0*)?)?"
    rf"(?:{_HALF})?{_ZONE}"
)
_TIMES = (
    _CLOCK.replace("SEP", "[-:.h]"),
    rf"(?P<hour>00)(?P<minute>00)(?:(?P<seconds>00)(?:[. ]?(?P<fraction>0{{1,6}})0*)?)?{_ZONE}",
    rf"(?P<hour>00?)(?:{_HALF})?",
)
_WEEKDAY = rf"(?:{_WORD}{{2,24}}\.?,? )??"
_JOIN = r"(?:[ t_,-]{1,3}| at )"
_PATTERNS = [
    *(rf"{_WEEKDAY}{date}(?:{_JOIN}{time})?" for time in _TIMES for date in _DATES),
    *(_CLOCK.replace("SEP", ":") + _JOIN + date for date in _DATES[:2]),
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK.replace('SEP', ':')} (?P<year>0000)",
    *_PERIODS,
    _CLOCK.replace("SEP", ":"),
]


@dataclass(frozen=True)
class Spelling:
    """The byte spans of a shape's numbers, and the fields that its words settle."""

    spans: dict[str, tuple[int, int]]
    constants: dict[str, int]


@lru_cache(maxsize=4096)
def spelling_of(shape: bytes) -> Spelling | None:
    if len(shape) > _MAX_SHAPE_LENGTH or shape.count(b"0") < 2:
        return None
    for pattern in _PATTERNS:
        # A spreadsheet's ="..." and leading apostrophe keep a cell as text.
        match = re.fullmatch(rf"""[\s='"]*(?:{pattern})[\s"]*""".encode(), shape.lower())
        if match and (spelling := _spelling(match)):
            return spelling
    return None


def is_moment(cell: str) -> bool:
    """Whether the cell is spelt like a date or a time of day, be it possible or not."""
    return spelling_of(re.sub(rb"\d", b"0", cell.encode(errors="replace"))) is not None


def read_fields(cells: pa.Array) -> Fields:
    """Each field that any cell has, for all cells: 0 where a cell lacks it."""
    offsets = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1, 8 * cells.offset)
    digits = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[: offsets[-1]] - np.uint8(_ZERO)
    blanked = digits * (digits > 9) + np.uint8(_ZERO)
    shapes = pa.Array.from_buffers(
        pa.large_binary(), len(cells), [None, pa.py_buffer(offsets), pa.py_buffer(blanked)]
    ).dictionary_encode()
    kinds = shapes.indices.to_numpy()
    by_shape = np.argsort(kinds, kind="stable")
    groups = np.split(by_shape, np.cumsum(np.bincount(kinds))[:-1])
    fields: Fields = {}
    for shape, rows in zip(shapes.dictionary.to_pylist(), groups, strict=False):
        if not (spelling := spelling_of(shape)):
            continue
        starts = offsets[rows]
        values: dict[str, NDArray[np.int32] | int] = dict(spelling.constants)
        for name, (start, stop) in spelling.spans.items():
            number = np.zeros(len(rows), np.int32)
            for at in range(start, stop):
                number *= 10
                number += digits[at:][starts]
            values[name] = number * 10 ** (6 - stop + start) if name == "fraction" else number
        for name, value in values.items():
            if name not in fields:
                fields[name] = np.zeros(len(cells), np.int32)
            fields[name][rows if len(groups) > 1 else slice(None)] = value
    return fields


def fold(text: str) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _spelling(match: re.Match[bytes]) -> Spelling | None:
    found = {name: text for name, text in match.groupdict().items() if text}
    spans = {name: match.span(name) for name, text in found.items() if text.isdigit()}
    constants = {"has_time": 1} if "hour" in found else {}
    if "year" in found or "third" in found:
        constants["has_date"] = 1
    if "year" in found and "day" not in found:
        constants["day"] = 1
    if "name" in found:
        name = fold(found["name"].decode(errors="replace"))
        months = [number for number, names in enumerate(_MONTHS, 1) if names.match(name)]
        if not months:
            return None
        constants["month"] = months[0]
    if "third" in found:
        constants["is_unordered"] = 1
        constants["is_dotted"] = found.get("gap", b"").startswith(b".")
    if "half" in found:
        constants["half"] = 1 + (found["half"] == b"p")
    if "sign" in found or found.get("zone") in (b"z", b"utc", b"gmt"):
        constants["zone_sign"] = -1 if found.get("sign") == b"-" else 1
    return Spelling(spans, constants)
