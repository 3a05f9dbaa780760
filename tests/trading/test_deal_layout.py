import numpy as np
import pandas as pd
import pytest

from foretick.errors import DataError, SettingsError
from foretick.market.symbols import resolve_symbol
from foretick.market.synthetic import synthetic_market
from foretick.trading.deal_layout import lay_deals
from foretick.trading.settings import AccountSettings
from foretick.trading.venue import build_venue
from tests.trading.histories import write_signals

BARS = synthetic_market("random-walk", bars=600, seed=1).bars
MINUTE = pd.Timedelta(minutes=1)


def venue_of(bars, clock="server"):
    account = AccountSettings(spread=10, clock=clock)
    return build_venue(bars, resolve_symbol("EURUSD", bars), account)


def position(first, end, side="Buy", lots=0.1, late=0):
    (opened, entry), (closed, price) = BARS["open"].iloc[[first, end]].items()
    return opened + late * MINUTE, side, lots, entry, closed + late * MINUTE, price


def many(step=5):
    return [position(bar, bar + 3) for bar in range(20, 560, step)]


@pytest.fixture
def lay(tmp_path):
    def lay(positions, stop=600, symbol="EURUSDm", venue=None, **options):
        path = write_signals(tmp_path / "signal.csv", positions, symbol)
        return lay_deals(path, venue or venue_of(BARS), 10, stop, **options)

    return lay


def test_positions_add_up_and_net_out_on_each_bar(lay):
    laid = lay([position(20, 24), position(22, 26, "Sell", 0.3), position(28, 29)])
    assert (laid.start, laid.stop, laid.used) == (20, 29, 3)
    assert laid.decisions[:, 0].tolist() == [0.1, 0.1, -0.2, -0.2, -0.3, -0.3, 0, 0, 0.1]


@pytest.mark.parametrize(("late", "stop"), [(1, 24), (30, 25)])
def test_an_exit_just_after_an_open_belongs_to_that_open(lay, late, stop):
    laid = lay([position(20, 24, late=late)])
    assert (laid.start, laid.stop) == (20, stop)


@pytest.mark.parametrize("side", ["Buy", "Sell"])
def test_a_winners_exit_is_its_take_profit_and_a_losers_its_stop(lay, side):
    sign, spread = (1, 0) if side == "Buy" else (-1, 0.0001)
    opens = BARS["open"].to_numpy()
    firsts = np.arange(20, 560, 5)
    laid = lay([position(first, first + 3, side) for first in firsts])
    gain = sign * (opens[firsts + 3] - opens[firsts])
    _, stops, takes = laid.decisions[firsts - laid.start].T
    np.testing.assert_allclose(takes, np.where(gain > 0, gain + spread, 0), atol=1e-9)
    np.testing.assert_allclose(stops, np.maximum(-gain - spread, 0), atol=1e-9)


def test_a_position_that_closes_after_the_training_period_is_left_out(lay):
    laid = lay([position(5, 12), position(20, 24), position(95, 100), position(200, 210)], stop=100)
    assert (laid.used, laid.left_out, laid.stop) == (1, 3, 24)
    assert "left out 3" in laid.note


def test_deals_on_another_clock_get_the_shift_that_mends_them(lay):
    early = venue_of(BARS.shift(-3, freq="h"))
    with pytest.raises(DataError, match="--deals-shift -3 "):
        lay(many(), venue=early)
    np.testing.assert_array_equal(
        lay(many(), venue=early, shift="-3").decisions, lay(many()).decisions
    )


def test_deals_on_the_brokers_clock_fit_bars_on_any_known_clock(lay):
    new_york = venue_of(BARS.shift(-7, freq="h"), clock="new-york")
    laid = lay(many(), venue=new_york, shift="server")
    np.testing.assert_array_equal(laid.decisions, lay(many()).decisions)


def test_deals_that_cannot_be_laid_say_why(lay):
    with pytest.raises(DataError, match="no deal in EURUSD, only in XAUUSD"):
        lay(many(), symbol="XAUUSD")
    with pytest.raises(DataError, match="another symbol"):
        lay([(*row[:3], row[3] + 0.2, row[4], row[5] + 0.2) for row in many()], symbol="FIBER")
    with pytest.raises(DataError, match="none lies within the training period"):
        lay([position(200, 210)], stop=100)
    with pytest.raises(SettingsError, match="--deals-shift is 'soon'"):
        lay(many(), shift="soon")


def test_the_real_tick_report_lies_on_its_minute_bars(data):
    from foretick.market.bars import read_bars

    bars = read_bars(data / "bars/XAUUSD_M1_2026-02.csv")
    venue = build_venue(bars, resolve_symbol(None, bars), AccountSettings())
    laid = lay_deals(data / "deals/tester_XAUUSD_M15_2026_realticks.xlsx", venue, 0, len(bars))
    assert (laid.used, laid.left_out) == (161, 1234)
