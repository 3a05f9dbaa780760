"""Columns of dates and times, written or counted, as stamps on the file's own clock."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretick.errors import DataError, unknown_name
from foretick.market.tables.numbers import as_text, is_number, parse_numbers, sample
from foretick.market.tables.spellings import Fields, is_moment, read_fields

Stamps = NDArray[np.datetime64]
Spans = NDArray[np.timedelta64]

DATE_ORDERS = ("dmy", "mdy", "ymd")

_NO_STAMP = np.datetime64("NaT", "us")
_NO_SPAN = np.timedelta64("NaT", "us")
_FIRST_YEAR, _LAST_YEAR = 1700, 2200
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}-01", f"{_LAST_YEAR + 1}-02", dtype="M8[M]").astype(
    "M8[D]"
)
_MONTH_DAYS = np.diff(_MONTH_STARTS).astype(np.int32)
_SECOND = 10**6
_DAY = 86_400 * _SECOND
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_CLEARLY_STEADIER = 5


class Times(NamedTuple):
    stamps: Stamps  # NaT where a cell is no possible date.
    utc_offset: float | None = None  # Hours, if every cell states the same.
    note: str = ""


def parse_times(cells: Any, date_order: str | None = None, source: str = "The table") -> Stamps:
    """The cells as datetime64[us], NaT where there is no date. Zone suffixes are dropped."""
    return read_times(cells, date_order, source).stamps


def read_times(
    cells: Any, date_order: str | None, source: str, time_of_day: Spans | None = None
) -> Times:
    """`time_of_day` comes from a second column, and replaces any in `cells`."""
    if date_order not in (None, *DATE_ORDERS):
        raise unknown_name("date order", str(date_order), DATE_ORDERS)
    text = as_text(cells)
    if is_counted(picked := sample(text)) and not _are_six_digit_days(picked):
        stamps = stamps_from_numbers(parse_numbers(text))
        if time_of_day is not None:
            stamps = stamps.astype("M8[D]") + time_of_day
        return Times(stamps)
    # A column of dates beside one of times repeats itself, so read each date once.
    coded = None if time_of_day is None else text.dictionary_encode()
    distinct = text if coded is None else coded.dictionary
    fields = read_fields(distinct)
    if "has_date" not in fields:
        return Times(np.full(len(text), _NO_STAMP))
    utc_offset, shifts = _zones(fields)
    within = _time_of_day(fields) + shifts if time_of_day is None else time_of_day

    def reading(order: str) -> Stamps:
        days = _days(fields, order)
        return (days if coded is None else days[coded.indices.to_numpy()]) + within

    if "is_unordered" not in fields or date_order:
        return Times(reading(date_order or "ymd"), utc_offset)
    orders = DATE_ORDERS[:2] if fields["third"].max() > 99 else DATE_ORDERS
    readings = {order: reading(order) for order in orders}
    likely = _likely_orders(readings, bool(fields["is_dotted"].any()))
    if len(likely) > 1:
        differs = readings[likely[0]].view(np.int64) != readings[likely[1]].view(np.int64)
        if differs.any():
            raise DataError(
                f"{source} has dates such as {text[int(np.argmax(differs))].as_py()!r}, which "
                "are ambiguous: no row shows whether the day or the month comes first. "
                "Give --date-order dmy or --date-order mdy."
            )
    first = {"d": "day", "m": "month", "y": "year"}[likely[0][0]]
    return Times(readings[likely[0]], utc_offset, f"Read the dates {first} first.")


def is_counted(cells: list[str]) -> bool:
    """Whether a sample of a column holds numbers, not written dates or times."""
    return sum(is_number(cell) and _is_no_date(cell) for cell in cells) > len(cells) / 2


def read_time_of_day(cells: Any) -> Spans:
    """A column such as 09:30, 93000 or a spreadsheet's fraction of a day."""
    coded = as_text(cells).dictionary_encode()
    if is_counted(sample(coded.dictionary)):
        spans = _counted_time_of_day(parse_numbers(coded.dictionary))
    else:
        fields = read_fields(coded.dictionary)
        has_time = fields.get("has_time", np.zeros(len(coded.dictionary)))
        spans = np.where(has_time, _time_of_day(fields), _NO_SPAN)
    return spans[coded.indices.to_numpy()]


def stamps_from_numbers(numbers: NDArray[np.float64]) -> Stamps:
    """Years, 20240131 and its longer forms, spreadsheets' day counts, or Unix time in any unit."""
    numbers = np.where((numbers > 0) & (numbers < 9e18), numbers, 0)
    usual = np.median(numbers[:: 1 + len(numbers) // 1000]) if len(numbers) else 0
    if 1e4 < usual < 1e5:
        days = np.where((numbers > 1) & (numbers < 1e5), numbers, np.nan)
        return _SPREADSHEET_EPOCH + _from_days(days)
    length = len(f"{usual:.0f}")
    if length in (4, 6, 8, 10, 12, 14) and 18 <= usual // 10 ** (length - 2) <= 20:
        packed = _unpacked(numbers, length)
        # Ten digits are also the Unix seconds of 2027 to 2036.
        if length != 10 or np.isnat(packed).mean() < 0.01:
            return packed
    unit = np.select([numbers < 1e11, numbers < 1e14, numbers < 1e17], [1e6, 1e3, 1.0], 1e-3)
    micros = np.rint(numbers * unit)
    is_stamp = (numbers > 1e7) & (micros < 7e15)
    return np.where(is_stamp, micros.astype(np.int64).view("M8[us]"), _NO_STAMP)


def compose_days(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> Stamps:
    is_month = (year >= _FIRST_YEAR) & (year <= _LAST_YEAR) & (month >= 1) & (month <= 12)
    months = np.where(is_month, (year - _FIRST_YEAR) * 12 + month - 1, 0).astype(np.int64)
    is_day = is_month & (day >= 1) & (day <= _MONTH_DAYS[months])
    days = _MONTH_STARTS[months].view(np.int64) + np.where(is_day, day - 1, 0).astype(np.int64)
    return np.where(is_day, (days * _DAY).view("M8[us]"), _NO_STAMP)


def _are_six_digit_days(cells: list[str]) -> bool:
    """240131 is a day, in some order, but 202401 is a month."""
    is_six_digits = all(len(cell) == 6 and cell.isdigit() for cell in cells)
    return is_six_digits and bool(np.isnat(stamps_from_numbers(parse_numbers(cells))).any())


def _is_no_date(cell: str) -> bool:
    """Neither 2024.01.31 nor `20240131 093000`, which pass for grouped numbers."""
    return (cell.count(".") < 2 and " " not in cell) or not is_moment(cell)


def _days(fields: Fields, order: str) -> Stamps:
    nothing = np.zeros_like(fields["has_date"])
    parts = {key[0]: fields.get(key, nothing) for key in ("year", "month", "day")}
    if "quarter" in fields:
        parts["m"] = parts["m"] + np.maximum(3 * fields["quarter"] - 2, 0)
    if "is_unordered" in fields:
        for key, place in zip(order, ("first", "second", "third"), strict=True):
            parts[key] = parts[key] + fields[place]
    year = parts["y"]
    if year.min() < 100:
        year = year + np.select([year < 50, year < 100], [2000, 1900], 0)
    return compose_days(year, parts["m"], parts["d"])


def _time_of_day(fields: Fields) -> Spans:
    hour, minute, second = (np.asarray(fields.get(key, 0)) for key in ("hour", "minute", "seconds"))
    if "half" in fields:
        on_the_dial = hour % 12 + 12 * (fields["half"] - 1)
        hour = np.where((fields["half"] > 0) & (hour <= 12), on_the_dial, hour)
    seconds = (hour * 3600 + minute * 60 + second).astype(np.int64)
    spans = np.asarray(seconds * _SECOND + fields.get("fraction", 0)).view("m8[us]")
    return np.where((minute < 60) & (second < 60) & (seconds <= 86_400), spans, _NO_SPAN)


def _counted_time_of_day(numbers: NDArray[np.float64]) -> Spans:
    is_time = (numbers >= 0) & (numbers < 24e7)
    numbers = np.where(is_time, numbers, 0)
    if (numbers % 1).any():
        return _from_days(np.where(is_time & (numbers < 1), numbers, np.nan))
    # Hours, HHMM, HHMMSS or HHMMSSmmm: a spreadsheet has dropped the leading zeros.
    scale = next(each for each in (10**7, 10**5, 10**3, 1) if numbers.max() * each <= 24e7)
    packed = (numbers * scale).astype(np.int32)
    fields = {"hour": packed // 10**7, "minute": packed // 10**5 % 100}
    fields |= {"seconds": packed // 1000 % 100, "fraction": packed % 1000 * 1000}
    return np.where(is_time, _time_of_day(fields), _NO_SPAN)


def _from_days(days: NDArray[np.float64]) -> Spans:
    """A spreadsheet's count of days, which it often saves rounded to a second or worse."""
    minutes = np.nan_to_num(days) * 1440
    step = 60 if np.abs(minutes - np.rint(minutes)).max(initial=0) < 0.08 else 1
    spans = (np.rint(minutes * 60 / step).astype(np.int64) * step * _SECOND).view("m8[us]")
    return np.where(np.isnan(days), _NO_SPAN, spans)


def _unpacked(numbers: NDArray[np.float64], length: int) -> Stamps:
    """The first `length` digits of YYYYMMDDhhmmss."""
    packed = np.where((numbers < 10**length) & (numbers % 1 == 0), numbers, 0).astype(np.int64)
    packed = packed * 10 ** (14 - length) + {4: 101 * 10**6, 6: 10**6}.get(length, 0)
    month, day, hour, minute, second = (packed // 10**at % 100 for at in (8, 6, 4, 2, 0))
    within = _time_of_day({"hour": hour, "minute": minute, "seconds": second})
    return compose_days(packed // 10**10, month, day) + within


def _likely_orders(readings: dict[str, Stamps], is_dotted: bool) -> list[str]:
    """The orders under which the most dates are possible and follow each other most steadily."""
    impossible = {order: np.isnat(stamps).sum() for order, stamps in readings.items()}
    orders = [order for order in readings if impossible[order] == min(impossible.values())]
    if is_dotted and "dmy" in orders and "ymd" not in orders:
        return ["dmy"]
    jumps = {order: _largest_jump(readings[order]) for order in orders}
    orders = [order for order in orders if jumps[order] < _CLEARLY_STEADIER * min(jumps.values())]
    if is_dotted and "dmy" in orders:
        return ["dmy"]
    return [order for order in orders if order != "ymd"] or orders


def _largest_jump(stamps: Stamps) -> float:
    """The largest step between rows, in usual steps."""
    steps = np.abs(np.diff(stamps[~np.isnat(stamps)].view(np.int64)))
    steps = steps[steps > 0]
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0


def _zones(fields: Fields) -> tuple[float | None, Spans]:
    """The cells' one offset from UTC in hours, if any, and what moves each cell onto one clock."""
    no_shift = np.zeros((), "m8[m]")
    if "zone_sign" not in fields:
        return None, no_shift
    minutes = fields["zone_sign"] * (fields.get("zone_hour", 0) * 60 + fields.get("zone_minute", 0))
    stated = minutes[fields["zone_sign"] != 0]
    if np.ptp(stated) == 60:
        return None, no_shift  # Daylight saving, which is part of the file's own clock.
    shifts = np.where(fields["zone_sign"], stated[0] - minutes, 0)
    return float(stated[0] / 60), shifts.astype("m8[m]")
