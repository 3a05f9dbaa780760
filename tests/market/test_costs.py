import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretick.errors import SettingsError
from foretick.market.clock import find_clock
from foretick.market.costs import CostSettings, build_costs
from foretick.market.symbols import resolve_symbol
from foretick.settings import build
from tests.market.samples import make_bars, on_zone

SPREADS = ["quoted", "open", "inside", "close"]
SWAPS = ["swap_long", "swap_short"]


def points(bars, symbol=None, **settings):
    """Each bar's costs, in points."""
    specification = resolve_symbol(symbol, bars)
    costs = build_costs(bars, specification, find_clock(bars), build(CostSettings, settings))
    columns = {name: getattr(costs, name) / specification.point for name in SPREADS + SWAPS}
    table = pd.DataFrame(columns | {"nights": costs.nights}, bars.index).round(6)
    table.attrs = {"lines": costs.describe(), "commission": costs.commission}
    return table


def test_the_spread_has_a_floor_and_widens_at_the_rollover_and_the_weekly_open():
    paid = points(make_bars(spread=0))["open"]
    assert paid["2024-01-09"].tolist() == [60, 30] + [10] * 22
    assert paid["2024-01-15"][:3].tolist() == [150, 30, 10]


def test_minute_bars_follow_the_rollover_minute_by_minute():
    paid = points(make_bars(3000, "min", spread=0))["open"]["2024-01-08 23:39":]
    assert paid[:84].tolist() == [10] + [15] * 20 + [60] * 35 + [30] * 26 + [10] * 2


def test_a_shorts_levels_meet_the_wide_spread_of_a_short_bar_but_not_of_a_whole_day():
    assert points(make_bars(spread=0))["inside"]["2024-01-09 00:00"] == 60
    daily = points(make_bars(freq="D", spread=0))[SPREADS]
    assert daily.drop_duplicates().to_numpy().tolist() == [[30, 30, 10, 10]]


def test_a_wide_bar_is_paid_at_once_but_quoted_only_from_the_next_bar():
    bars = make_bars(spread=0)
    bars.iloc[12, 5] = 80
    costs = points(bars)[11:15]
    assert (costs["quoted"].tolist(), costs["open"].tolist()) == (
        [10, 10, 80, 10],
        [10, 80, 80, 10],
    )


def test_the_column_counts_in_the_files_digits_whatever_the_symbols(save):
    bars = make_bars(price=2000, digits=3, spread=400, source="XAUUSD.csv")
    assert points(bars)["open"].iloc[12] == 400
    assert points(bars, save("digits = 2", "XAUUSD.toml"))["open"].iloc[12] == 40


@pytest.mark.parametrize(
    ("name", "price", "digits", "low", "high"),
    [
        ("GBPJPY", 190, 3, 1, 3),
        ("USDMXN", 18, 5, 3, 8),
        ("XAUUSD", 2000, 2, 0.7, 2),
        ("US500", 5000, 2, 0.7, 2),
        ("BTCUSD", 60000, 2, 2, 8),
        ("ACME", 150, 2, 2, 8),
    ],
)
def test_no_market_is_free_and_none_is_punished(name, price, digits, low, high):
    bars = make_bars(price=price, digits=digits, spread=0)
    costs = points(bars, name)
    assert low < (costs["open"] * 10.0**-digits / bars["open"] * 1e4).median() < high
    assert (costs[SPREADS] > 0).all(axis=None)
    assert (costs[SWAPS] < 0).all(axis=None)


def test_costs_follow_the_clock():
    bars = make_bars(3000)
    np.testing.assert_array_equal(points(on_zone(bars, "UTC")), points(bars))


@pytest.mark.parametrize(
    ("name", "nights"),
    [("EURUSD", [1, 1, 3, 1, 1]), ("US500", [1] * 4 + [3]), ("BTCUSD", [1] * 4 + [3])],
)
def test_a_week_has_seven_nights(name, nights):
    charged = points(make_bars(121), name)["nights"]
    assert charged[charged > 0].tolist() == nights
    assert (charged[charged > 0].index.hour == 0).all()


def test_owing_a_currency_of_high_interest_costs_more():
    costs = points(make_bars(price=30), "USDTRY")
    assert (costs["swap_long"] < 20 * costs["swap_short"]).all()


def test_supplied_costs_replace_the_assumed_ones_and_say_so(save):
    bars = make_bars()
    assert all(line.endswith("(assumed)") for line in points(bars).attrs["lines"])
    symbol = save("swap_long = -9\nswap_short = 2\ncommission = 3.5", "EURUSD.toml")
    costs = points(bars, symbol, spread=0, swap_long=-7)
    assert costs[SPREADS + SWAPS].drop_duplicates().to_numpy().tolist() == [[0, 0, 0, 0, -7, 2]]
    assert costs.attrs["commission"] == 3.5
    assert all(line.endswith("(supplied)") for line in costs.attrs["lines"])


@pytest.mark.parametrize("name", ["spread", "commission"])
def test_a_negative_cost_is_refused(name):
    with pytest.raises(SettingsError, match=name):
        points(make_bars(), **{name: -1})


def test_a_synthetic_market_costs_its_own_spread_and_no_swap():
    costs = points(make_bars(spread=4), "SYNTHETIC")
    assert costs[SPREADS + SWAPS].drop_duplicates().to_numpy().tolist() == [[4, 4, 4, 4, 0, 0]]


@given(cut=st.integers(300, 399), name=st.sampled_from(["EURUSD", "EURNZD", "ACME"]))
def test_a_bars_costs_depend_on_no_later_bar_and_its_quote_not_even_on_itself(cut, name):
    bars = make_bars()
    rewritten = bars.copy()
    rewritten.iloc[cut:] *= [1.37, 1.37, 1.37, 1.37, 2, 50]
    costs, other = points(bars, name), points(rewritten, name)
    np.testing.assert_array_equal(costs[:cut], other[:cut])
    np.testing.assert_array_equal(costs[:cut], points(bars[:cut], name))
    assert costs["quoted"].iloc[cut] == other["quoted"].iloc[cut]
    assert (other["open"] >= other["quoted"]).all()
