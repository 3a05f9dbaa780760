import math

import numpy as np
import pandas as pd
import pytest

import foretick
from benchmarks.calibration import holding, random_sides, random_walk, with_drift
from foretick.evidence.baselines import moving_average
from foretick.evidence.performance import daily_changes, sharpe

SIDES = random_sides(2_000, np.random.default_rng(0))
BARS = with_drift(random_walk(0, len(SIDES)), SIDES, sharpe=10)


def backtest(bars=BARS, sides=SIDES, spread=10, **flags):
    return foretick.backtest(bars, holding(bars, sides), spread=spread, **flags)


def test_days_months_and_hours_each_add_up_to_the_net_profit():
    result = backtest(commission=3, swap_long=-2)
    parts = daily_changes(result.outcome), result.findings.by_month, result.findings.by_hour
    assert [part.sum() for part in parts] == pytest.approx([result.summary["net_profit"]] * 3)


def test_a_day_ends_at_the_rollover_on_any_clock():
    new_york = backtest(BARS.shift(-7, freq="h"), clock="new-york")
    server = backtest(clock="server")
    pd.testing.assert_series_equal(daily_changes(new_york.outcome), daily_changes(server.outcome))


@pytest.mark.parametrize(("freq", "a_year"), [("B", 252), ("D", 365.25), ("W", 365.25 / 7)])
def test_the_sharpe_ratio_is_scaled_by_the_markets_own_year(freq, a_year):
    daily = pd.Series([3.0, -1.0] * 50, pd.date_range("2020", periods=100, freq=freq))
    assert sharpe(daily) == pytest.approx(math.sqrt(a_year) / daily.std())


def test_other_costs_give_what_a_test_at_those_costs_gives():
    summary = backtest(commission=2).summary
    twice = backtest(spread=20, commission=4).summary["net_profit"]
    half = backtest(spread=5, commission=1).summary["net_profit"]
    assert summary["net_profit_at_twice_costs"] == pytest.approx(twice)
    assert summary["net_profit_at_half_costs"] == pytest.approx(half)


def test_profit_vanishes_at_the_break_even_cost():
    summary = backtest(spread=0, commission=20).summary
    at_the_limit = backtest(spread=0, commission=20 * summary["break_even_cost_multiple"]).summary
    assert abs(at_the_limit["net_profit"]) < 0.002 * summary["net_profit"]
    assert backtest(sides=-SIDES).summary["break_even_cost_multiple"] == 0
    assert backtest(spread=0).summary["break_even_cost_multiple"] is None


def test_the_costs_paid_are_what_trading_for_free_would_have_saved():
    findings = backtest(commission=3, swap_long=-2, swap_short=-1).findings
    saved = findings.sensitivity.net_profit[0] - findings.sensitivity.net_profit[1]
    assert sum(findings.costs.values()) == pytest.approx(saved, abs=0.05)


def test_buy_and_hold_trades_the_policys_size():
    profit = backtest(spread=0).findings.comparison.at["Buy and hold", "Net profit"]
    assert profit == pytest.approx(0.1 * 100_000 * (BARS["close"].iloc[-1] - BARS["open"].iloc[0]))


def test_the_moving_averages_follow_a_trend_from_closed_bars_only():
    rising = with_drift(BARS, np.ones(len(BARS)), sharpe=60)
    curve = moving_average(backtest(rising).outcome)
    assert curve.iloc[-1] > curve.iloc[0] + 1_000
    crashed = rising.copy()
    crashed.iloc[-1, [2, 3]] = 0.9 * crashed["open"].iloc[-1]
    assert moving_average(backtest(crashed).outcome).iloc[-1] < curve.iloc[-1] - 500


def test_random_policies_lose_about_the_costs_and_an_edge_beats_them():
    findings = backtest(commission=20).findings
    random = findings.random
    low, median, high = random.equity.iloc[-1] - findings.deposit + sum(findings.costs.values())
    assert low < 0 < high
    assert abs(median) < 0.2 * (high - low)
    assert random.beaten >= 0.97 * random.count
