import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from foretick.errors import DataError
from foretick.market.tables import read_rows, read_time_table

CLEAN = "day,sold,shop\n2024-01-30,1.5,north\n2024-01-31,,south\n2024-02-01,3,west\n"


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name.replace("_", "."), member)
    return content.getvalue()


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(content)
    return content.getvalue()


def in_utf16(book):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().encode("utf-16"))
    return content.getvalue()


LINES = CLEAN.splitlines()
SHEET = [
    ["Sales"],
    [],
    ["day", "sold", "shop"],
    [pd.Timestamp("2024-01-30"), 1.5, "north"],
    [pd.Timestamp("2024-01-31"), None, "south"],
    [pd.Timestamp("2024-02-01"), 3, "west"],
]
FORMS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "bars and spaces": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",,", ",NaN,").replace(",", "   "),
    "old Macintosh": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "titles": f"Sales, by day\nExported,2024-02-02\n\n{CLEAN}",
    "units": CLEAN.replace("shop\n", "shop\n,kg,\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "a second header": CLEAN.replace("2024-02", f"{LINES[0]}\n2024-02"),
    "a total and a remark": f"{CLEAN}Total,4.5,\nFrom the tills\n",
    "newest first": "\n".join([LINES[0], *LINES[:0:-1]]),
    "row numbers": "\n".join(f"{at - 1 if at else ''},{line}" for at, line in enumerate(LINES)),
    "each line one cell": "\n".join(f'"{line}"' for line in LINES),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(sales_csv=CLEAN, readme_txt="Thank you"),
    "workbook": workbook(SHEET),
    "MetaTrader's workbook": in_utf16(workbook(SHEET)),
    "workbook of one column": workbook([line] for line in LINES),
    "Parquet": pd.read_csv(io.StringIO(CLEAN), index_col=0, parse_dates=True).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(save, form):
    table = read_time_table(save(FORMS[form]))
    assert table.index.name == "time"
    assert list(table.index) == list(pd.date_range("2024-01-30", periods=3))
    assert list(table.columns) == ["sold", "shop"]
    np.testing.assert_array_equal(table["sold"], [1.5, np.nan, 3])
    assert list(table["shop"]) == ["north", "south", "west"]
    table.iloc[0, 0] = 2.0  # Arrow's buffers are read-only; a user's table must not be.


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "Größe"), ("cp1251", "Продажи"), ("gb18030", "销量")]
)
def test_a_name_in_a_windows_code_page_keeps_its_letters(save, encoding, name):
    text = f"Datum;{name}\n" + "2024-01-01;1,5\n" * 1000
    assert list(read_time_table(save(text.encode(encoding)))) == [name]


def test_short_rows_are_padded_in_their_place(save):
    table = read_time_table(save("time,a,b\n2024-01-01,1\n2024-01-01,2,5\n2024-01-01,3\n"))
    np.testing.assert_array_equal(table, [[1, np.nan], [2, 5], [3, np.nan]])


def test_a_header_alone_is_an_empty_table(save):
    table = read_time_table(save("time,lots\n"))
    assert (len(table), list(table.columns)) == (0, ["lots"])


def test_a_header_may_hold_numbers_and_repeats(save):
    table = read_time_table(save("date,0,1,x,x\n2024-01-01,5,6,7,8\n2024-01-02,5,6,7,8\n"))
    assert list(table.columns) == ["0", "1", "x", "x.1"]


def test_years_and_months_may_have_their_own_columns(save):
    table = read_time_table(save("Year,Month,rain\n1999,12,5\n2000,1,6\n"))
    assert list(table.index) == [pd.Timestamp("1999-12-01"), pd.Timestamp("2000-01-01")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("01-31,", "02-31,2"), r"line 3: '2024-02-31' is not a possible date"),
        (f"{CLEAN},4,east\n", r"line 5: '' is not a possible date"),
        (f"{CLEAN}\n2024-02-02,two,east\n", r"line 6: column 'sold' holds 'two'"),
        (f"{CLEAN}2024-02-02,inf,east\n", r"line 5: column 'sold' holds 'inf'"),
        ("time,x\n2024-01-01,1\n2024-01-02,2\n2024-01-03,2,5\n", r"line 4: the row has more"),
        (CLEAN.replace("south", '"south'), "quote that is not closed"),
        ("a,b\n1.5,2.5\n3.5,4.5\n", "no column of dates"),
        ("", "empty"),
        ("Dear sir,\nthere is no table here.\n", "no table"),
        (zipped(one_csv=CLEAN, two_csv=CLEAN), "2 files"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot unpack"),
        (b"PAR1 and no more", "damaged Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_that_cannot_be_read_names_the_cause(save, content, cause):
    with pytest.raises(DataError, match=cause):
        read_time_table(save(content))


def test_a_missing_file_or_a_folder_names_the_path(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*absent"):
        read_time_table(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="not a file"):
        read_time_table(tmp_path)


def test_rows_come_as_they_stand(save):
    assert read_rows(save(FORMS["semicolons"]))[1] == ["2024-01-30", "1,5", "north"]
    assert read_rows(save(FORMS["workbook"]))[-1] == ["2024-02-01", "3", "west"]
