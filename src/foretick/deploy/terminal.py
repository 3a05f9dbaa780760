"""A running terminal, through the MetaTrader5 package or anything with the same calls."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from foretick import progress
from foretick.deploy.terminal_codes import (
    ERRORS,
    FIRST_LINK_ERROR,
    LOGIN_FAILED,
    NO_LINK,
    timeframe_code,
)
from foretick.errors import ForetickError, SettingsError, import_extra
from foretick.market.series import COLUMNS

Rates = np.ndarray
"""Bars as the package gives them: a structured array, oldest first, stamped in server time."""

FIRST_TRIES = 3
LONGEST_PAUSE = 60


class Api(Protocol):
    """All that foretick calls. Records are read by field name, and None means failure."""

    def initialize(self, *path: str, **login: Any) -> bool: ...
    def shutdown(self) -> Any: ...
    def last_error(self) -> tuple[int, str]: ...
    def terminal_info(self) -> Any: ...
    def account_info(self) -> Any: ...
    def symbols_get(self) -> Sequence[Any] | None: ...
    def symbol_select(self, symbol: str, enable: bool, /) -> bool: ...
    def symbol_info(self, symbol: str, /) -> Any: ...
    def symbol_info_tick(self, symbol: str, /) -> Any: ...
    def copy_rates_from_pos(self, symbol: str, code: int, start: int, count: int, /) -> Any: ...
    def positions_get(self, *, symbol: str) -> Sequence[Any] | None: ...
    def orders_get(self, *, symbol: str) -> Sequence[Any] | None: ...
    def history_deals_get(self, since: int, until: int, /) -> Sequence[Any] | None: ...
    def order_send(self, request: dict[str, Any], /) -> Any: ...


class TerminalError(ForetickError):
    """A call that gave nothing. `code` is the package's `last_error()`."""

    def __init__(self, call: str, code: int) -> None:
        reason = ERRORS.get(code, ERRORS[-1])
        super().__init__(f"The terminal failed at {call} (error {code}): {reason}.")
        self.code, self.is_link_lost = code, code <= FIRST_LINK_ERROR


@dataclass(frozen=True)
class Access:
    """Which terminal, and which account. By default: the one running, as it is logged in."""

    terminal: str | None = None
    login: int | None = None
    server: str | None = None
    password: str | None = field(default=None, repr=False)
    bridge: str | None = None
    """HOST:PORT of an mt5linux server."""
    api: Api | None = None
    """Your own stand-in for the MetaTrader5 package."""

    def open_api(self) -> Any:
        if self.api is not None:
            return self.api
        if self.bridge is not None:
            return _bridge(self.bridge)
        if sys.platform != "win32":
            raise ForetickError(
                "The MetaTrader5 package runs only on Windows. Elsewhere, run the terminal under "
                "mt5linux and give --bridge HOST:PORT, or use `foretick export`."
            )
        return import_extra("MetaTrader5", "live")


def _bridge(address: str) -> Any:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise SettingsError(f"--bridge is {address!r}. Give HOST:PORT, such as localhost:18812.")
    try:
        import mt5linux
    except ImportError as error:
        raise ForetickError("--bridge needs a package. Run: pip install mt5linux") from error
    try:
        return mt5linux.MetaTrader5(host=host, port=int(port))
    except (OSError, EOFError, RuntimeError) as error:
        raise TerminalError(f"the bridge {address}", NO_LINK) from error


class Time(Protocol):
    """The part of the `time` module that is used."""

    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class Terminal:
    """The package's calls, with every failure raised: None is never read as "no position"."""

    def __init__(self, access: Access, clock: Time = time) -> None:
        self.access, self.time = access, clock
        self.api: Any = None

    @classmethod
    def of(cls, api: Any, clock: Time = time) -> Self:
        """Of a stand-in that is connected already."""
        terminal = cls(Access(api=api), clock)
        terminal.api = api
        return terminal

    def connect(self, tries: int = FIRST_TRIES) -> None:
        """Start afresh, with a longer pause after each failure."""
        access = self.access
        given = {"login": access.login, "server": access.server, "password": access.password}
        login = {name: value for name, value in given.items() if value}
        for attempt in range(1, tries + 1):
            self.close()
            try:
                self.api = access.open_api()
                self.call("initialize", *filter(None, [access.terminal]), **login)
                return
            except TerminalError as error:
                # A broker locks an account after a few wrong passwords.
                if attempt == tries or error.code == LOGIN_FAILED:
                    raise
                progress.say(f"{error} Trying again ({attempt} of {tries - 1}).")
                self.time.sleep(min(2**attempt, LONGEST_PAUSE))

    def close(self) -> None:
        if self.api is not None:
            with suppress(TerminalError):
                self.call("shutdown")

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        method = getattr(self.api, name)
        try:
            # The package's order_send fails if it is given even an empty dict of keywords.
            result = method(*arguments, **keywords) if keywords else method(*arguments)
            if result is not None and result is not False:
                return result
            code = self.api.last_error()[0]
        except (OSError, EOFError):
            # A bridge's own message can quote the call, and so the password.
            code = NO_LINK
        raise TerminalError(name, code)

    def select(self, symbol: str) -> Any:
        """Put the symbol in Market Watch, and give its specification."""
        names = [each.name for each in self.call("symbols_get")]
        if symbol not in names:
            close = [name for name in names if symbol.upper() in name.upper()]
            close = close[:5] or get_close_matches(symbol.upper(), names)
            advice = f"It has {', '.join(close)}." if close else "See View > Symbols."
            raise SettingsError(
                f"The broker has no symbol {symbol!r}. {advice} Give the broker's own name "
                "(to `live` and `doctor`, with --symbol)."
            )
        self.call("symbol_select", symbol, True)
        return self.call("symbol_info", symbol)

    def rates(self, symbol: str, bar_seconds: int, count: int) -> Rates:
        """The newest bars, the unfinished one last.

        They are asked for by position: a date would pass through this computer's time zone.
        """
        if count > 1:
            # Asking for as many as "Max bars in chart" is an error.
            count = min(count, self.call("terminal_info").maxbars - 1)
        return self.call("copy_rates_from_pos", symbol, timeframe_code(bar_seconds), 0, count)


def frame_of(rates: Rates | Mapping[str, Any], digits: int) -> pd.DataFrame:
    """The frame that `read_bars` would make of the same bars."""
    index = pd.DatetimeIndex(np.asarray(rates["time"], "i8").astype("M8[s]"), name="time")
    columns = {name: np.array(rates[name], np.float64) for name in COLUMNS}
    frame = pd.DataFrame(columns, index=index.as_unit("us"))
    frame.attrs = {"source": "The terminal", "digits": digits, "notes": []}
    return frame
