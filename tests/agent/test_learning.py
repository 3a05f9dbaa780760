import numpy as np
import pandas as pd
import pytest
import torch

import foretick
from foretick.agent.evaluation import Record, improvement, weigh_evidence
from foretick.agent.trajectories import Trajectories
from foretick.market.synthetic import synthetic_market
from tests.helpers import QUICK, quick_bars
from tests.trading.histories import write_signals


def steps_of(lots, moves, pass_bars=None):
    count = len(moves)
    fields, bars = torch.ones(count, 9, dtype=torch.float64), torch.arange(count)
    is_first = bars % (pass_bars or count) == 0
    return Trajectories(bars, is_first, bars * 0, fields, fields, lots, lots, lots * moves)


def test_riding_a_rising_market_is_no_evidence_but_timing_it_is():
    moves = 0.3 + torch.randn(2000, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    assert weigh_evidence(steps_of(torch.ones_like(moves), moves), moves).size == 0
    assert weigh_evidence(steps_of(moves.sign(), moves), moves).size == 1


def test_a_policy_that_stops_trading_is_no_improvement():
    losing = Record(np.random.default_rng(0).normal(-0.5, 1, 500), turnover=100)
    assert improvement(Record(np.zeros(500), turnover=0), losing, margin=1) == 0
    assert improvement(Record(losing.rewards + 0.2, turnover=80), losing, margin=1) > 0


def test_profitable_passes_are_drawn_more_often():
    profits = torch.tensor([-1.0, -1, 0, 0, 2, 2], dtype=torch.float64)
    weights = steps_of(torch.ones_like(profits), profits, pass_bars=2).profit_weights()
    assert 0 < weights[0] < weights[2] < weights[4] == weights[5]


def crossover_sides(bars):
    gap = bars["close"].rolling(12).mean() - bars["close"].rolling(40).mean()
    return np.sign(gap).shift().dropna()


def test_the_actor_takes_the_side_of_the_rule_whose_deals_it_saw(tmp_path):
    bars = quick_bars(5000)
    sides = crossover_sides(bars)
    turns = sides[sides != sides.shift()]
    positions = [
        (start, "Buy" if side > 0 else "Sell", 0.5, bars["open"][start], end, bars["open"][end])
        for (start, side), end in zip(turns.items(), turns.index[1:], strict=False)
    ]
    deals = write_signals(tmp_path / "deals.csv", positions, "SYNTHETIC")
    result = foretick.run(bars, deals=deals, model="none", steps=400, device="cpu")
    held = np.sign(result.decisions["lots"])
    assert (held == sides[held.index]).mean() >= 0.9
    assert result.summary["deals_used"] + result.summary["deals_left_out"] == len(positions)
    assert result.summary["deals_left_out"] >= (turns.index >= held.index[0]).sum() - 1


def test_without_evidence_the_policy_trades_the_minimum_lot_sparingly(quick_run):
    decisions = pd.read_csv(quick_run / "decisions.csv")
    assert set(decisions["lots"].abs()) <= {0, 0.01}
    assert 1 <= len(pd.read_csv(quick_run / "trades.csv")) <= len(decisions) / 15


@pytest.mark.slow
def test_a_long_rise_in_training_does_not_leave_a_policy_that_never_enters(data):
    bars = data / "bars" / "USA500_H1.csv.gz"
    assert foretick.run(bars, timeframe="H4", model="none", **QUICK).summary["trades"] >= 30


@pytest.mark.slow
def test_the_critic_teaches_the_actor_a_users_own_reward():
    def likes_shorts(step):
        return -step.lots / step.lots.abs().max()

    result = foretick.run(quick_bars(), reward=likes_shorts, model="none", steps=600, device="cpu")
    assert (result.decisions["lots"] < 0).mean() > 0.9


@pytest.mark.slow
def test_a_users_input_that_knows_the_drift_is_found_and_relied_on():
    market = synthetic_market("random-walk", bars=6000, seed=2)
    bars = market.bars
    # The last digit of the volume foretells the next bar; no built-in input can see that.
    omen = np.where(bars["tick_volume"] % 2 == 1, 1.0, -1.0)
    push = np.r_[0, omen[:-1]] * 4e-4
    bars[["high", "low", "close"]] += push.cumsum()[:, None]
    bars["open"] += push.cumsum() - push
    bars["high"], bars["low"] = (getattr(bars.iloc[:, :4], end)(axis=1) for end in ("max", "min"))
    result = foretick.run(
        bars.round(5), inputs={"omen": lambda bars: bars[:, 4] % 2 * 2 - 1}, **QUICK
    )
    reliance = next(each for each in result.sections if "relies" in each.title).charts[0].data
    assert reliance["share"].idxmax() == "omen"
    assert result.summary["sharpe"] > 5


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda bars: bars[:, 3].roll(-1), "looks ahead"),
        (lambda bars: bars[:, 3] - bars[:, 3].mean(), "looks ahead"),
        (lambda bars: bars[:, 3].cumsum(0), "needs more than the last"),
        (lambda bars: bars[1:, 3], "one value per bar"),
        (lambda bars: bars[:, 3] / 0, "not finite"),
    ],
)
def test_a_faulty_input_is_refused_before_training(function, fault):
    with pytest.raises(foretick.ForetickError, match=fault):
        foretick.run(quick_bars(), inputs={"mine": function})
