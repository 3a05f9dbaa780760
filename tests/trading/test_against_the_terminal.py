"""Our money and fills beside those in reports of MetaTrader's own tester."""

import pandas as pd
import pytest

from foretick.market.bars import read_bars
from foretick.market.symbols import resolve_symbol
from foretick.market.tables import read_rows
from foretick.trading.backtest import replay
from foretick.trading.deal_history import read_history
from foretick.trading.money import in_cents, profit_of
from foretick.trading.settings import AccountSettings
from foretick.trading.venue import build_venue
from tests.trading.hand_made import bars_of


def test_every_profit_that_needs_no_other_symbol_is_the_terminals_within_a_cent(data):
    reports = sorted(data.glob("deals/tester_*"))
    assert len(reports) == 11
    for report in reports:
        misses = []
        for name, trades in read_history(report).positions.groupby("symbol"):
            bars = bars_of([(price,) * 4 for price in trades["open_price"]])
            venue = build_venue(bars, resolve_symbol(name, bars), AccountSettings())
            if venue.currency != "USD":
                continue
            for trade in trades.itertuples():
                lots = trade.lots if trade.side == "buy" else -trade.lots
                prices = trade.open_price, trade.close_price
                profit = profit_of(lots, *prices, venue.price_value[0], venue.broker)
                misses.append(abs(in_cents(profit, venue.broker) - trade.profit))
        assert max(misses) < 0.0101, report.name


def take_profits(report):
    """(entry's minute, signed lots, level, exit's minute) of each exit at a take-profit."""
    deals = [row for row in read_rows(report) if len(row) == 13 and row[4] in ("in", "out")]
    entered = None
    # The strategy holds one batch of entries at a time, and the comment states the level.
    for time, _, _, side, direction, lots, *_, comment in sorted(
        deals, key=lambda row: int(row[1])
    ):
        minute = pd.Timestamp(time).floor("min")
        if direction == "in":
            entered = minute
        elif comment.startswith("tp "):
            yield entered, float(lots) * (1 if side == "sell" else -1), float(comment[3:]), minute


@pytest.mark.parametrize("spread", [None, 20])
def test_real_tick_take_profits_happen_in_the_same_minute(data, spread):
    bars = read_bars(data / "bars/XAUUSD_M1_2026-02.csv")
    venue = build_venue(
        bars, resolve_symbol(None, bars), AccountSettings(deposit=1e6, spread=spread)
    )
    ours, theirs = [], []
    report = data / "deals/tester_XAUUSD_M15_2026_realticks.xlsx"
    for entered, lots, level, left in take_profits(report):
        if bars.index[0] <= entered and left <= bars.index[-1]:
            order = pd.DataFrame({"lots": lots, "take_profit": level}, [entered])
            trade = replay(venue, order, 0, len(bars)).trades.iloc[0]
            ours.append((trade.close_time, trade.reason))
            theirs.append((left, "take_profit"))
    assert len(theirs) == 61
    assert ours == theirs
