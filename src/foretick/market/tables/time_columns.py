"""Which columns of a table hold its time, and the stamps that they give."""

import re

import numpy as np

from foretick.errors import DataError
from foretick.market.tables import dates
from foretick.market.tables.column import Column
from foretick.market.tables.numbers import parse_numbers

_TIME_NAME = re.compile(
    r"date|time|stamp|unix|epoch|^(?:utc|gmt|ts|ds|dt|t|day|week|month|period|year|index)$|datum|"
    r"zeit|fecha|^data|hora|^ora|heure|czas|tijd|tarih|saat|дата|время|日期|时间|日付|時間|日時"
)
_TIME_OF_DAY_NAME = re.compile(r"^(?:time|hour|(?:uhr)?zeit|h?ora|heure|czas|tijd|время|时间)$")
_CALENDAR = ("year", "month", "day", "hour", "minute")
_ROUNDED = re.compile(r"\d[.,]\d{1,7}E\+?\d+")


def find_time_columns(columns: list[Column], source: str) -> list[int]:
    """The column of dates and any of times of day, or else the year's, the month's and so on."""
    plain = [column.plain_name for column in columns]
    if set(_CALENDAR[:2]) <= set(plain):
        parts = [plain.index(part) for part in _CALENDAR if part in plain]
        others = (column for at, column in enumerate(columns) if at not in parts)
        if not any(_TIME_NAME.search(each.plain_name) and _holds_dates(each) for each in others):
            return parts
    named = [at for at, name in enumerate(plain) if _TIME_NAME.search(name)]
    if named and not len(columns[named[0]].values):
        return named[:1]
    # A time of closing gives way to any other, and a bare year to a full date.
    named.sort(key=lambda at: ("close" in plain[at]) + (plain[at] == "year"))
    unnamed = sorted(set(range(len(plain))) - set(named))
    candidates = (
        (at for at in named if _holds_dates(columns[at], may_be_small=True)),
        (at for at in unnamed if columns[at].is_temporal and _holds_dates(columns[at])),
        (at for at in unnamed[:3] if _holds_dates(columns[at], may_be_small=not at and not named)),
        (at for at in unnamed if _holds_dates(columns[at]) and _is_in_order(columns[at])),
    )
    for date in (at for group in candidates for at in group):
        days = _sampled_stamps(columns[date])
        if (days > days.astype("M8[D]")).any():
            return [date]
        return [date, *[at for at in named + unnamed if _is_time_of_day(columns, at, date)][:1]]
    shown = ", ".join(filter(None, (column.name for column in columns[:8]))) or "unnamed"
    example = next((f" ({cell[:40]!a} is none)" for at in named for cell in columns[at].sample), "")
    raise DataError(
        f"{source} has no column of dates{example}; its columns are {shown[:200]}. "
        "Write the dates as 2024-01-31 23:00."
    )


def read_time_columns(columns: list[Column], date_order: str | None, source: str) -> dates.Times:
    date, *others = columns
    if date.plain_name == "year" and others and date.is_numeric:
        return dates.Times(_read_calendar(columns))
    within = dates.read_time_of_day(others[0].cells()) if others else None
    if not date.is_text:
        stamps = dates.stamps_from_numbers(date.values) if date.is_numeric else date.values
        return dates.Times(stamps if within is None else stamps + within)
    for cell in filter(_ROUNDED.fullmatch, date.sample):
        raise DataError(
            f"{source} has times such as {cell}: a spreadsheet has rounded them. "
            "Use the file as it was exported."
        )
    times = dates.read_times(date.values, date_order, source, within)
    is_utc = times.utc_offset is None and re.search("utc|gmt", date.plain_name)
    return times._replace(utc_offset=0.0) if is_utc else times


def _sampled_stamps(column: Column) -> dates.Stamps:
    """The sample under the first order of day and month that makes sense of most of it."""
    for order in dates.DATE_ORDERS:
        stamps = dates.parse_times(column.sample, order)
        if np.isnat(stamps).mean() <= 0.5:
            break
    return stamps


def _holds_dates(column: Column, may_be_small: bool = False) -> bool:
    """`may_be_small` admits years and spreadsheets' counts of days, which look like prices."""
    if not column.sample or not (column.is_numeric or column.is_temporal):
        return False
    if column.is_numeric and not may_be_small and not parse_numbers(column.sample)[0] > 1e7:
        return False
    return np.isnat(_sampled_stamps(column)).mean() <= 0.5


def _is_in_order(column: Column) -> bool:
    steps = np.diff(parse_numbers(column.sample))
    return len(steps) > 5 and bool((steps > 0).all() or (steps < 0).all())


def _is_time_of_day(columns: list[Column], at: int, date: int) -> bool:
    column = columns[at]
    is_named = bool(_TIME_OF_DAY_NAME.match(column.plain_name))
    if at == date or not (is_named or abs(at - date) == 1) or not column.sample:
        return False
    if column.is_numeric and not is_named:
        # Without a name, only HHMMSS or HHMM beside a date that repeats is taken for a time.
        is_packed = all(re.fullmatch(r"\d{1,6}", cell) for cell in column.sample)
        days = list(columns[date].values[:48])
        if column.name or at < date or not is_packed or len(set(days)) > len(days) / 2:
            return False
    return np.isnat(dates.read_time_of_day(column.sample)).mean() < 0.5


def _read_calendar(columns: list[Column]) -> dates.Stamps:
    parts = {column.plain_name: parse_numbers(column.cells()) for column in columns}
    ones = np.ones_like(parts["year"])
    days = dates.compose_days(parts["year"], parts.get("month", ones), parts.get("day", ones))
    minutes = parts.get("hour", 0 * ones) * 60 + parts.get("minute", 0)
    return days + np.where((minutes >= 0) & (minutes <= 1440), minutes, np.nan).astype("m8[m]")
