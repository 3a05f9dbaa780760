"""From a symbol's profit currency to the account's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from foretick.errors import DataError, SettingsError
from foretick.market.catalogue import DOLLAR_VALUE
from foretick.market.symbols import Symbol, check_tradable, resolve_symbol
from foretick.market.timeframes import DAY, bar_seconds, epoch_seconds
from foretick.trading.terms import FOREX, FOREX_NO_LEVERAGE, Floats

_DOLLAR_COINS = ("USDT", "USDC")
_LONGEST_HOLE = 10 * DAY


class Conversion(NamedTuple):
    currency: str
    """What the account is kept in."""
    rates: Floats | float
    """Account money for one unit of the profit currency, as known at each bar's open."""
    is_inverse: bool
    """The rate is 1 / the traded price."""
    note: str


def find_conversion(
    bars: pd.DataFrame, symbol: Symbol, currency: str, convert: pd.DataFrame | None
) -> Conversion:
    currency, quote = currency.strip().upper(), symbol.currency_profit.upper()
    if not (currency.isalnum() and 2 <= len(currency) <= 8):
        raise SettingsError(f"--currency {currency!r} is not a currency's code, such as EUR.")
    if quote == currency:
        return Conversion(currency, 1.0, False, "")
    is_pair = symbol.kind == "forex" or symbol.calc_mode in (FOREX, FOREX_NO_LEVERAGE)
    if is_pair and symbol.currency_base.upper() == currency:
        return Conversion(currency, 1 / bars["open"].to_numpy(), True, "")
    if convert is not None:
        note = f"Profit in {quote} is converted to {currency} at each bar's open (supplied)"
        return Conversion(currency, _rates(bars, convert, quote, currency), False, note)
    if currency == "USD" and quote in _DOLLAR_COINS:
        return Conversion(currency, 1.0, False, f"One {quote} is worth one USD (assumed)")
    note = (
        f"All money is in {quote}, not {currency}: for an account in {currency}, give --convert "
        f"with bars of the pair of {quote} and {currency}"
    )
    return Conversion(quote, 1.0, False, note)


def _rates(bars: pd.DataFrame, convert: pd.DataFrame, quote: str, currency: str) -> Floats:
    source = convert.attrs.get("source", "The table of conversion bars")
    stamps, wanted = epoch_seconds(convert.index), epoch_seconds(bars.index)
    # The bar that opens at the same moment gives its open; otherwise only a finished bar is known.
    latest = np.maximum(np.searchsorted(stamps, wanted, side="right") - 1, 0)
    age = wanted - stamps[latest]
    if np.abs(age).max() > max(_LONGEST_HOLE, 2 * bar_seconds(convert)):
        raise DataError(
            f"{source} has no price near {bars.index[np.abs(age).argmax()]}. The conversion bars "
            f"must cover the traded ones, from {bars.index[0]} to {bars.index[-1]}."
        )
    is_finished = age >= bar_seconds(convert)
    opens, closes = convert["open"].to_numpy(), convert["close"].to_numpy()
    prices = np.where(is_finished, closes[latest], opens[latest])
    return 1 / prices if _is_inverted(convert, source, quote, currency) else prices


def _is_inverted(convert: pd.DataFrame, source: str, quote: str, currency: str) -> bool:
    """Whether the bars price the account's currency in the profit currency."""
    pair = resolve_symbol(None, convert)
    check_tradable(convert, pair)
    if pair.kind != "generic":
        if {pair.currency_base, pair.currency_profit} != {quote, currency}:
            raise DataError(
                f"{source} holds {pair.name}, but the profit is in {quote} and the account in "
                f"{currency}. Give --convert the bars of {quote}{currency} or {currency}{quote}."
            )
        return pair.currency_base == currency
    # Without a name, only a rate far from 1 shows which way round the pair is.
    usual = np.log(DOLLAR_VALUE.get(quote, 1.0) / DOLLAR_VALUE.get(currency, 1.0))
    found = np.log(convert["close"].median())
    if abs(usual) > 1 and abs(abs(found) - abs(usual)) < 1:
        return bool(found * usual < 0)
    raise DataError(
        f"{source} could be {quote}{currency} or {currency}{quote}. Start the file's name with "
        'the pair, or set attrs["symbol"] on a DataFrame.'
    )
