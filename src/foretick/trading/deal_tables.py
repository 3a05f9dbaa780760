"""The table of deals or positions in a MetaTrader report or a Signals history.

Headings change with the terminal's language, so tables are told apart by what their cells hold.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.market.tables import decode, parse_numbers, parse_times, read_rows, unpack
from foretick.market.tables.numbers import is_number, shown_mark
from foretick.market.tables.spellings import is_moment
from foretick.storage import PathLike

Row = list[str]

_DEAL = "time _ symbol type direction lots price _"
_MONEY = "commission swap profit"
# By preference: a report's deals (tester, account, account with costs), its positions, Signals.
LAYOUTS = tuple(
    layout.split()
    for layout in (
        f"{_DEAL} {_MONEY} balance comment",
        f"{_DEAL} commission fee swap profit balance comment",
        f"{_DEAL} _ commission fee swap profit balance comment",
        f"time _ symbol type lots price _ _ close_time close_price {_MONEY}",
        f"time type lots symbol price close_lots close_time close_price {_MONEY}",
        f"time type lots symbol price _ _ close_time close_price {_MONEY} comment",
    )
)
_TIMES = ("time", "close_time")
_WORDS = ("symbol", "type", "direction")
_OPTIONAL = ("fee", "close_lots")
_FEWEST_HEADINGS = 9
_FEWEST_CELLS_OF_A_DEAL = 7
_HTML = re.compile(rb"<(?:!doctype|html|table)", re.IGNORECASE)


@dataclass
class _Table:
    headings: Row
    rows: list[Row]
    numbers: list[int]  # Of the rows, as counted in the file.


def read_deal_table(path: PathLike, date_order: str | None = None) -> pd.DataFrame:
    """The columns of one of `LAYOUTS`, parsed, indexed by the row's number in the file."""
    content, source = unpack(path)
    is_html = _HTML.search(content[:4096].replace(b"\0", b""))
    tables = list(_tables(_html_rows(decode(content, source)) if is_html else read_rows(path)))
    for layout, table in product(LAYOUTS, tables):
        if (cells := _named(table, layout)) is not None and _fits(cells):
            return _parsed(cells, source, date_order)
    raise DataError(
        f"{source} holds no deals that foretick recognises. Give a MetaTrader 5 tester or account "
        "report (HTML or XLSX) with at least one deal, or a Signals history (CSV), with its "
        "columns as they were saved."
    )


def _html_rows(text: str) -> list[Row]:
    from lxml import etree

    page = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8"))
    return [
        [
            "".join(cell.itertext())
            for cell in row.iterchildren("td", "th")
            if "hidden" not in cell.get("class", "")
        ]
        for row in ([] if page is None else page.iter("tr"))
    ]


def _tables(rows: list[Row]) -> Iterator[_Table]:
    """The rows under each distinct heading row, cut to the columns that have a heading."""
    tables: dict[tuple[str, ...], _Table] = {}
    table, columns = None, []
    for number, row in enumerate(rows, start=1):
        cells = [cell.strip() for cell in row]
        filled = [cell for cell in cells if cell]
        if len(filled) >= _FEWEST_HEADINGS and all(map(_is_word, filled)):
            columns = [at for at, cell in enumerate(cells) if cell]
            table = tables.setdefault(tuple(filled), _Table(filled, [], []))
        elif table and filled:
            kept = [cells[at] if at < len(cells) else "" for at in columns]
            if len(filled) >= _FEWEST_CELLS_OF_A_DEAL or is_moment(kept[0]):
                table.rows.append(kept)
                table.numbers.append(number)
    return (table for table in tables.values() if table.rows)


def _is_word(cell: str) -> bool:
    return not (is_number(cell) or is_moment(cell))


def _named(table: _Table, layout: list[str]) -> pd.DataFrame | None:
    """The cells under `layout`'s names, if there can be such a table."""
    names = _english_names(table.headings)
    if set(layout) - {"_", "comment"} <= set(names):
        # English headings also survive columns that were moved or added.
        names = [name if name in (*layout, *_OPTIONAL) else "_" for name in names]
    elif len(names) == len(layout):
        names = layout
    else:
        return None
    cells = pd.DataFrame(table.rows, index=table.numbers, columns=names, dtype="str")
    cells = cells.drop(columns=["_", "comment"], errors="ignore")
    return cells[(cells["symbol"] != "") | (cells["type"] != "")]  # Not the row of totals.


def _english_names(headings: Row) -> list[str]:
    names: list[str] = []
    for heading in headings:
        name = heading.lower().replace("volume", "lots")
        name = f"close_{name}" if name in names else name
        names.append("_" if name in names else name)
    return names


def _fits(cells: pd.DataFrame) -> bool:
    """Whether most cells of the rows that name a symbol are of their column's kind."""
    named = cells[(cells["symbol"] != "") & (cells["type"] != "")].head(50)
    for name, column in named.drop(columns="symbol").items():
        filled = [cell for cell in column if cell]
        fits = _is_word if name in _WORDS else is_moment if name in _TIMES else is_number
        is_needed = name in (*_TIMES, *_WORDS, "lots", "price", "profit")
        if sum(map(fits, filled)) < len(filled) / 2 or (is_needed and not filled):
            return False
    return True


def _parsed(table: pd.DataFrame, source: str, date_order: str | None) -> pd.DataFrame:
    numeric = [name for name in table if name not in (*_TIMES, *_WORDS)]
    mark = shown_mark(table[numeric].head(200).to_numpy().ravel())
    # The two columns of times are read as one, so that they agree on day and month.
    times = [name for name in _TIMES if name in table]
    stamps = parse_times(table[times].to_numpy().T.ravel(), date_order, source)
    values = dict(zip(times, np.split(stamps, len(times)), strict=True))
    values |= {name: parse_numbers(table[name].to_numpy(), mark) for name in numeric}
    for name, column in values.items():
        is_unread = pd.isna(column) | np.isinf(column)
        is_bad = is_unread & ((table[name] != "") | (name == "time"))
        if is_bad.any():
            row, label = is_bad.idxmax(), name.replace("_", " ").replace("lots", "volume")
            raise DataError(
                f"{source}, row {row}: the {label} is {table.at[row, name]!r}, "
                f"which is not a {'time' if name in _TIMES else 'number'}. Mend it, or save the "
                "history again."
            )
    table = table.assign(**values)
    table.attrs["source"] = source
    return table
