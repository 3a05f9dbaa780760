from types import SimpleNamespace

import numpy as np
import pytest

from foretick.deploy.terminal import Terminal
from foretick.deploy.terminal_checks import fit_checks, terminal_clock
from foretick.market.timeframes import epoch_seconds
from foretick.trading.settings import AccountSettings
from foretick.trading.venue import build_venue
from tests.deploy.schedules import SYMBOL
from tests.deploy.simulated import Simulated
from tests.helpers import quick_bars


@pytest.mark.parametrize(
    ("name", "currency", "commission", "cause"),
    [
        ("EURUSD.pro", "EUR", None, None),
        ("GBPUSD", "USD", None, "traded EURUSD, not GBPUSD"),
        ("EURUSD", "JPY", 3.5, "--currency JPY"),
    ],
)
def test_the_symbol_and_the_currency_are_checked(name, currency, commission, cause):
    venue = build_venue(quick_bars(300), SYMBOL, AccountSettings(commission=commission))
    terminal = Simulated(False, name=name)
    terminal.account.currency = currency
    problems = [
        c.problem for c in fit_checks(venue, terminal.symbol, terminal.account) if c.problem
    ]
    assert [cause in each for each in problems] == ([True] if cause else [])


def test_the_terminals_clock_is_found_from_its_own_weeks():
    bars = quick_bars(1000)
    venue, server = build_venue(bars, SYMBOL, AccountSettings()), epoch_seconds(bars.index)
    rates = bars.set_axis(server - 5 * 3600).rename_axis("time").to_records()
    api = SimpleNamespace(terminal_info=lambda: SimpleNamespace(maxbars=10**5))
    api.copy_rates_from_pos = lambda *_: rates
    clock = terminal_clock(Terminal.of(api), venue, SYMBOL, None)
    np.testing.assert_array_equal(clock.server_seconds(bars.index.shift(-5, "h")), server)
    assert terminal_clock(Terminal.of(api), venue, SYMBOL, "utc+3").name == "utc+3"
