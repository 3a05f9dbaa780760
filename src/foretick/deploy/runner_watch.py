"""Whether the terminal's market is fit to trade on: alive, complete, and early in its bar."""

import math

import numpy as np

from foretick.deploy.journal_records import Started
from foretick.deploy.runner_account import Snapshot
from foretick.deploy.runner_policy import BAR_FIELDS
from foretick.deploy.terminal import Rates, Terminal
from foretick.market.timeframes import DAY, HOUR, MONTH

# A quote that has not changed for this long is stale.
FRESH_SECONDS = 60
# Volume is opened only in this first share of a bar.
ENTRY_SHARE = 0.25
LONGEST_WAIT_FOR_CALM = 2 * HOUR
MOST_BARS_CAUGHT_UP = 50_000


class Idle(Exception):
    """Nothing may be sent now; the text says why."""


class Watch:
    """The server's time is known only from its quotes, and a dead terminal repeats its last."""

    def __init__(self, terminal: Terminal, started: Started, calm_spread: float) -> None:
        self._terminal, self._calm_spread = terminal, calm_spread
        self._name, self._length = started.symbol.name, started.bar_seconds
        self._quoted: int | None = None
        self._changed_at = self._looked_at = -math.inf
        self._bar = self._began = 0

    def current_bar(self, now: Snapshot) -> int:
        """The stamp of the unfinished bar, to which the quote belongs."""
        tick, moment = now.tick, self._terminal.time.monotonic()
        if self._quoted not in (None, tick.time_msc):
            self._changed_at = moment
        self._quoted = tick.time_msc
        bar = int(self._rates(1)["time"][-1])
        if bar != self._bar:
            # A share's daily bar is stamped midnight, but begins when its market opens.
            was_watching = moment - self._looked_at < FRESH_SECONDS and 0 < self._bar < bar
            self._bar, self._began = bar, max(tick.time, bar) if was_watching else bar
        if tick.time >= bar + self._length + DAY * (self._length == MONTH):
            raise Idle("the terminal's bars are older than its quote")
        self._looked_at = moment
        if moment - self._changed_at > FRESH_SECONDS or tick.time < bar:
            raise Idle("there is no fresh quote; the market may be closed")
        if not (0 < tick.bid <= tick.ask < math.inf and 0 < now.quote.price_value < math.inf):
            raise Idle("the terminal has no usable price or tick value")
        return bar

    def is_early(self, now: Snapshot) -> bool:
        return now.tick.time - self._began <= ENTRY_SHARE * self._length

    def await_calm(self, now: Snapshot) -> None:
        is_wide = now.tick.ask - now.tick.bid > self._calm_spread + now.contract.point / 2
        if is_wide and now.tick.time - self._began < LONGEST_WAIT_FOR_CALM:
            raise Idle("the spread is still wider than the one that was tested")

    def bars(self, bar: int, history: int, last_closed: int | None) -> Rates:
        """At least `history` closed bars, back to `last_closed` if it can be, and then `bar`."""
        missed = 0 if last_closed is None else (bar - last_closed) // self._length
        rates = self._rates(max(history, min(missed, MOST_BARS_CAUGHT_UP)) + 1)
        if len(rates) <= history:
            raise Idle(
                f"a decision reads {history} closed bars, and the terminal has {len(rates) - 1}; "
                "open the symbol's chart and scroll back"
            )
        prices = np.array([rates[name][-history - 1 :] for name in BAR_FIELDS[:4]])
        is_sound = (np.diff(rates["time"]) > 0).all() and ((prices > 0) & (prices < np.inf)).all()
        if rates["time"][-1] != bar or not is_sound:
            raise Idle("the terminal's bars are not in order")
        return rates

    def _rates(self, count: int) -> Rates:
        rates = self._terminal.rates(self._name, self._length, count)
        if not len(rates):
            raise Idle("the terminal has no bars of the symbol")
        return rates
