import numpy as np
import pandas as pd
import pytest

import foretick
from benchmarks import calibration
from benchmarks.calibration import holding, random_sides, random_walk, with_drift
from foretick.evidence.bootstrap import p_above_zero
from foretick.evidence.shifts import Shifts
from foretick.evidence.verdict import judge
from foretick.trading.backtest import trade
from foretick.trading.settings import POLICY_LIMITS

SIDES = random_sides(3_000, np.random.default_rng(0))
KNOWN = with_drift(random_walk(0, len(SIDES)), SIDES, sharpe=10)


def outcome_of(bars, sides, **flags):
    return foretick.backtest(bars, holding(bars, sides), **{"spread": 0, **flags}).outcome


def test_knowing_the_drift_is_an_edge_and_opposing_it_loses():
    edge = judge(outcome_of(KNOWN, SIDES))
    assert (edge.label, edge.days) == ("edge", 125)
    assert edge.sentence.startswith("An edge: over 125 trading days")
    assert judge(outcome_of(KNOWN, -SIDES)).label == "loses"


def test_costs_can_turn_an_edge_into_a_loss():
    assert judge(outcome_of(KNOWN, SIDES, spread=900)).label == "loses"


@pytest.mark.parametrize("spread", [40, 150])
def test_an_account_that_costs_ruin_within_days_loses(spread):
    churn = np.resize([10, -10], 3_120)
    outcome = outcome_of(random_walk(0), churn, spread=spread)
    assert outcome.equity["equity"].iloc[500] < 5_000
    assert judge(outcome).label == "loses"


def test_a_month_is_too_short_to_judge():
    verdict = judge(outcome_of(KNOWN, SIDES, test_to=KNOWN.index[22 * 24]))
    assert verdict.label == "no-evidence"
    assert "22 trading days is too short" in verdict.sentence


@pytest.mark.parametrize("lots", [0, 1])
def test_a_few_trades_are_too_few_to_judge(lots):
    verdict = judge(outcome_of(calibration.rising(0), np.full(3_120, lots)))
    assert (verdict.label, verdict.trades) == ("no-evidence", lots)
    assert "too few trades" in verdict.sentence


def test_riding_a_rising_market_is_no_edge_even_by_dodging_its_dear_hours():
    bars = with_drift(random_walk(1), np.ones(3_120), sharpe=15)
    bars["spread"] = np.where(bars.index.hour.isin([9, 10]), 1.0, 60.0)
    verdict = judge(outcome_of(bars, (bars.index.hour != 9).astype(float), spread=None))
    assert verdict.p_profit < 0.001
    assert verdict.label == "no-evidence"
    assert "trend" in verdict.sentence


def test_buying_the_bids_dip_at_a_wide_spread_is_no_skill():
    bars = with_drift(random_walk(1), np.ones(3_120), sharpe=25)
    is_rollover = bars.index.hour == 0
    dip = 0.001 * is_rollover
    bars["open"] -= dip
    bars["low"] -= dip
    bars["spread"] = np.where(is_rollover, 200.0, 1.0)
    verdict = judge(outcome_of(bars, (bars.index.hour < 20).astype(float), spread=None))
    assert verdict.p_profit < 0.05 < verdict.p_timing


def test_an_edge_on_the_clock_is_found_on_bars_of_four_hours():
    bars = random_walk(2, 1_200).set_axis(pd.date_range("2020", periods=1_200, freq="4h"))
    sides = np.where(bars.index.hour < 12, 1.0, -1.0)
    assert judge(outcome_of(with_drift(bars, sides, sharpe=15), sides)).label == "edge"


def test_many_tries_use_up_a_modest_edge_but_not_a_strong_one():
    modest = outcome_of(with_drift(random_walk(0, len(SIDES)), SIDES, sharpe=5), SIDES)
    assert judge(modest).label == "edge"
    tried = judge(modest, trials=1_000)
    assert tried.label == "no-evidence"
    assert "1,000 tries" in tried.sentence
    assert judge(outcome_of(KNOWN, SIDES), trials=1_000).label == "edge"


def test_seeds_on_the_same_days_are_not_more_samples():
    outcome = outcome_of(KNOWN, SIDES)
    one, five = judge(outcome), judge([outcome] * 5)
    assert (five.days, five.trades) == (one.days, one.trades)
    assert (five.p_profit, five.p_timing) == pytest.approx((one.p_profit, one.p_timing))


def test_folds_that_are_each_too_short_are_judged_together():
    edges = KNOWN.index[:: 40 * 24]
    folds = [outcome_of(KNOWN, SIDES, test_from=edges[n], test_to=edges[n + 1]) for n in range(3)]
    assert {judge(fold).label for fold in folds} == {"no-evidence"}
    assert (judge(folds).label, judge(folds).days) == ("edge", 120)


def test_a_run_and_a_backtest_of_its_decisions_get_the_same_verdict():
    venue = outcome_of(KNOWN, SIDES, spread=10).venue
    run = trade(venue, POLICY_LIMITS, 0, len(KNOWN), lambda bar, _: (SIDES[bar], 0.004, 0.006))
    assert judge(run).label == "edge"
    assert foretick.backtest(KNOWN, run.decisions, spread=10).verdict == judge(run)


def test_a_shifted_copy_keeps_its_levels_distances_and_its_time_in_the_market():
    bars = random_walk(3)
    decisions = calibration.long_with_levels(bars, take=300, stop=200)
    shifts = Shifts(foretick.backtest(bars, decisions, spread=0).outcome)
    copy = shifts.shuffled(2, np.random.default_rng(3))
    assert not np.array_equal(copy.bars, shifts.unmoved().bars)
    opens = bars["open"].to_numpy()[copy.bars]
    is_kept = np.isclose(copy.take - opens, 0.003) & np.isclose(opens - copy.stop, 0.002)
    assert (~is_kept).sum() <= 1  # Where the cut fell inside a trade.


def test_the_bootstrap_is_not_fooled_by_runs_of_good_days():
    rng = np.random.default_rng(0)
    runs = [rng.normal(size=125).repeat(2) for _ in range(200)]
    assert np.mean([p_above_zero(daily, rng) <= 0.025 for daily in runs]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", calibration.WITHOUT_EDGE)
def test_a_policy_without_skill_is_rarely_called_an_edge(name):
    assert calibration.verdicts(calibration.WITHOUT_EDGE[name], 300)["edge"] <= 15


@pytest.mark.slow
@pytest.mark.parametrize("name", calibration.WITH_EDGE)
def test_a_true_sharpe_ratio_of_three_over_two_years_is_an_edge(name):
    assert calibration.verdicts(calibration.WITH_EDGE[name], 20)["edge"] >= 18
