import pandas as pd
import pytest

from foretick.errors import DataError, SettingsError
from foretick.market.symbols import resolve_symbol
from foretick.trading.money import margin_of
from foretick.trading.settings import AccountSettings
from foretick.trading.venue import build_venue
from tests.trading.hand_made import QUIET, bars_of, played, venue_of

PAIR = {"kind": "forex", "calc_mode": 0, "contract_size": 100_000, "digits": 3}
USDJPY = PAIR | {"currency_base": "USD", "currency_profit": "JPY"}
EURJPY = PAIR | {"currency_base": "EUR", "currency_profit": "JPY"}


def steady(*prices, name=None, **when):
    bars = bars_of([(price,) * 4 for price in prices], **when)
    bars.attrs = {"source": name} if name else {}
    return bars


def test_commission_is_paid_on_both_sides_and_follows_a_partial_close():
    outcome = played([QUIET] * 3, {0: 2, 1: 0.5, 2: 0}, commission=3, spread=0)
    assert list(outcome.deals["commission"]) == [-6, -4.5, -1.5]
    assert list(outcome.trades["commission"]) == [-9, -3]
    assert list(outcome.equity["balance"]) == [9_994, 9_989.5, 9_988]


@pytest.mark.parametrize(
    ("opened", "closed", "nights"),
    [(0, 1, 1), (2, 3, 3), (4, 5, 1), (0, 5, 7)],
    ids=["Monday", "Wednesday", "weekend", "whole week"],
)
@pytest.mark.parametrize(("lots", "a_night"), [(2, -1.0), (-2, 0.4)])
def test_swap_is_charged_for_each_night_held(opened, closed, nights, lots, a_night):
    bars = steady(*[100] * 6, start="2024-01-08", freq="B")
    outcome = played(bars, {opened: lots, closed: 0}, swap_long=-5, swap_short=2, spread=0)
    assert list(outcome.trades["swap"]) == [pytest.approx(nights * a_night)]


def test_swap_counts_in_equity_at_once_and_in_the_balance_at_the_close():
    bars = steady(100, 100, 100, start="2024-01-08 23:00")
    equity = played(bars, {0: 1}, swap_long=-50, spread=0).equity
    assert equity.values.tolist() == [[10_000, 10_000], [10_000, 9_995], [9_995, 9_995]]


def test_swap_follows_the_rollover_not_the_files_midnight():
    bars = steady(100, 100, 100, 100, start="2024-01-08 21:00")
    trades = played(bars, {0: 1, 1: 0, 2: 1}, swap_long=-50, clock="utc").trades
    assert list(trades["swap"]) == [-5, 0]


def test_a_dollar_based_pair_converts_at_its_own_closing_price():
    outcome = played(steady(150, 160), {0: 1, 1: 0}, symbol=USDJPY, spread=0)
    assert (outcome.trades["profit"][0], outcome.venue.currency) == (6_250, "USD")


@pytest.mark.parametrize("rates", [steady(150, 125, name="USDJPY_H1.csv"), steady(150, 125)])
def test_a_cross_converts_at_the_rate_of_its_close(rates):
    outcome = played(steady(160, 161), {0: 1, 1: 0}, symbol=EURJPY, spread=0, convert=rates)
    assert (outcome.trades["profit"][0], outcome.venue.currency) == (800, "USD")


def test_conversion_reads_no_close_that_was_still_to_come():
    days = bars_of([(150, 151, 99, 100), (100, 101, 99, 100)], "2024-01-08", "D")
    venue = venue_of(steady(160, 161), EURJPY, convert=days)
    assert venue.price_value == pytest.approx(100_000 / 150)


def test_a_cross_without_rates_is_kept_in_its_quote_currency_and_says_so():
    outcome = played(steady(160, 161), {0: 1, 1: 0}, symbol=EURJPY, spread=0)
    venue = outcome.venue
    assert (outcome.trades["profit"][0], venue.currency, venue.deposit) == (100_000, "JPY", 1e6)
    assert any("All money is in JPY" in line for line in venue.describe())
    assert venue_of(steady(160, 161), EURJPY, deposit=10_000).deposit == 10_000


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        (steady(1.1, 1.1, name="EURUSD.csv"), "USDJPY"),
        (steady(150, 150, start="2020-01-06"), "must cover"),
        (steady(1.2, 1.2), "could be"),
    ],
)
def test_rates_of_another_pair_or_period_are_refused(rates, message):
    with pytest.raises(DataError, match=message):
        venue_of(steady(160, 161), EURJPY, convert=rates)


FUTURE = {"calc_mode": 1, "tick_size": 0.25, "tick_value": 12.5, "initial_margin": 800}


@pytest.mark.parametrize(
    ("symbol", "margin"),
    [
        (USDJPY, 2 * 100_000 / 20),
        ({"calc_mode": 0}, 2 * 10 * 100 / 20),
        ({"calc_mode": 5}, 2 * 10 * 100),
        ({"calc_mode": 2, "margin_rate": 0.2}, 2 * 10 * 100 * 0.2),
        ({"calc_mode": 4}, 2 * 10 * 100 / 20),
        ({"calc_mode": 3, "tick_size": 0.5, "tick_value": 1}, 2 * 10 * 100 * 2),
        (FUTURE, 2 * 800),
    ],
)
def test_each_calculation_mode_has_its_margin(symbol, margin):
    venue = venue_of([QUIET] * 2, symbol, leverage=20)
    assert margin_of(-2, 100, venue.price_value[0], venue.broker) == pytest.approx(margin)


def test_a_future_gains_its_tick_value_and_needs_a_margin():
    assert played(steady(100, 101), {0: 2}, symbol=FUTURE, spread=0).trades["profit"][0] == 100
    with pytest.raises(SettingsError, match="initial_margin"):
        venue_of([QUIET] * 2, {"calc_mode": 1})


def test_scaling_the_costs_scales_what_is_paid_and_not_what_is_earned():
    venue = venue_of([QUIET] * 2, commission=3, swap_long=-4, swap_short=2).with_cost_scale(2)
    tape = venue.tape
    assert (tape.open_spread[0], venue.contract.commission) == (0.2, 6)
    assert (tape.swap_long[0], tape.swap_short[0]) == (-0.08, 0.02)


def test_gold_is_not_traded_as_a_currency_pair():
    bars = steady(2000, 2001)
    venue = build_venue(bars, resolve_symbol("XAUUSD", bars), AccountSettings())
    assert pd.unique(venue.price_value).tolist() == [100]
