"""Everything about where a test trades: the bars, the symbol, its costs and the account."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from foretick.errors import DataError, SettingsError
from foretick.market.bars import as_bars
from foretick.market.catalogue import DOLLAR_VALUE
from foretick.market.clock import Clock, find_clock
from foretick.market.costs import Costs, build_costs
from foretick.market.symbols import Symbol, check_tradable
from foretick.market.timeframes import bar_seconds, epoch_seconds
from foretick.storage import PathLike
from foretick.trading.conversion import Conversion, find_conversion
from foretick.trading.settings import AccountSettings, Limits
from foretick.trading.step import Desk
from foretick.trading.terms import (
    CFD,
    CFD_INDEX,
    CFD_LEVERAGE,
    FOREX,
    FOREX_NO_LEVERAGE,
    FUTURES,
    Broker,
    Contract,
    Event,
    Floats,
    Integers,
    Tape,
    caps_of,
    contract_of,
)

DEPOSIT = 10_000.0
_NO_FINER = np.empty(0, np.int64), np.empty(0), np.empty(0)


@dataclass(frozen=True, eq=False)
class Venue:
    bars: pd.DataFrame
    symbol: Symbol
    account: AccountSettings
    clock: Clock
    costs: Costs
    conversion: Conversion
    deposit: float
    finer: tuple[Integers, Floats, Floats]
    """The last three arrays of the `Tape`."""

    @property
    def currency(self) -> str:
        return self.conversion.currency

    @property
    def server_seconds(self) -> Integers:
        return self.costs.seconds

    @cached_property
    def price_value(self) -> Floats:
        """Account money per lot per 1.0 of price, at each bar's open."""
        return np.broadcast_to(_lot_units(self.symbol) * self.conversion.rates, len(self.bars))

    @cached_property
    def contract(self) -> Contract:
        return contract_of(self.symbol, self.costs.commission)

    @cached_property
    def broker(self) -> Broker:
        return _broker_of(self.symbol, self.account, self.conversion)

    @cached_property
    def tape(self) -> Tape:
        costs = self.costs
        prices = (self.bars[name].to_numpy(np.float64) for name in ("open", "high", "low", "close"))
        spreads = costs.quoted, costs.open, costs.inside, costs.close
        swaps = costs.swap_long, costs.swap_short, costs.nights
        arrays = self.server_seconds, *prices, *spreads, *swaps, self.price_value, *self.finer
        return Tape._make(arrays)

    def desk(self, limits: Limits | None, stop: int) -> Desk:
        """What the compiled step needs, with its counts at zero."""
        if not 0 < stop <= len(self.bars):
            raise IndexError(f"A test cannot stop at bar {stop} of {len(self.bars)}.")
        caps = caps_of(limits or Limits(), self.contract)
        counts = np.zeros(len(Event), np.int64)
        return Desk(self.tape, self.contract, self.broker, caps, int(stop), counts)

    def most_tickets(self, orders: int) -> int:
        """How many tickets that many orders can leave open at once."""
        if not self.account.hedging:
            return 1
        return max(1, min(orders, math.ceil(self.symbol.volume_max / self.symbol.volume_min)))

    def with_cost_scale(self, scale: float) -> "Venue":
        """The same venue at `scale` times the costs. Swap that is earned is no cost, and stays."""
        if scale == 1:
            return self
        costs = self.costs
        swaps = [name for name in ("swap_long", "swap_short") if getattr(costs, name)[0] < 0]
        free = np.broadcast_to(0.0, len(self.bars))
        scaled: dict[str, Any] = {
            name: getattr(costs, name) * scale if scale else free
            for name in ("quoted", "open", "inside", "close", *swaps)
        }
        costs = dataclasses.replace(costs, commission=costs.commission * scale, **scaled)
        return dataclasses.replace(self, costs=costs)

    def describe(self) -> list[str]:
        account = self.account
        rule = {
            "realistic": "a gap fills at the open, and the stop wins a bar with both levels",
            "mt5": "levels fill at their own price, in the order of MetaTrader's generated ticks",
        }[account.fills]
        finer = "; finer bars decide where they can" if len(self.finer[0]) else ""
        lines = [
            f"Symbol: {self.symbol.describe()}",
            f"Account: {self.deposit:,.10g} {self.currency}, "
            f"{'hedging' if account.hedging else 'netting'}, leverage 1:{account.leverage:g}, "
            f"stop-out at {account.stop_out:g}%",
            self.conversion.note,
            self.clock.describe(),
            *self.costs.describe(),
            f"Fills: {rule}{finer}",
        ]
        return [line for line in lines if line]


def build_venue(
    bars: pd.DataFrame,
    symbol: Symbol,
    account: AccountSettings,
    *,
    convert: pd.DataFrame | PathLike | None = None,
    finer: pd.DataFrame | PathLike | None = None,
    clock: Clock | None = None,
    cost_scale: float = 1.0,
) -> Venue:
    """`bars` must be clean, as `read_bars` and `as_bars` leave them."""
    check_tradable(bars, symbol)
    if symbol.calc_mode == FUTURES and not symbol.initial_margin:
        raise SettingsError(f"{symbol.name} is a future: give initial_margin in its TOML file.")
    clock = clock or find_clock(bars, account.clock, symbol)
    rates = None if convert is None else as_bars(convert)
    conversion = find_conversion(bars, symbol, account.currency, rates)
    deposit = float(account.deposit or _default_deposit(account, conversion.currency))
    venue = Venue(
        bars=bars,
        symbol=symbol,
        account=msgspec.structs.replace(account, deposit=deposit),
        clock=clock,
        costs=build_costs(bars, symbol, clock, account),
        conversion=conversion,
        deposit=deposit,
        finer=_NO_FINER if finer is None else _lay_finer(bars, as_bars(finer)),
    )
    return venue.with_cost_scale(cost_scale)


def _lot_units(symbol: Symbol) -> float:
    """What one lot gains per 1.0 of price, in the profit currency."""
    is_future = symbol.calc_mode == FUTURES
    return float(symbol.tick_value / symbol.tick_size if is_future else symbol.contract_size)


def _broker_of(symbol: Symbol, account: AccountSettings, conversion: Conversion) -> Broker:
    share = {
        FOREX: 1 / account.leverage,
        CFD_LEVERAGE: 1 / account.leverage,
        CFD_INDEX: symbol.tick_value / symbol.tick_size,
        FUTURES: 0.0,
        CFD: 1.0,
        FOREX_NO_LEVERAGE: 1.0,
    }[symbol.calc_mode]
    fixed = symbol.initial_margin / _lot_units(symbol) if symbol.calc_mode == FUTURES else 0.0
    return Broker(
        inverse_units=_lot_units(symbol) if conversion.is_inverse else 0.0,
        margin_share=share * symbol.margin_rate,
        margin_fixed=fixed * symbol.margin_rate,
        stop_out=account.stop_out / 100,
        cents=1e8 if conversion.currency in ("BTC", "ETH") else 100.0,
        fills_at_level=account.fills == "mt5",
    )


def _default_deposit(account: AccountSettings, currency: str) -> float:
    """10,000 yen could not carry the smallest lot, and the user never asked for yen."""
    if currency == account.currency.strip().upper():
        return DEPOSIT
    return DEPOSIT * 10 ** max(0, round(-math.log10(DOLLAR_VALUE.get(currency, 1.0))))


def _lay_finer(bars: pd.DataFrame, finer: pd.DataFrame) -> tuple[Integers, Floats, Floats]:
    source, length = finer.attrs.get("source", "The table of finer bars"), bar_seconds(bars)
    if bar_seconds(finer) >= length:
        raise DataError(f"{source} is no finer than the traded bars. Give --finer shorter bars.")
    stamps = epoch_seconds(bars.index)
    starts = np.searchsorted(epoch_seconds(finer.index), np.append(stamps, stamps[-1] + length))
    covered = np.flatnonzero(np.diff(starts))
    high, low = finer["high"].to_numpy(), finer["low"].to_numpy()
    if len(covered):
        highest = np.maximum.reduceat(high[: starts[-1]], starts[covered])
        own_high, own_low = bars["high"].to_numpy()[covered], bars["low"].to_numpy()[covered]
        if np.median(np.abs(highest - own_high)) <= 0.1 * np.median(own_high - own_low):
            return starts, high, low
    raise DataError(
        f"{source} does not match the traded bars. Give --finer bars of the same symbol, on the "
        f"same clock, between {bars.index[0]} and {bars.index[-1]}."
    )
