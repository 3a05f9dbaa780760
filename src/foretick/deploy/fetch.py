"""Bars and a symbol's specification, from a running terminal."""

from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from foretick import progress, storage
from foretick.deploy.runner_account import price_value
from foretick.deploy.terminal import Access, Terminal, frame_of
from foretick.deploy.terminal_checks import broker_symbol
from foretick.deploy.terminal_codes import timeframe_code
from foretick.errors import DataError, SettingsError, StorageError
from foretick.market.symbols import Symbol, resolve_symbol, symbol_toml
from foretick.market.timeframes import timeframe_seconds
from foretick.settings import build
from foretick.storage import PathLike
from foretick.trading.terms import CFD, FUTURES

MOST_BARS = 5_000_000
# The tester's nearest to an exchange's shares (32, 38) and futures (33).
_EXCHANGE_MODES = {32: CFD, 33: FUTURES, 38: CFD}
_CURRENCIES = ("base", "profit", "margin")


def fetch(
    symbol: str,
    timeframe: str,
    out: PathLike,
    access: Access | None = None,
    *,
    count: int = MOST_BARS,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Save the newest closed bars in `out`, and the specification beside it as a TOML file."""
    length, path = timeframe_seconds(timeframe), Path(out)
    timeframe_code(length)
    if path.suffix.lower() not in (".csv", ".txt"):
        raise SettingsError(f"--out is {path}. Give the name of a file that ends in .csv.")
    toml = path.with_suffix(".toml")
    for file in (path, toml):
        if file.exists() and not overwrite:
            raise StorageError(f"{file} exists. Choose another --out, or pass --overwrite.")
    with closing(Terminal(access or Access())) as terminal:
        terminal.connect()
        info, account = terminal.select(symbol), terminal.call("account_info")
        rates, state = terminal.rates(symbol, length, count + 1), terminal.call("terminal_info")
    if len(rates) < 3:
        raise DataError(
            f"The terminal has too few bars of {symbol}. Open its chart, and let it load."
        )
    bars = frame_of(rates[:-1], info.digits)
    specification = specification_of(info, account.currency, bars)
    storage.write_csv(path, bars)
    storage.write_text(toml, symbol_toml(specification))
    progress.say(f"{len(bars):,} closed bars, {bars.index[0]} to {bars.index[-1]} in server time")
    if len(rates) >= state.maxbars - 1 and len(bars) < count:
        progress.say("For more, raise 'Max bars in chart' under Tools > Options > Charts.")
    if not state.connected:
        progress.say("The terminal has no connection to the broker, so newer bars may be missing.")
    progress.say(f"Symbol: {specification.describe()}")
    progress.say(
        "The swaps are today's. A terminal states no commission: give yours with --commission."
    )
    progress.say(f'Next: foretick run "{path}" --symbol "{toml}" --out DIR')
    return bars


def specification_of(info: Any, currency: str, bars: pd.DataFrame) -> Symbol:
    """The broker's figures, and the usual spread for the name: a quote's own may be a weekend's."""
    mode = _EXCHANGE_MODES.get(info.trade_calc_mode, info.trade_calc_mode)
    price = float(bars["close"].iloc[-1])
    per_point = _points_per_swap(info, currency, price)
    # The terminal's tick value is in the account's currency, and a symbol's is in its own.
    is_own_value = mode == FUTURES and info.currency_profit == currency
    stated = {
        "digits": info.digits,
        "contract_size": info.trade_contract_size,
        "calc_mode": mode,
        "tick_value": info.trade_tick_value if is_own_value else 0.0,
        "initial_margin": info.margin_initial,
        "swap_rollover3days": info.swap_rollover3days,
        "swap_long": round(info.swap_long * per_point, 4),
        "swap_short": round(info.swap_short * per_point, 4),
        **{f"currency_{of}": getattr(info, f"currency_{of}") or None for of in _CURRENCIES},
    }
    return build(Symbol, broker_symbol(resolve_symbol(info.name, bars), info), stated)


def _points_per_swap(info: Any, currency: str, price: float) -> float:
    """How many points one unit of the symbol's `swap_mode` is, at this price."""
    in_profit = 1 / (info.trade_contract_size * info.point)
    in_base = price * in_profit
    match info.swap_mode:
        case 0:
            return 0.0
        case 2:
            return in_base
        case 3:
            return in_profit if info.currency_margin == info.currency_profit else in_base
        case 4:
            return 1 / (price_value(info, currency, price) * info.point)
        case 5 | 6:  # Percent a year.
            return price / 100 / 360 / info.point
    return 1.0
