"""The bid dips at the rollover. Buying that dip must not look profitable, on any clock."""

import pandas as pd
import pytest

import foretick
from foretick.market.bars import read_bars
from tests.market.samples import on_zone


def net_profit(bars, is_held, **flags):
    lots = pd.Series(is_held * 0.1, bars.index)
    decisions = lots[lots.diff() != 0].to_frame("lots")
    trades = foretick.backtest(bars, decisions, deposit=1e9, **flags).trades
    assert len(trades) > 150
    return trades[["profit", "commission", "swap"]].sum(axis=None)


@pytest.mark.parametrize("pair", ["EURUSD", "USDJPY", "EURGBP"])
@pytest.mark.parametrize("hour", [0, 1])
def test_buying_the_dip_loses_on_every_clock(data, pair, hour):
    bars = read_bars(data / "bars" / f"{pair}_H1_2018-2024.csv.gz")
    is_held = bars.index.hour == hour
    assert net_profit(bars, is_held, spread=1) > 0
    loss = net_profit(bars, is_held)
    assert loss < 0
    for zone in ("UTC", "America/New_York"):
        assert net_profit(on_zone(bars, zone), is_held) == pytest.approx(loss)


def test_buying_the_dip_loses_at_five_in_the_afternoon_in_histdata(data):
    bars = read_bars(data / "bars" / "EURUSD_M1_2023_histdata.zip")
    for each in (bars, read_bars(bars, timeframe="H1")):
        assert net_profit(each, each.index.hour == 17, spread=1) > 0
        assert net_profit(each, each.index.hour == 17) < 0
