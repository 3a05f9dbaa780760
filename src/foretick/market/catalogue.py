"""The usual specification of the symbols that brokers offer, selected by name."""

import math
import re
from typing import Any

from foretick.market.digits import MAX_DIGITS

SYNTHETIC = "SYNTHETIC"

# Rough dollar values. They only tell a price from one that was scaled by powers of ten.
DOLLAR_VALUE = {
    "USD": 1.0, "EUR": 1.15, "GBP": 1.4, "JPY": 0.008, "CHF": 1.0, "CAD": 0.78, "AUD": 0.72,
    "NZD": 0.66, "SEK": 0.11, "NOK": 0.11, "DKK": 0.15, "PLN": 0.27, "CZK": 0.044, "HUF": 0.003,
    "SGD": 0.74, "HKD": 0.128, "CNH": 0.145, "CNY": 0.145, "MXN": 0.06, "ZAR": 0.07, "TRY": 0.12,
    "RUB": 0.018, "ILS": 0.28, "THB": 0.03, "INR": 0.014, "BRL": 0.25, "KRW": 0.0008,
    "XAU": 1000.0, "XAG": 18.0, "XPT": 1000.0, "XPD": 900.0,
}  # fmt: skip

_MAJOR_CURRENCIES = {"USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "NZD"}
_THREE_DIGIT_QUOTES = {"JPY", "HUF", "THB", "INR", "KRW"}

# Usual spreads in points of 5 or 3 digits, with a raw-spread account's commission counted in.
_PAIR_SPREADS = {
    "EURUSD": 10, "GBPUSD": 12, "USDJPY": 12, "AUDUSD": 11, "USDCAD": 14, "USDCHF": 14,
    "NZDUSD": 14, "EURGBP": 14, "EURJPY": 17, "EURCHF": 17,
}  # fmt: skip
_CROSS_BASIS_POINTS = 1.6
_EXOTIC_BASIS_POINTS = 5.0

# Metal: digits, ounces a lot, usual spread in points.
_METALS = {"XAU": (2, 100, 25), "XAG": (3, 5000, 25), "XPT": (2, 100, 300), "XPD": (2, 100, 600)}

_COINS = "BTC ETH LTC XRP BCH ADA SOL DOGE DOT BNB LINK AVAX XLM TRX EOS UNI MATIC SHIB TON XMR"

# Our name: kind, currency, contract size, usual spread in basis points, brokers' other names.
_CONTRACTS = {
    "US500": ("index", "USD", 1, 1.2, "USA500 SPX500 SP500 SPX GSPC"),
    "US30": ("index", "USD", 1, 0.8, "USA30 DJ30 DJI30 WS30 DOW30 DJI"),
    "US100": ("index", "USD", 1, 1.0, "USTEC NAS100 USATECH NDX100 NDX"),
    "US2000": ("index", "USD", 1, 2.5, "RUSSELL2000"),
    "DE40": ("index", "EUR", 1, 1.0, "GER40 GER30 DE30 DAX40 DAX30 GDAXI"),
    "FR40": ("index", "EUR", 1, 1.8, "FRA40 CAC40 F40"),
    "EU50": ("index", "EUR", 1, 3.0, "STOXX50 EUSTX50"),
    "UK100": ("index", "GBP", 1, 1.5, "FTSE100"),
    "JP225": ("index", "JPY", 1, 2.5, "JPN225 NIKKEI225 N225"),
    "AUS200": ("index", "AUD", 1, 2.0, "AU200 ASX200"),
    "HK50": ("index", "HKD", 1, 4.0, "HKG33 HSI50"),
    "XTIUSD": ("energy", "USD", 1000, 5.0, "USOIL WTI USOUSD"),
    "XBRUSD": ("energy", "USD", 1000, 5.0, "UKOIL BRENT UKOUSD"),
}
_ALIASES = {"GOLD": "XAUUSD", "SILVER": "XAGUSD", "PLATINUM": "XPTUSD", "PALLADIUM": "XPDUSD"} | {
    alias: name for name, row in _CONTRACTS.items() for alias in (name, *row[-1].split())
}

# What brokers and vendors append to a name, and the timeframe that MetaTrader appends to a file's.
_TAIL = (
    r"(?:[MCZRI]|PRO|ECN|RAW|STD|SB|MICRO|MINI|CASH|SPOT|IDX[A-Z]*)?"
    r"(?:[MHDW]N?\d+|DAILY|WEEKLY|MONTHLY|1|5|15|30|60|240|1440)?"
)
_CURRENCY = "|".join(DOLLAR_VALUE)
_PAIR = re.compile(rf"({_CURRENCY})[-_/ .]?({_CURRENCY})")
_COIN = re.compile(rf"(?<![A-Z])({_COINS.replace(' ', '|')})[-_/ .]?({_CURRENCY})")
_ALIAS = re.compile(rf"(?<![A-Z0-9])({'|'.join(_ALIASES)}){_TAIL}(?![A-Z0-9])")

_FOREX, _CFD_LEVERAGE = 0, 4
_FRIDAY, _NO_TRIPLE_NIGHT = 5, 7


def known_specification(label: str, price: float) -> dict[str, Any] | None:
    """`Symbol` fields for the symbol that a broker's or a file's name holds, if it is known."""
    text = label.upper()
    if text.startswith(SYNTHETIC):
        return _pair("EUR", "USD") | {"name": SYNTHETIC, "kind": "synthetic"}
    if (pair := _PAIR.search(text)) and pair[1] != pair[2]:
        return _pair(pair[1], pair[2])
    if coin := _COIN.search(text):
        return generic_specification(coin[1] + coin[2], price, coin[2]) | {
            "kind": "crypto",
            "currency_base": coin[1],
            "usual_spread_bp": {"BTC": 4.0, "ETH": 8.0}.get(coin[1], 20.0),
            "swap_rollover3days": _NO_TRIPLE_NIGHT,
        }
    if not (alias := _ALIAS.search(text)):
        return None
    name = _ALIASES[alias[1]]
    if name not in _CONTRACTS:
        return _pair(name[:3], name[3:])
    kind, currency, contract_size, basis_points, _ = _CONTRACTS[name]
    return generic_specification(name, price, currency) | {
        "kind": kind,
        "digits": 2,
        "contract_size": contract_size,
        "volume_max": 1000.0,
        "usual_spread_bp": basis_points,
    }


def generic_specification(name: str, price: float, currency: str = "USD") -> dict[str, Any]:
    """One unit a lot, like a share, quoted to five significant figures or to the cent."""
    magnitude = math.floor(math.log10(price)) if price > 0 else 2
    return {
        "name": name,
        "kind": "generic",
        "digits": min(max(4 - magnitude, 2), MAX_DIGITS),
        "contract_size": 1,
        "volume_max": 1e6,
        "calc_mode": _CFD_LEVERAGE,
        "currency_base": currency,
        "currency_profit": currency,
        "currency_margin": currency,
        "swap_rollover3days": _FRIDAY,
    }


def _pair(base: str, quote: str) -> dict[str, Any]:
    named = {"name": base + quote, "currency_base": base, "currency_profit": quote}
    if base in _METALS:
        digits, ounces, spread = _METALS[base]
        return named | {
            "kind": "metal",
            "digits": digits,
            "contract_size": ounces,
            "calc_mode": _CFD_LEVERAGE,
            "currency_margin": quote,
            "usual_spread": spread if quote == "USD" else None,
        }
    is_cross = {base, quote} <= _MAJOR_CURRENCIES
    return named | {
        "kind": "forex",
        "digits": 3 if quote in _THREE_DIGIT_QUOTES else 5,
        "contract_size": 100_000,
        "calc_mode": _FOREX,
        "currency_margin": base,
        "usual_spread": _PAIR_SPREADS.get(base + quote),
        "usual_spread_bp": _CROSS_BASIS_POINTS if is_cross else _EXOTIC_BASIS_POINTS,
    }
