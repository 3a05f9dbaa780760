import pandas as pd
import pytest

from foretick.errors import DataError, SettingsError
from foretick.market.bars import as_bars
from foretick.market.symbols import check_tradable, resolve_symbol, symbol_toml
from tests.market.samples import PRICES, assert_same_bars, make_bars

BARS = make_bars()


@pytest.mark.parametrize(
    ("label", "kind", "currency", "contract_size"),
    [
        ("EURUSDm", "forex", "USD", 100_000),
        ("EURUSD_i", "forex", "USD", 100_000),
        ("usd-jpy", "forex", "JPY", 100_000),
        ("DAT_ASCII_EURGBP_M1_2023", "forex", "GBP", 100_000),
        ("XAUUSD.std", "metal", "USD", 100),
        ("GOLD", "metal", "USD", 100),
        ("GOLDmicro", "metal", "USD", 100),
        ("SILVERH1", "metal", "USD", 5000),
        ("BINANCE_BTCUSDT, 1D", "crypto", "USD", 1),
        ("GER40.cash", "index", "EUR", 1),
        ("USA500IDXUSD", "index", "USD", 1),
        ("USOIL", "energy", "USD", 1000),
        ("AAPL", "generic", "USD", 1),
        ("GOLDMAN", "generic", "USD", 1),
        ("prices", "generic", "USD", 1),
    ],
)
def test_a_brokers_or_files_name_selects_the_specification(label, kind, currency, contract_size):
    for symbol in (
        resolve_symbol(label, BARS),
        resolve_symbol(None, make_bars(source=f"{label}.csv")),
    ):
        assert (symbol.kind, symbol.currency_profit) == (kind, currency)
        assert symbol.contract_size == contract_size
        assert ("generic specification" in symbol.describe()) == (kind == "generic")


@pytest.mark.parametrize(
    ("name", "price", "written", "spread", "digits"),
    [
        ("EURUSD", 1.1, 5, 7, 5),
        ("EURUSD", 1.1, 4, 2, 4),  # A broker that quotes whole pips.
        ("EURUSD", 1.1, 4, 0, 5),  # A vendor that rounds.
        ("EURUSD", 1.1, 4, 30, 5),  # A five-digit broker's oldest history.
        ("EURUSD", 1.1, 14, 0, 5),
        ("USDJPY", 150, 3, 7, 3),
        ("XAUUSD", 2000, 2, 20, 2),
        ("XAUUSD", 2000, 3, 200, 3),
        ("US30", 38000, 1, 20, 1),
        ("KO", 60, 2, 2, 2),
    ],
)
def test_digits_are_the_files_own(name, price, written, spread, digits):
    symbol = resolve_symbol(name, make_bars(price=price, digits=written, spread=spread))
    assert (symbol.digits, symbol.tick_size) == (digits, 10.0**-digits)


def test_a_few_round_prices_do_not_change_the_digits():
    assert resolve_symbol(None, make_bars(5, digits=3, spread=2)).digits == 5


def test_later_prices_do_not_change_the_digits():
    bars = make_bars(1000, price=2000, digits=3)
    bars.iloc[400:, :4] *= 1.0123456
    assert resolve_symbol("XAUUSD", bars).digits == 3


def test_a_toml_file_overrides_the_usual_fields(save):
    symbol = resolve_symbol(save("contract_size = 10\ndigits = 3\n", "GOLD.toml"), BARS)
    assert (symbol.name, symbol.kind, symbol.contract_size) == ("GOLD", "metal", 10)
    assert (symbol.usual_spread, symbol.tick_value) == (250, 0.01)


@pytest.mark.parametrize("name", ["EURUSD", "AUDNZD", "BTCUSD", 'odd "name"\nkind = 1'])
def test_a_symbol_survives_being_written(save, name):
    symbol = resolve_symbol(name, BARS)
    assert resolve_symbol(save(symbol_toml(symbol), "symbol.toml"), BARS) == symbol


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("digit = 3", "digits"),
        ("contract_size = 0", "contract_size"),
        ("volume_min = 500", "above"),
    ],
)
def test_a_wrong_toml_file_names_the_field(save, text, cause):
    with pytest.raises(SettingsError, match=cause):
        resolve_symbol(save(text, "EURUSD.toml"), BARS)


def check(bars):
    check_tradable(bars, resolve_symbol(None, bars))


def test_scaled_prices_are_traded_once_the_user_gives_the_scale():
    scaled = BARS.assign(**(BARS[PRICES] * 1e5).round())
    with pytest.raises(DataError, match=r"--price-scale 0\.00001"):
        check(scaled)
    check(settled := as_bars(scaled, price_scale=0.00001))
    assert_same_bars(settled, BARS)


@pytest.mark.parametrize("ratio", [4, 1.5, 0.1])
def test_a_split_is_traded_once_the_user_settles_it(ratio):
    adjusted = make_bars(price=100, digits=2, spread=0, source="ACME.csv")
    raw = adjusted.copy()
    raw.loc[: pd.Timestamp("2024-01-15 23:00"), PRICES] *= ratio
    with pytest.raises(DataError, match=f"--split 2024-01-16:{ratio} "):
        check(raw)
    check(settled := as_bars(raw, split=f"2024-01-16:{ratio}"))
    assert_same_bars(settled, adjusted)
    check(as_bars(raw, split="2024-01-16:1"))
    with pytest.raises(DataError, match="split"):
        check(as_bars(adjusted, split="2024-01-16:4"))


@pytest.mark.parametrize(
    "reading", [{"split": "4"}, {"split": "2024-01-16:0"}, {"price_scale": -1}]
)
def test_a_wrong_adjustment_is_refused(reading):
    with pytest.raises(SettingsError):
        as_bars(BARS, **reading)


@pytest.mark.parametrize(("column", "price", "cause"), [(2, -1, "positive"), (1, 11005, "decimal")])
def test_an_impossible_price_is_not_traded(column, price, cause):
    bars = BARS.copy()
    bars.iloc[30, column] = price
    with pytest.raises(DataError, match=f"2024-01-09 06:00:00.*{cause}"):
        check(bars)
