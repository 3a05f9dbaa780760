"""The most that a table may hold. Ten years of minute bars are 4 million rows and 250 MB."""

from foretick.errors import DataError

MAX_BYTES = 2**30  # On disk, and again once unpacked.
MAX_LINE_BYTES = 2**20
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 150_000_000
MAX_SHEET_CELLS = 20_000_000  # A spreadsheet's cells cost ten times the memory.


def check_limit(source: str, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise DataError(
            f"{source} has more than {limit:,} {unit}, which is the limit. "
            "Export a shorter period, fewer columns or a longer timeframe."
        )


def check_shape(source: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    check_limit(source, columns, MAX_COLUMNS, "columns")
    check_limit(source, rows, MAX_ROWS, "rows")
    check_limit(source, rows * columns, max_cells, "cells")
