"""Promises that hold for any market, account and run of decisions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretick.storage import write_csv
from foretick.trading.backtest import equity_of, orders_of, replay, trade
from foretick.trading.decisions import read_decisions
from foretick.trading.settings import Limits
from tests.trading.hand_made import random_bars, venue_of

BARS = 150
YEN = {"kind": "forex", "calc_mode": 0, "currency_profit": "JPY", "contract_size": 1000}
SYMBOLS = [
    {},
    YEN,
    {"volume_min": 0.1, "volume_max": 8, "stops_level": 30},
    {"volume_min": 1, "volume_step": 1, "tick_size": 0.05},
]
accounts = st.fixed_dictionaries(
    {
        "symbol": st.sampled_from(SYMBOLS),
        "hedging": st.booleans(),
        "fills": st.sampled_from(["realistic", "mt5"]),
        "deposit": st.sampled_from([150, 10_000]),
        "commission": st.sampled_from([0, 0.37]),
        "swap_long": st.just(-3.3),
        "swap_short": st.just(1.7),
    }
)
any_limits = st.sampled_from(
    [Limits(), Limits(risk=1), Limits(risk=5, max_lots=3, max_daily_loss=2, max_drawdown=30)]
)
seeds = st.integers(0, 10_000)


def random_test(seed, account, limits, bars=None):
    random = np.random.default_rng(seed)
    lots = random.normal(0, 5, BARS).cumsum() % 24 - 12
    lots = lots[np.maximum.accumulate(np.arange(BARS) * (random.random(BARS) < 0.5))]
    levels = random.exponential(1.5, (BARS, 2)) * (random.random((BARS, 2)) < 0.8)
    decisions, seen = np.column_stack([lots, levels]), []

    def decide(bar, fields):
        seen.append(fields)
        return decisions[bar]

    venue = venue_of(random_bars(BARS, seed) if bars is None else bars, **account)
    return trade(venue, limits, 0, BARS, decide), np.array(seen)


@given(seeds, accounts, any_limits)
def test_money_is_conserved(seed, account, limits):
    outcome, _ = random_test(seed, account, limits)
    money, deposit = ["profit", "commission", "swap"], account["deposit"]
    balance, equity = outcome.equity.iloc[-1]
    assert balance == equity == pytest.approx(deposit + outcome.trades[money].to_numpy().sum())
    booked = outcome.deals.groupby("time")[money].sum().sum(axis=1)
    by_bar = deposit + booked.reindex(outcome.equity.index, fill_value=0).cumsum()
    np.testing.assert_allclose(outcome.equity["balance"], by_bar, atol=1e-6)


@given(seeds, accounts, any_limits)
def test_no_size_breaks_the_symbols_limits(seed, account, limits):
    outcome, _ = random_test(seed, account, limits)
    symbol, deals = outcome.venue.symbol, outcome.deals
    held = np.abs(outcome.positions)
    sizes = np.concatenate([deals["lots"], held[held > 0]])
    assert ((sizes >= symbol.volume_min) & (sizes <= (limits.max_lots or symbol.volume_max))).all()
    np.testing.assert_allclose(sizes / symbol.volume_step, np.rint(sizes / symbol.volume_step))
    assert deals["lots"].where(deals["side"] == "buy", -deals["lots"]).sum() == pytest.approx(0)


@given(seeds, accounts, any_limits)
def test_every_realistic_fill_is_at_a_price_that_its_bar_offered(seed, account, limits):
    outcome, _ = random_test(seed, account | {"fills": "realistic"}, limits)
    deals = outcome.deals
    bars = outcome.venue.bars.loc[deals["time"]]
    bids = (deals["price"] - 0.1 * (deals["side"] == "buy")).to_numpy()
    assert ((bars["low"] - 1e-9 <= bids) & (bids <= bars["high"] + 1e-9)).all()


@given(seeds, accounts, any_limits)
def test_replay_gives_the_same_trades_with_or_without_the_limits(seed, account, limits):
    outcome, _ = random_test(seed, account, limits)
    for again in (None, limits):
        replayed = replay(outcome.venue, outcome.decisions, 0, BARS, again)
        pd.testing.assert_frame_equal(replayed.trades, outcome.trades, check_exact=True)
    equity = equity_of(outcome.venue, orders_of(outcome), 0, BARS)
    np.testing.assert_array_equal(equity, outcome.equity["equity"])


@given(seeds, accounts, any_limits)
def test_the_policy_is_shown_the_account_that_the_books_record(seed, account, limits):
    outcome, seen = random_test(seed, account, limits)
    no_gap_exit = seen[1:, 0] != 0
    balances = outcome.equity["balance"].to_numpy()[:-1]
    if not (outcome.trades["reason"] == "stop_out").any():
        np.testing.assert_array_equal(seen[1:, 1][no_gap_exit], balances[no_gap_exit])
    np.testing.assert_array_equal(seen[1:, 5:7], seen[:-1, 1:3])


@given(seeds, accounts, any_limits, st.integers(1, BARS - 2))
def test_rewriting_bars_from_an_open_onwards_changes_nothing_up_to_it(seed, account, limits, cut):
    bars = random_bars(BARS, seed)
    other = bars.copy()
    other.iloc[cut + 1 :, :4] += 1.5
    other.iloc[cut, 1:4] += np.array([3, -3, 1])
    (first, seen), (second, seen_too) = (
        random_test(seed, account, limits, each) for each in (bars, other)
    )
    np.testing.assert_array_equal(seen[: cut + 1], seen_too[: cut + 1])
    np.testing.assert_array_equal(orders_of(first)[: cut + 1], orders_of(second)[: cut + 1])
    pd.testing.assert_frame_equal(first.equity[:cut], second.equity[:cut])


@given(seeds)
def test_hedging_and_netting_differ_only_by_rounding(seed):
    netting, hedging = (
        random_test(seed, {"hedging": hedging, "swap_long": -3.3}, Limits())[0]
        for hedging in (False, True)
    )
    np.testing.assert_array_equal(netting.positions, hedging.positions)
    np.testing.assert_allclose(netting.equity["equity"], hedging.equity["equity"], atol=0.5)


def test_a_policy_whose_levels_fired_replays_exactly_from_its_file(tmp_path):
    outcome, _ = random_test(1, {"symbol": YEN}, Limits(risk=1))
    assert {"stop_loss", "take_profit", "signal"} <= set(outcome.trades["reason"])
    write_csv(tmp_path / "decisions.csv", outcome.decisions)
    replayed = replay(outcome.venue, read_decisions(tmp_path / "decisions.csv"), 0, BARS)
    pd.testing.assert_frame_equal(replayed.trades, outcome.trades, check_exact=True)
