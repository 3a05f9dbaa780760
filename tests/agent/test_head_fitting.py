import foretick
from foretick.agent.head_fitting import truth_of
from foretick.agent.periods import Span
from foretick.market.symbols import resolve_symbol
from foretick.trading.settings import AccountSettings
from foretick.trading.venue import build_venue
from tests.helpers import QUICK, quick_bars

PRICES = ["open", "high", "low", "close"]


def test_the_modelled_spread_around_the_rollover_is_not_learned_as_a_move():
    bars = quick_bars(500).assign(**dict.fromkeys(PRICES, 1.1))
    bars.attrs = {}
    venue = build_venue(bars, resolve_symbol("EURUSD", bars), AccountSettings())
    truth = truth_of(venue, Span(0, 499))
    assert truth.move.abs().max() > 1e-4
    assert truth.is_clean.float().mean() > 0.8
    assert not truth.move[truth.is_clean].any()


def test_a_daily_dip_that_does_not_pay_its_spread_is_not_entered_and_left_every_day():
    bars = quick_bars(4000)
    dips = (-6e-4 * (bars.index.hour == 14)).cumsum()
    bars["close"] += dips
    bars["open"] = bars["close"].shift().fillna(bars["open"])
    ends = bars[["open", "close"]]
    bars["high"], bars["low"] = ends.max(axis=1), ends.min(axis=1)
    result = foretick.run(bars.round(5), model="none", spread=150, **QUICK)
    assert 0 < (result.trades["reason"] == "signal").sum() < result.summary["days"] / 2
