import numpy as np
import pytest

from foretick.market.symbols import Symbol
from foretick.trading.accounts import ACCOUNT_FIELDS, Accounts
from foretick.trading.backtest import trade
from foretick.trading.settings import AccountSettings, Limits, split_flags
from foretick.trading.venue import build_venue
from tests.trading.hand_made import QUIET, WIDGET, bars_of, random_bars, venue_of

STEPS = [QUIET, (102, 103, 101, 102), (105, 106, 104, 104)]


def test_the_fields_are_what_is_known_at_the_open():
    accounts = Accounts(venue_of(STEPS, commission=2), None, [0])
    accounts.advance([(-1, 0, 0)])
    assert dict(zip(ACCOUNT_FIELDS, accounts.fields()[0], strict=True)) == {
        "lots": -1,
        "balance": 9_998,
        "equity": 9_977,
        "profit": -21,
        "age_hours": 1,
        "previous_balance": 10_000,
        "previous_equity": 10_000,
        "price_value": 10,
        "spread": 0.1,
    }


def test_an_entry_costs_half_the_spread_and_a_held_position_nothing():
    accounts = Accounts(venue_of(STEPS), None, [0, 0, 1, 1], np.array([0, 1, -2, -2]))
    changes = accounts.advance([(1, 0, 0), (1, 0, 0), (-2, 0, 0), (0, 0, 0)])
    assert changes == pytest.approx([19.5, 20, -60, -1])
    assert list(accounts.bar) == [1, 1, 2, 2]


def test_a_spread_that_widens_around_the_mid_is_no_loss():
    bars = bars_of([QUIET, (99.5, 101, 99, 100), QUIET]).assign(spread=[10.0, 110, 10])
    venue = build_venue(bars, Symbol(**WIDGET | {"kind": "synthetic"}), AccountSettings())
    changes = Accounts(venue, None, [0, 0], np.array([1, -1])).advance([(1, 0, 0), (-1, 0, 0)])
    assert changes == pytest.approx([0, 0])


def test_accounts_in_lockstep_each_earn_what_a_test_of_their_own_earns():
    venue, limits = venue_of(random_bars(80), swap_long=-4, commission=1), Limits(risk=1)
    decisions = np.random.default_rng(0).uniform((-5, 0.2, 0.2), (5, 2, 2), (81, 3))
    starts = [0, 30, 79]
    accounts = Accounts(venue, limits, starts)
    earned = sum(accounts.advance(decisions[accounts.bar]) for _ in range(90))
    tests = [trade(venue, limits, start, 80, lambda bar, _: decisions[bar]) for start in starts]
    assert earned == pytest.approx([test.equity["equity"].iloc[-1] - 10_000 for test in tests])


def test_a_reset_touches_only_the_accounts_picked():
    accounts = Accounts(venue_of(STEPS), None, [0, 0])
    fresh = accounts.fields()[0]
    accounts.advance([(1, 0, 0)] * 2)
    accounts.reset(np.array([True, False]), [0])
    assert (list(accounts.fields()[0]), accounts.fields()[1, 0]) == (list(fresh), 1)
    assert list(accounts.bar) == [0, 1]


def test_bars_and_shapes_that_compiled_code_would_misread_are_refused():
    venue = venue_of(STEPS)
    for bar in (-1, 3):
        with pytest.raises(IndexError):
            Accounts(venue, None, [bar])
    with pytest.raises(ValueError, match="shape"):
        Accounts(venue, None, [0, 1]).advance([(1, 0, 0)])


def test_flags_are_split_by_their_group():
    flags = {"spread": 1, "deposit": 2, "risk": 3, "seed": 4}
    assert split_flags(flags) == ({"spread": 1, "deposit": 2}, {"risk": 3}, {"seed": 4})
