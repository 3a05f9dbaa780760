"""What must hold of a terminal before a policy trades in it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import pandas as pd

from foretick.deploy import terminal_codes as codes
from foretick.deploy.identity import Standing
from foretick.deploy.terminal import Terminal, frame_of
from foretick.errors import SettingsError
from foretick.market.catalogue import known_specification
from foretick.market.clock import Clock, find_clock
from foretick.market.symbols import Symbol
from foretick.market.timeframes import DAY, HOUR, bar_seconds
from foretick.trading.venue import Venue

_HOURS_FOR_THE_CLOCK = 6000
_REFIT = "Train on the broker's own bars and specification, which `foretick fetch` saves"


class Check(NamedTuple):
    subject: str
    found: str
    problem: str = ""
    """Why trading cannot start, and what to do."""


def is_real_money(account: Any) -> bool:
    return account.trade_mode not in (codes.ACCOUNT_DEMO, codes.ACCOUNT_CONTEST)


def check_switches(account: Any, record: Standing, real_money: bool, any_verdict: bool) -> None:
    if not is_real_money(account):
        return
    where = f"Account {account.login} holds real money"
    if record.synthetic:
        raise SettingsError(
            f"{where}, and this run learned from a synthetic market. It can trade only on a demo "
            "account, or with --paper."
        )
    if not real_money:
        raise SettingsError(f"{where}. Use a demo account or --paper, or pass --real-money.")
    if record.verdict != "edge" and not any_verdict:
        raise SettingsError(
            f"{where}, and the verdict is {record.verdict}. {record.sentence} To trade it all the "
            "same, pass --ignore-verdict too."
        )


def permission_checks(terminal: Any, account: Any) -> Iterator[Check]:
    options = "under Tools > Options > Expert Advisors"
    for subject, is_on, advice in (
        ("Algo Trading", terminal.trade_allowed, "Press the terminal's Algo Trading button"),
        ("Python trading", not terminal.tradeapi_disabled, f"Allow the Python API {options}"),
        ("Account's trading", account.trade_allowed, "Log in with the master password"),
        ("Account's programs", account.trade_expert, "Ask the broker to allow Expert Advisors"),
    ):
        yield (
            Check(subject, "on") if is_on else Check(subject, "off", f"{subject} is off. {advice}.")
        )


def fit_checks(venue: Venue, info: Any, account: Any) -> Iterator[Check]:
    """The broker's symbol and account beside those that the run was trained and tested on."""
    symbol = venue.symbol
    names = {known_name(name) for name in (symbol.name, info.name)}
    is_other = len(names) > 1 and None not in names and symbol.kind != "synthetic"
    other = (
        f"The run traded {symbol.name}, not {info.name}. Give --symbol the broker's name for it."
    )
    yield Check("Symbol", info.name, other * is_other)
    for subject, theirs, ours in (
        ("Digits", info.digits, symbol.digits),
        ("Contract size", info.trade_contract_size, symbol.contract_size),
    ):
        differs = f"{subject}: {theirs:g} at the broker, but {ours:g} in the run. {_REFIT}."
        yield Check(subject, f"{theirs:g}", differs * (theirs != ours))
    found, problem = account.currency, ""
    if found != venue.currency:
        found += f", not the run's {venue.currency}; lots are sized from the equity in {found}"
        if venue.contract.commission:
            problem = (
                f"The account is in {account.currency}, but the run counts its commission in "
                f"{venue.currency}. Train again with --currency {account.currency}."
            )
    yield Check("Currency", found, problem)


def known_name(label: str) -> str | None:
    """`EURUSD` for a broker's `EURUSD.m`."""
    known = known_specification(label, 1.0)
    return known["name"] if known else None


def broker_symbol(symbol: Symbol, info: Any) -> Symbol:
    """The run's symbol, with the name and the steps that this broker gives it."""
    steps = {name: getattr(info, name) for name in ("volume_min", "volume_step", "volume_max")}
    tick = info.trade_tick_size or symbol.point
    return msgspec.structs.replace(
        symbol,
        name=info.name,
        stops_level=info.trade_stops_level,
        tick_size=tick,
        tick_value=symbol.tick_value * (tick / symbol.tick_size),
        **steps,
    )


def terminal_clock(terminal: Terminal, venue: Venue, symbol: Symbol, name: str | None) -> Clock:
    """The run's file may have come from elsewhere, so the terminal's own weeks decide."""
    if name is not None:
        return find_clock(pd.DataFrame(), name)
    if bar_seconds(venue.bars) >= DAY:
        return venue.clock
    hours = frame_of(terminal.rates(symbol.name, HOUR, _HOURS_FOR_THE_CLOCK), symbol.digits)
    clock = find_clock(hours, None, symbol)
    return clock if clock.origin == "found" else venue.clock
