"""The MetaTrader5 package's numbers, and what each means to a trader."""

from enum import Enum, auto

from foretick.errors import SettingsError
from foretick.market.timeframes import HOUR, MINUTE, MONTH, WEEK, timeframe_name

BUY, SELL = 0, 1
ACTION_DEAL, ACTION_SLTP, ACTION_REMOVE = 1, 6, 8
ENTRY_IN, ENTRY_OUT = 0, 1
# Deposits and withdrawals, credit, and bonuses.
TRANSFERS = (2, 3, 6)
REASON_EXPERT, REASON_SL, REASON_TP, REASON_STOP_OUT = 3, 4, 5, 6
ACCOUNT_DEMO, ACCOUNT_CONTEST = 0, 1
NETTING, HEDGING = 0, 2
SYMBOL_FULL = 4
FILLINGS = {"fok": 0, "ioc": 1, "return": 2}

DONE, PARTIAL, INVALID_STOPS, NO_MONEY = 10009, 10010, 10016, 10019
NOT_FOUND, LOGIN_FAILED, FIRST_LINK_ERROR, NO_LINK = -4, -6, -10000, -10004

TIMEFRAMES = {
    **{count * MINUTE: count for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)},
    **{count * HOUR: 0x4000 | count for count in (1, 2, 3, 4, 6, 8, 12, 24)},
    WEEK: 0x8001,
    MONTH: 0xC001,
}


class Reply(Enum):
    """What a return code says about the request."""

    ACCEPTED = auto()
    RETRY = auto()
    WAIT = auto()
    REFUSED = auto()
    UNKNOWN = auto()


RETCODES = {
    10004: (Reply.RETRY, "requote"),
    10006: (Reply.REFUSED, "rejected by the broker"),
    10007: (Reply.REFUSED, "cancelled"),
    10008: (Reply.ACCEPTED, "placed"),
    10009: (Reply.ACCEPTED, "done"),
    10010: (Reply.ACCEPTED, "filled in part"),
    10011: (Reply.UNKNOWN, "the server could not process the request"),
    10012: (Reply.UNKNOWN, "timed out"),
    10013: (Reply.REFUSED, "invalid request"),
    10014: (Reply.REFUSED, "invalid volume"),
    10015: (Reply.REFUSED, "invalid price"),
    10016: (Reply.REFUSED, "invalid stops"),
    10017: (Reply.REFUSED, "the broker has disabled trading"),
    10018: (Reply.WAIT, "the market is closed"),
    10019: (Reply.REFUSED, "not enough free margin"),
    10020: (Reply.RETRY, "the price changed"),
    10021: (Reply.RETRY, "no quotes"),
    10024: (Reply.WAIT, "too many requests"),
    10025: (Reply.ACCEPTED, "no change"),
    10026: (Reply.REFUSED, "the broker has disabled algorithmic trading"),
    10027: (Reply.REFUSED, "Algo Trading is off in the terminal"),
    10028: (Reply.UNKNOWN, "locked for processing"),
    10029: (Reply.WAIT, "the position is frozen, being too near a level"),
    10030: (Reply.REFUSED, "unsupported filling mode; choose one with --filling"),
    10031: (Reply.UNKNOWN, "no connection to the broker"),
    10032: (Reply.REFUSED, "allowed only on real accounts"),
    10033: (Reply.REFUSED, "too many orders"),
    10034: (Reply.REFUSED, "over the broker's limit on volume"),
    10036: (Reply.RETRY, "the position is already closed"),
    10038: (Reply.RETRY, "more than the position holds"),
    10039: (Reply.WAIT, "a close is already under way"),
    10040: (Reply.REFUSED, "too many positions"),
    10042: (Reply.REFUSED, "the symbol is long only"),
    10043: (Reply.REFUSED, "the symbol is short only"),
    10044: (Reply.REFUSED, "the symbol is close only"),
    10045: (Reply.REFUSED, "the oldest position must be closed first"),
}

_BROKEN_LINK = "the link to the terminal broke. See that the terminal is still running"
ERRORS = {
    -1: "it gave no reason. Read the terminal's Journal tab",
    -2: "it did not accept the arguments. Check the symbol's name, and 'Max bars in chart'",
    -3: "it is out of memory. Lower 'Max bars in chart' under Tools > Options > Charts",
    -4: "it has no such symbol or history. Open the symbol's chart, and let it load",
    -5: "the terminal and the MetaTrader5 package do not fit. Update both",
    -6: "the login failed. Log in by hand, or check --login, --server and the password",
    -7: "the terminal does not know this call. Update it",
    -8: "algorithmic trading is off. Press the terminal's Algo Trading button",
    -10000: _BROKEN_LINK,
    -10001: _BROKEN_LINK,
    -10002: _BROKEN_LINK,
    -10003: "no terminal was found. Give the path of terminal64.exe with --terminal",
    -10004: _BROKEN_LINK,
    -10005: "the terminal did not answer in time. Close its open dialogs, log it in, run it as "
    "the same user as foretick, and name it with --terminal if there are several",
}


def reply_of(retcode: int | None) -> Reply:
    """A code that is missing or not listed may belong to an order that was filled."""
    return RETCODES[retcode][0] if retcode in RETCODES else Reply.UNKNOWN


def retcode_text(retcode: int) -> str:
    return f"{RETCODES[retcode][1] if retcode in RETCODES else 'an unlisted code'} ({retcode})"


def filling_of(mask: int) -> str:
    """A symbol's `filling_mode` is a bit mask, while a request's `type_filling` is a number."""
    return "fok" if mask & 1 else "ioc" if mask & 2 else "return"


def timeframe_code(seconds: int) -> int:
    if seconds not in TIMEFRAMES:
        raise SettingsError(
            f"MetaTrader has no {timeframe_name(seconds)} bars. Use one of "
            f"{', '.join(map(timeframe_name, TIMEFRAMES))}."
        )
    return TIMEFRAMES[seconds]
