"""The terminal that a compiled Expert Advisor talks to."""

import ctypes
import itertools
import shutil
from zoneinfo import ZoneInfo

import numpy as np

from foretick.market.timeframes import HOUR, bar_seconds, epoch_seconds
from foretick.trading.money import in_cents, profit_of
from tests.deploy.export.shim.broker import Broker
from tests.deploy.export.shim.runtime import Runtime, buffer

PERIODS = {900: 15, HOUR: 16385, 4 * HOUR: 16388, 24 * HOUR: 16408}
_RATES = np.dtype("i8,f8,f8,f8,f8,i8")
_CALL = ctypes.CFUNCTYPE(
    ctypes.c_double, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_double), ctypes.c_int
)
_copies = itertools.count()


class Terminal(Broker, Runtime):
    """A demo account at the open of `bar`. Tests set its attributes, `facts` and `inputs`."""

    def __init__(self, folder, library, venue, bar, **inputs):
        self.library, self.venue, self.inputs = library, venue, inputs
        symbol, bars = venue.symbol, venue.bars
        self.name, self.digits, self.point = symbol.name, symbol.digits, symbol.point
        self.length = bar_seconds(bars)
        self.period, self.stamps = PERIODS[self.length], epoch_seconds(bars.index)
        columns = (bars[name] for name in ("open", "high", "low", "close", "tick_volume"))
        self.rates = np.rec.fromarrays([self.stamps, *columns], dtype=_RATES)
        self.facts = {
            "SYMBOL_TRADE_TICK_SIZE": symbol.tick_size,
            "SYMBOL_TRADE_CONTRACT_SIZE": symbol.contract_size,
            "SYMBOL_TRADE_STOPS_LEVEL": symbol.stops_level,
            "SYMBOL_VOLUME_MIN": symbol.volume_min,
            "SYMBOL_VOLUME_MAX": symbol.volume_max,
            "SYMBOL_VOLUME_STEP": symbol.volume_step,
            "SYMBOL_FILLING_MODE": 1,
            "ACCOUNT_BALANCE": venue.deposit,
            "ACCOUNT_LOGIN": 1234,
            "ACCOUNT_TRADE_MODE": 0,
            "ACCOUNT_MARGIN_MODE": 2 if venue.account.hedging else 0,
            "TERMINAL_CONNECTED": 1,
            "TERMINAL_TRADE_ALLOWED": 1,
            "MQL_TESTER": 0,
            "MQL_TRADE_ALLOWED": 1,
            "SERIES_SYNCHRONIZED": 1,
        }
        Broker.__init__(self)
        Runtime.__init__(self, folder)
        self.variables, self._flushed, self.journal, self.chart = {}, {}, [], ""
        self.working_orders = self.last_error = self.utc_error = 0
        self.go_to(bar)

    def go_to(self, bar):
        self.bar, self.now = bar, int(self.stamps[bar])
        self.first_minute = self.now
        self.bid = self.venue.tape.open[bar]
        self.spread = self.venue.tape.quoted_spread[bar]

    def start(self):
        """Load the advisor afresh, as after a crash: only flushed variables are left."""
        copy = shutil.copy(self.library, f"{self.library}.{next(_copies)}")
        self.program, self._call = ctypes.CDLL(copy), _CALL(self._answer)
        ctypes.c_void_p.in_dll(self.program, "terminal").value = ctypes.cast(
            self._call, ctypes.c_void_p
        ).value
        self.variables, self.is_starting = dict(self._flushed), True
        self._event(0)
        self.is_starting = False
        return self

    def tick(self, seconds=0):
        """Gives the requests that one tick brings."""
        self.now += seconds
        self.requests, self.deals = [], []
        self._event(1)
        return self.requests

    def _event(self, event):
        self._errors = []
        self.program.run_event(event)
        if self._errors:
            raise self._errors[0]

    def _answer(self, name, text, numbers, count):
        try:
            answer = getattr(self, name.decode())
            if callable(answer):
                answer = answer(*[text.decode()] * bool(text), *numbers[:count])
            if isinstance(answer, str):
                (ctypes.c_char * 256).in_dll(self.program, "terminal_text").value = answer.encode()
                return 0.0
            return float(answer or 0)
        except Exception as error:
            self._errors.append(error)
            return 0.0

    # The rest answers mql5.hpp.

    def crash(self, reason):
        assert reason == "killed", reason

    def has_input(self, name):
        return name in self.inputs

    def input(self, name):
        return self.inputs[name]

    def symbol_name(self):
        return self.name

    def print(self, text):
        self.journal.append(text)

    def show(self, text=""):
        self.chart = text

    def sleep(self, milliseconds):
        self.now += milliseconds / 1000

    def reset_error(self):
        self.last_error = 0

    def ask(self):
        return self.bid + self.spread

    def utc(self):
        server = self.venue.bars.index[self.bar].to_pydatetime()
        clock = self.venue.clock
        offset = ZoneInfo(clock.zone).utcoffset(server).total_seconds() + clock.hours * HOUR
        return self.now - offset + self.utc_error

    def get(self, name):
        if name == "ACCOUNT_EQUITY":
            floating = sum(self._floating(each) + each.swap for each in self.tickets.values())
            return in_cents(self.facts["ACCOUNT_BALANCE"] + floating, self.venue.broker)
        if not name.startswith("POSITION_"):
            return self.facts[name]
        ticket = self._selected
        return {
            "VOLUME": abs(ticket.lots),
            "TYPE": ticket.lots < 0,
            "PRICE_OPEN": ticket.price,
            "PROFIT": self._floating(ticket),
            **{field.upper(): value for field, value in vars(ticket).items()},
        }[name.removeprefix("POSITION_")]

    def _floating(self, ticket):
        price = self.bid if ticket.lots > 0 else self.ask()
        value = self.venue.price_value[self.bar]
        return profit_of(ticket.lots, ticket.price, price, value, self.venue.broker)

    def profit(self, lots, entry, price):
        value, broker = self.venue.price_value[self.bar], self.venue.broker
        return in_cents(profit_of(lots, entry, price, value, broker), broker)

    def time_of(self, shift):
        return self.stamps[self.bar - int(shift)]

    def shift_of(self, time):
        return self.bar + 1 - np.searchsorted(self.stamps, time, side="right")

    def copy_rates(self, start, count, address):
        stop = self.bar + 1 - int(start)
        rates = self.rates[max(stop - int(count), 0) : stop].copy()
        if start == 0:
            rates[-1] = (rates[-1][0], self.bid, self.bid, self.bid, self.bid, 1)
        buffer(address, len(rates), _RATES)[:] = rates
        return len(rates)

    def count_positions(self):
        return len(self.tickets)

    def select_place(self, place):
        # Newest first: the terminal promises no order.
        number = list(self.tickets)[-1 - int(place)]
        return self.select_ticket(number) and number

    def select_ticket(self, number):
        self._selected = self.tickets.get(number)
        return self._selected is not None

    def position_symbol(self):
        return self._selected.symbol or self.name

    def has_variable(self, name):
        return name in self.variables

    def variable(self, name):
        return self.variables[name]

    def set_variable(self, name, value):
        assert len(name) <= 63
        self.variables[name] = value
        return self.now

    def flush(self):
        self._flushed = dict(self.variables)
