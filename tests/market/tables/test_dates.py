import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretick.errors import DataError, SettingsError
from foretick.market.tables import parse_times, read_time_table


def parsed(*cells, order=None):
    return [str(pd.Timestamp(stamp)) for stamp in parse_times(cells, order)]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-15 21:05",
        "2024.03.15 21:05:00",
        "2024/3/15 21:05",
        "2024-03-15T21:05:00Z",
        "2024-03-15 21:05:00.000000000-04:00",
        "15.03.2024 21:05:00.000 GMT+0300",
        "15.03.24 21:05",
        "15/03/2024, 21:05",
        "3/15/2024 9:05 PM",
        "3/15/24 9:05:00\u202fp.m.",
        "20240315 210500",
        "20240315  21:05:00",
        "20240315T2105",
        "15-Mar-2024 21:05",
        "15MAR2024 21:05",
        "20240315 21:05:00 US/Eastern",
        "21:05 15.03.2024",
        "Fri Mar 15 21:05:00 2024",
        "Mar 15, 2024 21:05",
        "Friday, March 15th, 2024 9:05 PM",
        "Fri, 15 Mar 2024 21:05:00 GMT",
        "15. März 2024 21:05",
        "15 марта 2024 21:05",
        "2024年3月15日 21:05",
        '="2024.03.15 21:05"',
        "1710536700",
        "1710536700000",
        "1710536700000000000",
        "1,710,536,700",
        "202403152105",
        "20240315210500",
        "45366.87847",
        "45366,878472",
    ],
)
def test_every_spelling_gives_the_same_moment(cell):
    assert parsed(cell) == ["2024-03-15 21:05:00"]


@pytest.mark.parametrize("cell", ["2024-04", "04/2024", "Apr 2024", "Apr-24", "2024Q2", "202404"])
def test_a_month_or_quarter_is_its_first_day(cell):
    assert parsed(cell) == ["2024-04-01 00:00:00"]


@pytest.mark.parametrize(
    "cell", ["2023-02-29", "2024-13-01", "2024-01-01 25:00", "2024-01-01 10:61", "soon", "", "9:30"]
)
def test_an_impossible_date_is_no_date(cell):
    assert parsed("2024-01-01", cell, "2024-01-02")[1] == "NaT"


def test_noon_and_midnight_on_the_twelve_hour_dial():
    found = parsed("2024-01-01 12:00 AM", "2024-01-01 12:30 PM")
    assert found == ["2024-01-01 00:00:00", "2024-01-01 12:30:00"]


def test_dotted_dates_are_day_first():
    assert parsed("01.02.2024", "01.03.2024") == ["2024-02-01 00:00:00", "2024-03-01 00:00:00"]


def test_one_day_past_the_twelfth_settles_the_order():
    assert parsed("01/02/2024", "13/02/2024")[0] == "2024-02-01 00:00:00"
    assert parsed("01/02/2024", "01/13/2024")[0] == "2024-01-02 00:00:00"


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%y/%m/%d %H:%M", "%y%m%d %H%M", "%d%m%y %H%M"]
)
def test_hours_that_run_on_from_day_to_day_settle_the_order(form):
    times = pd.date_range("2024-03-04", periods=100, freq="h")
    assert (parse_times(times.strftime(form)) == times).all()


def test_dates_that_fit_both_orders_need_the_flag():
    cells = "01/02/2024", "01/03/2024", "01/04/2024"
    with pytest.raises(DataError, match=r"01/02/2024.*--date-order"):
        parsed(*cells)
    assert parsed(*cells, order="mdy")[-1] == "2024-01-04 00:00:00"
    with pytest.raises(SettingsError, match="date order"):
        parsed(*cells, order="dym")


def test_unix_time_may_change_its_unit_between_rows():
    assert parsed("1735686000000", "1735689600000000")[1] == "2025-01-01 00:00:00"


def test_unix_seconds_that_start_like_a_year_are_not_read_as_one():
    times = pd.date_range("2033-08-01", periods=50, freq="h", unit="s")
    assert (parse_times(times.asi8.astype(str)) == times).all()


def test_summer_time_stays_on_the_wall_clock_but_other_zones_are_brought_together():
    assert parsed("2024-01-05 09:30-05:00", "2024-07-05 09:30-04:00")[1].endswith("09:30:00")
    assert parsed("2024-01-05 09:00Z", "2024-01-05 13:00+03:00")[1].endswith("10:00:00")


@pytest.mark.parametrize(
    "times", [("00:00", "9:30"), ("000000", "093000"), ("0", "930"), ("0", "0.395833")]
)
def test_a_column_of_times_joins_its_dates(save, times):
    path = save("date,time,x\n" + "".join(f"20240105,{time},1\n" for time in times))
    assert list(read_time_table(path).index.strftime("%d %H:%M:%S")) == [
        "05 00:00:00",
        "05 09:30:00",
    ]


def test_times_that_a_spreadsheet_rounded_are_refused(save):
    with pytest.raises(DataError, match="rounded"):
        read_time_table(save("time,x\n1.70444E+12,1\n1.70445E+12,2\n"))


@given(
    moments=st.lists(st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2100")), min_size=1),
    form=st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
)
def test_any_moment_survives_being_written(moments, form):
    found = parse_times([moment.strftime(form) for moment in moments])
    assert (found == np.array(moments, "M8[s]")).all()
