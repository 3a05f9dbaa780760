import math

import numpy as np
import pandas as pd
import pytest

from foretick.trading.statistics import deal_statistics, equity_statistics


def figures_of(results, deposit=100):
    columns = {"side": "sell", "entry": "out", "commission": 0.0, "swap": 0.0}
    return deal_statistics(pd.DataFrame({"profit": np.array(results, float), **columns}), deposit)


def test_no_trades_give_no_ratios():
    figures = figures_of([])
    assert figures["trades"] == figures["net_profit"] == figures["max_consecutive_wins"] == 0
    assert figures["profit_factor"] is figures["z_score"] is figures["ahpr"] is None


def test_a_trade_that_breaks_even_is_a_win_and_no_loss_means_no_profit_factor():
    figures = figures_of([5, 0])
    assert (figures["profit_trades"], figures["profit_factor"]) == (2, None)


def test_the_longest_streak_and_the_dearest_are_told_apart():
    figures = figures_of([-1, -1, 2, -2, -1, 2, -9])
    assert (figures["max_consecutive_losses"], figures["max_consecutive_losses_money"]) == (2, -3)
    assert (figures["maximal_consecutive_loss"], figures["maximal_consecutive_loss_count"]) == (
        -9,
        1,
    )


def test_the_largest_fall_in_money_need_not_be_the_largest_in_percent():
    figures = figures_of([-50, 950, -100])
    assert (figures["balance_drawdown_maximal"], figures["balance_drawdown_maximal_percent"]) == (
        100,
        10,
    )
    assert (figures["balance_drawdown_relative"], figures["balance_drawdown_relative_percent"]) == (
        50,
        50,
    )


def test_the_z_score_follows_the_count_of_streaks():
    figures = figures_of([1, -1] * 5)
    assert figures["z_score"] == pytest.approx((10 * 9.5 - 50) / math.sqrt(50 * 40 / 9))


def test_metatraders_sharpe_ratio_skips_bars_without_a_change():
    equity = 100 * np.exp(np.cumsum([0.03, -0.01]))
    expected = 0.01 / 0.02 * math.sqrt(252 * 24)
    for curve in (equity, equity.repeat(50)):
        assert equity_statistics(curve, 100, 3600)["sharpe_mt5"] == pytest.approx(expected)
    assert equity_statistics(1e4 / equity, 100, 3600)["sharpe_mt5"] == -5
