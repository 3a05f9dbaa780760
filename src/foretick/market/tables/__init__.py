"""The one reader of users' tables: bytes, then cells, then numbers and dates."""

from foretick.market.tables.column import name_words
from foretick.market.tables.dates import parse_times
from foretick.market.tables.files import decode, unpack
from foretick.market.tables.numbers import parse_numbers
from foretick.market.tables.reader import open_table, read_rows, read_time_table
from foretick.market.tables.timed import TimeTable

__all__ = [
    "TimeTable",
    "decode",
    "name_words",
    "open_table",
    "parse_numbers",
    "parse_times",
    "read_rows",
    "read_time_table",
    "unpack",
]
