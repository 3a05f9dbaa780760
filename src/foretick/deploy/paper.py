"""Paper trading: a running terminal's market, and an account that is kept by the tester."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from foretick.deploy.journal_records import Started
from foretick.deploy.journal_venue import venue_of
from foretick.deploy.paper_books import PaperBooks
from foretick.deploy.runner_account import price_value
from foretick.deploy.runner_watch import MOST_BARS_CAUGHT_UP
from foretick.deploy.terminal import Rates, Terminal, TerminalError, frame_of
from foretick.deploy.terminal_codes import NOT_FOUND
from foretick.errors import StorageError
from foretick.storage import Format
from foretick.trading.venue import Venue

PAPER = Format("paper account", 1)
PAPER_FILE = "paper.json"
_MOST_TICKETS = 1000
_FEWEST_BARS = 100


class PaperAccount(PaperBooks):
    """Orders fill at the live quote. Levels and swap are settled as each bar closes.

    It has no way to reach the terminal's `order_send`.
    """

    def __init__(self, market: Terminal, started: Started, folder: Path) -> None:
        self._market, self._started, self._path = market, started, folder / PAPER_FILE
        self.tick = market.call("symbol_info_tick", started.symbol.name)
        venue = self._venue(_FEWEST_BARS)
        tickets = venue.most_tickets(_MOST_TICKETS)
        super().__init__(venue, len(venue.bars), tickets, started.magic, started.login)
        self._stamp = int(self.stamps[-1])
        self.account.bar = len(self.stamps) - 1
        if self._path.exists():
            self._restore()
            self._catch_up(int(self.stamps[-1]))

    def initialize(self) -> bool:
        self._market.connect(tries=1)
        return True

    def shutdown(self) -> bool:
        self._market.close()
        return True

    def terminal_info(self) -> Any:
        return self._market.call("terminal_info")

    def symbol_info(self, symbol: str) -> Any:
        return self._market.call("symbol_info", symbol)

    def symbol_info_tick(self, symbol: str) -> Any:
        self.tick = self._market.call("symbol_info_tick", symbol)
        newest = self._market.rates(symbol, self._started.bar_seconds, 1)["time"]
        if len(newest) and newest[-1] > self._stamp:
            self._catch_up(int(newest[-1]))
        return self.tick

    def copy_rates_from_pos(self, *arguments: Any) -> Rates:
        """A bar that the books have not reached yet is held back."""
        rates = self._market.call("copy_rates_from_pos", *arguments)
        return rates[rates["time"] <= self._stamp]

    def order_send(self, request: dict[str, Any]) -> SimpleNamespace:
        result = super().order_send(request)
        self._save()
        return result

    def _catch_up(self, newest: int) -> None:
        missed = (newest - self._stamp) // self._started.bar_seconds
        venue = self._venue(_FEWEST_BARS + min(missed, MOST_BARS_CAUGHT_UP))
        last = len(venue.bars) - 1
        self.use(venue, last + 1)
        self.account.bar = min(np.searchsorted(self.stamps, self._stamp), last)
        self.advance(last)
        self._stamp = max(self._stamp, int(self.stamps[-1]))
        self._save()

    def _venue(self, count: int) -> Venue:
        started, symbol = self._started, self._started.symbol
        rates = self._market.rates(symbol.name, started.bar_seconds, count)
        if not len(rates):
            raise TerminalError("copy_rates_from_pos", NOT_FOUND)
        info = self.symbol_info(symbol.name)
        value = price_value(info, started.account.currency, float(rates["close"][-1]))
        return venue_of(started, frame_of(rates, symbol.digits), value)

    def _save(self) -> None:
        content = {
            "bar": self._stamp,
            "account": {name: np.asarray(each).item() for name, each in vars(self.account).items()},
            "tickets": self.tickets[: self.account.tickets].tolist(),
            "opened": list(self.opened.items()),
            "last_ticket": self.last_ticket,
            "deals": [vars(deal) for deal in self.deals],
        }
        PAPER.write(self._path, content)

    def _restore(self) -> None:
        stored = PAPER.read(self._path)
        try:
            vars(self.account).update(
                {name: stored["account"][name] for name in vars(self.account)}
            )
            for index, ticket in enumerate(stored["tickets"]):
                self.tickets[index] = tuple(ticket)
            self._stamp, self.last_ticket = int(stored["bar"]), int(stored["last_ticket"])
            self.opened = dict(stored["opened"])
            self.deals = [SimpleNamespace(**deal) for deal in stored["deals"]]
        except (LookupError, TypeError, ValueError) as error:
            raise StorageError(f"{self._path} is damaged. Start afresh with --out.") from error
