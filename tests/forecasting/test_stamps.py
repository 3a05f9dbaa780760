import numpy as np
import pandas as pd
import pytest

from foretick.forecasting.stamps import find_rhythm, stamps_after


def continued(stamps, steps):
    return list(stamps_after(find_rhythm(stamps), stamps[-1], steps))


@pytest.mark.parametrize(
    ("freq", "rows", "season"),
    [
        ("100ms", 50, 864_000),
        ("15min", 50, 96),
        ("h", 500, 24),
        ("bh", 200, 8),
        ("D", 30, 7),
        ("B", 12, 5),
        ("W-WED", 30, 52),
        ("4W", 30, 1),
        ("MS", 30, 12),
        ("ME", 30, 12),
        ("BME", 30, 12),
        ("BMS", 30, 12),
        ("QE", 9, 4),
        ("YS", 9, 1),
    ],
)
def test_stamps_go_on_in_their_rhythm(freq, rows, season):
    stamps = pd.date_range("2020-01-06", periods=rows + 40, freq=freq)
    assert continued(stamps[:rows], 40) == list(stamps[rows:])
    assert find_rhythm(stamps[:rows]).season == season


def test_the_thirtieth_of_each_month_survives_february():
    stamps = pd.DatetimeIndex([f"2023-{month}-30 09:00" for month in range(3, 13)])
    assert [f"{each:%m-%d %H}" for each in continued(stamps, 3)] == [
        "01-30 09",
        "02-29 09",
        "03-30 09",
    ]


def test_holidays_do_not_hide_business_days():
    stamps = pd.bdate_range("2023-01-02", periods=130)
    assert continued(stamps[:120].delete([5, 17, 18, 60, 118]), 10) == list(stamps[120:])


def test_a_currency_market_skips_its_weekend():
    hours = pd.date_range("2023-01-02", periods=24 * 40, freq="h")
    hours = hours[hours.day_of_week < 5]
    assert continued(hours[:590], 30) == list(hours[590:620])


def test_rows_lost_at_random_are_no_timetable():
    stamps = pd.date_range("2023-01-02", periods=700, freq="h")
    kept = np.random.default_rng(0).random(600) > 0.3
    kept[-1] = True
    assert continued(stamps[:600][kept], 100) == list(stamps[600:])


def test_jittered_stamps_get_a_round_step():
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-9, 9, 99), unit="s")
    stamps = pd.date_range("2023-01-02", periods=99, freq="10min") + jitter
    assert continued(stamps, 1) == [stamps[-1] + pd.Timedelta(minutes=10)]
