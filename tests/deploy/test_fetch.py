import pytest

import foretick
from foretick.deploy.fetch import fetch
from foretick.deploy.terminal import Access
from foretick.errors import SettingsError, StorageError
from foretick.market.symbols import resolve_symbol
from tests.deploy.simulated import Simulated


def fetched(folder, timeframe="H1", **symbol):
    terminal = Simulated(False, length=3600, pace=600, past=300, **symbol)
    terminal.state.maxbars = 202
    bars = fetch(terminal.symbol.name, timeframe, folder / "bars.csv", Access(api=terminal))
    return bars, resolve_symbol(folder / "bars.toml", bars)


def test_closed_bars_are_saved_in_server_time_with_the_brokers_specification(tmp_path):
    bars, symbol = fetched(tmp_path, name="EURUSD.m", volume_min=0.1)
    assert foretick.read_bars(tmp_path / "bars.csv").equals(bars)
    assert (len(bars), str(bars.index[-1])) == (200, "2024-01-08 09:00:00")
    assert (symbol.name, symbol.kind, symbol.digits) == ("EURUSD.m", "forex", 5)
    assert (symbol.volume_min, symbol.stops_level, symbol.swap_long) == (0.1, 20, -6.5)
    with pytest.raises(StorageError, match="--overwrite"):
        fetched(tmp_path)


@pytest.mark.parametrize(("mode", "points"), [(0, 0), (2, -7.15), (4, -6.5), (5, -19.86)])
def test_every_kind_of_swap_becomes_points(tmp_path, mode, points):
    assert fetched(tmp_path, swap_mode=mode)[1].swap_long == pytest.approx(points, rel=0.01)


def test_a_share_keeps_the_brokers_contract(tmp_path):
    share = {"name": "ACME", "trade_calc_mode": 32, "trade_contract_size": 10.0}
    symbol = fetched(tmp_path, **share, currency_base="")[1]
    assert (symbol.kind, symbol.calc_mode, symbol.contract_size) == ("generic", 2, 10)


def test_a_timeframe_that_metatrader_lacks_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="no M45 bars"):
        fetched(tmp_path, "M45")
