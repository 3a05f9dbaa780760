import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from foretick.errors import DataError
from foretick.market.tables import limits, read_time_table

ROW = b"2024-01-01,1\n"


def refusal(path):
    """The message, and the most memory that it took to get it."""
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="limit") as raised:
            read_time_table(path)
        return str(raised.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_large_file_is_refused_unread(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    message, peak = refusal(save(ROW * 2**18))
    assert "1,048,576 bytes" in message
    assert peak < 2**19


@pytest.mark.parametrize("kind", ["gzip", "zip"])
def test_an_archive_that_unpacks_too_far_is_refused_without_being_held(save, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_BYTES", 40 * 2**20)
    content = io.BytesIO(gzip.compress(ROW * 2**16) * 60 if kind == "gzip" else b"")
    if kind == "zip":
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("bars.csv", ROW * 2**22)
    message, peak = refusal(save(content.getvalue()))
    assert "unpacked" in message
    assert peak < 20 * 2**20


@pytest.mark.parametrize("before", [b"", ROW * 100_000], ids=["first", "later"])
def test_an_endless_line_is_refused(save, before):
    assert "a line of more than" in refusal(save(before + b"1" * 3 * limits.MAX_LINE_BYTES))[0]


def test_too_many_columns_are_refused(save):
    assert "5,000 columns" in refusal(save(b"2024-01-01" + b",1" * 6000))[0]


def test_too_many_rows_are_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert "10 rows" in refusal(save(ROW * 11))[0]
    assert "10 rows" in refusal(save(pd.DataFrame({"time": range(11)}).to_parquet()))[0]


def test_empty_lines_under_a_wide_header_count_as_cells(save):
    assert "cells" in refusal(save(b"2024-01-01" + b",1" * 4000 + b"\n" * 100_000))[0]


def test_one_far_cell_of_a_workbook_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "time", 1
    book.save(tmp_path / "far.xlsx")
    assert "cells" in refusal(tmp_path / "far.xlsx")[0]
