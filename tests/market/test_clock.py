import numpy as np
import pytest

from foretick.errors import SettingsError
from foretick.market.clock import find_clock
from foretick.market.timeframes import epoch_seconds
from tests.market.samples import make_bars, on_zone

YEAR = make_bars(6200)
ZONES = ["UTC", "America/New_York", "Europe/London", "Europe/Athens", "Asia/Tokyo", "Etc/GMT+5"]


def assert_back_on_the_brokers_clock(clock, moved, bars):
    np.testing.assert_array_equal(clock.server_seconds(moved.index), epoch_seconds(bars.index))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("kind", ["pair", "gold"])
def test_the_weekly_opens_show_the_clock_summer_time_included(zone, kind):
    bars = YEAR if kind == "pair" else YEAR[YEAR.index.hour > 0]
    moved = on_zone(bars, zone)
    moved.attrs = {"source": "EURUSD.csv" if kind == "pair" else "XAUUSD.csv"}
    clock = find_clock(moved)
    assert clock.origin == "found"
    assert_back_on_the_brokers_clock(clock, moved, bars)
    assert_back_on_the_brokers_clock(find_clock(moved, clock.name), moved, bars)


def test_a_file_without_its_sunday_bars_is_placed_by_its_weekly_closes():
    moved = on_zone(YEAR, "UTC")
    assert find_clock(moved[moved.index.day_of_week < 5]).name == "utc"


@pytest.mark.parametrize("last_hour", [21, 22, 23])
def test_a_broker_that_closes_early_on_fridays_keeps_its_midnight(last_hour):
    is_open = (YEAR.index.day_of_week < 4) | (YEAR.index.hour <= last_hour)
    assert find_clock(YEAR[is_open]).name == "server"


def test_without_a_weekend_the_stated_zone_or_else_midnight_is_assumed():
    bars = YEAR[:50].copy()
    assert find_clock(bars).describe() == "Clock: server, with the rollover at 00:00 (assumed)"
    bars.attrs["utc_offset"] = 0.0
    assert "utc, with the rollover at 22:00 or, in July, 21:00" in find_clock(bars).describe()


@pytest.mark.parametrize(
    ("name", "zone"),
    [("UTC+3", "Etc/GMT-3"), ("New York", "America/New_York"), ("asia/kolkata", "Asia/Kolkata")],
)
def test_a_supplied_clock_wins(name, zone):
    assert_back_on_the_brokers_clock(find_clock(YEAR, name), on_zone(YEAR, zone), YEAR)


def test_an_unknown_clock_lists_the_choices():
    with pytest.raises(SettingsError, match="new-york"):
        find_clock(YEAR, "mars")
