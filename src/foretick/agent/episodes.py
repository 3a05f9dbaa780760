"""What the Gymnasium environments share: accounts, and one compiled call to step and observe."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.agent.features import FEATURE_LIMIT, WARM_UP, bar_features, bar_tensor
from foretick.errors import DataError, SettingsError
from foretick.market.bars import READING_KEYS, as_bars, parse_moment
from foretick.market.symbols import Symbol, resolve_symbol
from foretick.settings import Count, NonNegative, Positive, Settings, build
from foretick.storage import PathLike
from foretick.trading.accounts import NO_JOURNAL, Accounts
from foretick.trading.books import Books, Records
from foretick.trading.compiled import Kernel
from foretick.trading.planner import FOREVER
from foretick.trading.settings import AccountSettings, Limits, split_flags
from foretick.trading.step import ACCOUNT_FIELDS, Desk, act, write_fields
from foretick.trading.terms import Floats, whole_lots
from foretick.trading.venue import Venue, build_venue

POSITION_VALUES = 3
# An episode's state. One that has ended is not stepped, only observed.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2


class EnvironmentSettings(Settings, frozen=True):
    window: Count = 8
    """Closed bars in an observation."""
    continuous: bool = False
    lots: Positive | None = None
    """A full position. None: one worth the deposit, so with no leverage."""
    stop_atr: NonNegative = 0.0
    take_atr: NonNegative = 0.0
    episode_bars: Count | None = None
    """None: one episode is the whole period. Otherwise episodes start at random."""


class Step(NamedTuple):
    """What a reward function is given: numbers, or arrays in the vector environment."""

    change: Any
    """The change of equity after costs, valued at the mid price."""
    unit: Any
    """What a full position gains when the price moves by one ATR."""
    lots: Any
    balance: Any
    equity: Any
    profit: Any
    age_hours: Any
    previous_balance: Any
    previous_equity: Any
    price_value: Any
    spread: Any


class _View(NamedTuple):
    """What the agent's actions mean, and what it is shown."""

    lots: float
    stop_atr: float
    take_atr: float
    features: NDArray[np.float32]
    """Flat; the features and ATR of bar `first + i` are known at the open after it."""
    atr: Floats
    first: int


class Episodes:
    """`count` accounts on one market. See docs/gymnasium.md for the arguments."""

    def __init__(
        self,
        count: int,
        bars: pd.DataFrame | PathLike,
        *,
        symbol: PathLike | Symbol | None = None,
        convert: pd.DataFrame | PathLike | None = None,
        finer: pd.DataFrame | PathLike | None = None,
        trade_from: Any = None,
        trade_to: Any = None,
        reward: Callable[[Step], Any] | None = None,
        **flags: Any,
    ) -> None:
        account, limits, rest = split_flags(flags)
        bars = as_bars(bars, **{key: rest.pop(key) for key in READING_KEYS if key in rest})
        self.settings = settings = build(EnvironmentSettings, rest)
        self.reward = reward
        venue = build_venue(
            bars,
            resolve_symbol(symbol, bars),
            build(AccountSettings, account),
            convert=convert,
            finer=finer,
        )
        self.start, self.stop = _period(bars, trade_from, trade_to, WARM_UP + settings.window)
        self.length = min(settings.episode_bars or self.stop, self.stop - self.start)
        self.accounts = Accounts(
            venue,
            build(Limits, limits),
            np.full(count, self.start),
            stop=self.stop,
            tickets=venue.most_tickets(self.length) if count == 1 else 1,
        )
        self.lots = _full_position(venue, self.start, settings.lots)

        first = self.start - settings.window
        features = bar_features(bar_tensor(bars.iloc[first - WARM_UP : self.stop]))
        values, atr = features.values.numpy(), features.atr.double().numpy()
        levels = float(settings.stop_atr), float(settings.take_atr)
        view = _View(self.lots, *levels, values.ravel(), atr, first)
        self.width = settings.window * values.shape[1] + POSITION_VALUES
        self.exposures = np.zeros(count)
        """Set these, from -1 to 1, before each `advance`."""
        self.states = np.full(count, TRUNCATED)
        self.ends = np.full(count, self.stop)
        self.steps = np.zeros((count, len(Step._fields)))
        self.orders = np.full((self.length if count == 1 else 0, 3), np.nan)
        """The orders of the episode so far, if there is only one account."""
        books = self.accounts.records, self.accounts.tickets, NO_JOURNAL
        episodes = self.exposures, self.states, self.ends, self.steps, self.orders
        self._arguments = self.accounts.desk, view, books, episodes

    def advance(self) -> NDArray[np.float32]:
        """Step the running episodes, and give every episode's observation."""
        observations = np.empty((len(self.states), self.width), np.float32)
        _advance.run(self._arguments, observations)
        return observations

    def restart(self, which: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.float32]:
        """`advance`, with new episodes in the place of `which`, which do not step."""
        starts = random.integers(self.start, self.stop - self.length + 1, len(which))
        self.accounts.reset(which, starts)
        self.ends[which] = starts + self.length
        self.states[which] = TRUNCATED
        self.orders.fill(np.nan)
        observations = self.advance()
        self.states[which] = RUNNING
        return observations


def _period(bars: pd.DataFrame, trade_from: Any, trade_to: Any, earliest: int) -> tuple[int, int]:
    start, stop = earliest, len(bars)
    if trade_from is not None:
        start = max(start, bars.index.searchsorted(parse_moment(trade_from, "trade_from")))
    if trade_to is not None:
        stop = bars.index.searchsorted(parse_moment(trade_to, "trade_to"))
    if stop <= start:
        raise DataError(
            f"No bar is left to trade: there are {len(bars):,}, from {bars.index[0]} to "
            f"{bars.index[-1]}, and the first {earliest} only warm up the features. Give more "
            "bars, or widen trade_from and trade_to."
        )
    return int(start), int(stop)


def _full_position(venue: Venue, bar: int, lots: float | None) -> float:
    contract = venue.contract
    if lots is None:
        worth = venue.tape.open[bar] * venue.price_value[bar]
        return whole_lots(venue.deposit / worth, contract) or contract.volume_min
    if abs(whole_lots(lots, contract) - lots) > 1e-9:
        raise SettingsError(
            f"lots is {lots:g}, but {venue.symbol.name} trades {contract.volume_min:g} to "
            f"{contract.volume_max:g} lots in steps of {contract.volume_step:g}."
        )
    return float(lots)


_EQUITY, _PROFIT, _SPREAD = map(ACCOUNT_FIELDS.index, ("equity", "profit", "spread"))


@Kernel
def _advance(
    arguments: tuple[Desk, _View, tuple[Records, ...], tuple[NDArray[Any], ...]],
    observations: NDArray[np.float32],
) -> None:
    desk, view, (accounts, tickets, journal), (exposures, states, ends, steps, orders) = arguments
    columns = len(view.features) // len(view.atr)
    shown = observations.shape[1] - POSITION_VALUES
    for index in range(len(accounts)):
        account = accounts[index]
        books = Books(account, tickets[index], journal)
        bar = int(account.bar)
        atr = view.atr[bar - 1 - view.first]
        steps[index, 0] = 0.0
        steps[index, 1] = view.lots * desk.tape.price_value[min(bar, desk.stop - 1)] * atr
        if states[index] == RUNNING:
            exposure = exposures[index]
            lots = view.lots * (np.sign(exposure) if abs(exposure) > 1 else exposure)
            decision = lots, view.stop_atr * atr, view.take_atr * atr
            order, steps[index, 0] = act(books, decision, desk)
            if len(orders) > 0:
                row = len(orders) - (ends[index] - bar)
                orders[row, 0], orders[row, 1], orders[row, 2] = order.lots, order.stop, order.take
            bar += 1
        fields = steps[index, 2:]
        write_fields(books, desk, fields)
        if fields[_EQUITY] <= 0 or account.halted_until == FOREVER:
            states[index] = TERMINATED
        elif bar == ends[index]:
            states[index] = TRUNCATED

        offset = (bar - view.first) * columns - shown
        for column in range(shown):
            observations[index, column] = view.features[np.uint64(offset + column)]
        atr = view.atr[bar - 1 - view.first]
        unit = view.lots * desk.tape.price_value[min(bar, desk.stop - 1)] * atr
        position = account.lots / view.lots, fields[_PROFIT] / unit, fields[_SPREAD] / atr
        for column in range(POSITION_VALUES):
            value = min(max(position[column], -FEATURE_LIMIT), FEATURE_LIMIT)
            observations[index, shown + column] = value
