"""The lines of a journal. Times are seconds on the terminal's clock, and a level of 0 is none."""

from typing import Any, Literal

import msgspec

from foretick.market.clock import Clock
from foretick.market.symbols import Symbol
from foretick.trading.settings import AccountSettings, Limits

Mode = Literal["live", "paper", "replay"]


class Record(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    pass


class Started(Record, frozen=True):
    """All that a report needs, so that a journal stands without its run."""

    mode: Mode
    time: int
    login: int
    policy: str
    magic: int
    bar_seconds: int
    symbol: Symbol
    """Under the broker's name."""
    account: AccountSettings
    """With the terminal's currency and kind of account."""
    limits: Limits
    clock: Clock
    synthetic: bool


class Closed(Record, frozen=True):
    """Bars that have closed: time, open, high, low, close, tick volume and spread."""

    bars: list[tuple[int, float, float, float, float, float, float]]


class Decided(Record, frozen=True):
    bar: int
    time: int
    bid: float
    ask: float
    account: dict[str, float]
    """The policy's input, by `ACCOUNT_FIELDS`."""
    positions: list[int]
    decision: tuple[float | None, float | None, float | None]
    lots: float | None
    """The planner's order, with `stop` and `take`. None: send nothing."""
    stop: float
    take: float
    event: str
    guard: tuple[float, float, float, float]


class Sent(Record, frozen=True):
    """Written before the request leaves, so that a restart knows that it may have."""

    time: int
    held: float
    spread: float
    request: dict[str, Any]


class Answered(Record, frozen=True):
    retcode: int | None
    text: str
    volume: float = 0.0
    price: float = 0.0


class Settled(Record, frozen=True):
    """The last request is accounted for. `slippage` is in points, and positive is worse."""

    lots: float
    slippage: float | None


class Dealt(Record, frozen=True):
    """A deal in one of our positions, from the account's history. A sale has negative lots."""

    ticket: int
    position: int
    time: int
    lots: float
    price: float
    reason: str
    profit: float
    commission: float
    swap: float


class Transferred(Record, frozen=True):
    """Money paid in or out, which is no profit and no drawdown."""

    ticket: int
    time: int
    amount: float


class Finished(Record, frozen=True):
    """Nothing more is sent for this bar. `swap` has accrued on what is held."""

    lots: float
    swap: float
    note: str


class Reset(Record, frozen=True):
    """The user has told the loss limits to start again."""


AnyRecord = (
    Started | Closed | Decided | Sent | Answered | Settled | Dealt | Transferred | Finished | Reset
)
