"""A terminal that follows the MetaTrader5 package's documentation, with faults to order.

It shares no code with the runner or the tester. It is also the clock: sleeping moves its market.
"""

from copy import copy
from types import SimpleNamespace as Fields

import numpy as np

START = 1_704_708_000  # Monday 2024-01-08 10:00.
RATES = [("time", "i8"), *((name, "f8") for name in ("open", "high", "low", "close"))]
RATES += [("tick_volume", "u8"), ("spread", "i4"), ("real_volume", "u8")]
CODES = {2: 120, 16385: 3600, 16408: 86400}
EURUSD = {
    **{"name": "EURUSD", "digits": 5, "point": 1e-5, "trade_contract_size": 100_000.0},
    **{"trade_tick_size": 1e-5, "trade_tick_value": 1.0, "trade_calc_mode": 0, "trade_mode": 4},
    **{"filling_mode": 2, "trade_stops_level": 20, "margin_initial": 0.0},
    **{"volume_min": 0.01, "volume_step": 0.01, "volume_max": 50.0},
    **{"swap_mode": 1, "swap_long": -6.5, "swap_short": 1.25, "swap_rollover3days": 3},
    **{"currency_base": "EUR", "currency_profit": "USD", "currency_margin": "EUR"},
}


class Killed(BaseException):
    """The runner's process ends here."""


class Simulated:
    def __init__(self, hedging, seed=0, length=120, pace=5, past=20, future=40, **symbol):
        self.random = np.random.default_rng(seed)
        self.length, self.pace = length, pace
        self.symbol = Fields(**EURUSD | symbol)
        self.state = Fields(connected=True, trade_allowed=True, tradeapi_disabled=False)
        self.state.build, self.state.maxbars = 5000, 100_000
        self.account = Fields(login=7001, server="Demo", trade_mode=0, margin_mode=2 * hedging)
        vars(self.account).update(currency="USD", currency_digits=2, balance=10_000.0)
        self.account.trade_allowed = self.account.trade_expert = True
        self._per_bar, self._origin = length // pace, START // length * length - past * length
        moves = self.random.normal(0, 3e-5, (past + future) * self._per_bar)
        self.prices = (1.1 + moves.cumsum()).round(5)
        self.now = self.quoted_at = self._origin + past * length
        self.spread, self.slippage = 10, 0
        self.positions, self.deals, self.working, self.requests = [], [], [], []
        self.faults = []
        """What each of the next requests meets."""
        self.delayed, self.hidden = [], {}
        self.is_linked, self.is_quoting, self.link_down_until = False, True, 0
        self.error, self.logins, self.tickets = (1, "Success"), [], 0

    # The clock, and the market.

    def monotonic(self):
        return float(self.now)

    def sleep(self, seconds):
        for _ in range(max(1, int(seconds // self.pace))):
            self.now += self.pace
            if self.is_quoting and self.state.connected:
                self.quoted_at = self.now
            for job in [job for job in self.delayed if job[0] <= self.now]:
                self.delayed.remove(job)
                job[1]()
            for position in list(self.positions):
                self._fire_levels(position)

    def quote(self, moment=None):
        place = ((moment or self.now) - self._origin) // self.pace
        bid = float(self.prices[min(place, len(self.prices) - 1)])
        return bid, round(bid + self.spread * 1e-5, 5)

    def move(self, points):
        """Shift the price from the next quote on."""
        later = self.prices[(self.now - self._origin) // self.pace + 1 :]
        later[:] = (later + points * 1e-5).round(5)

    def net(self, magic=None):
        own = [p for p in self.positions if magic in (None, p.magic)]
        return round(sum(p.volume * (1 - 2 * p.type) for p in own), 8)

    # The package.

    def initialize(self, *path, **login):
        self.logins.append((path, login))
        self.is_linked = self.now >= self.link_down_until
        self.error = (1, "Success") if self.is_linked else (-10005, "IPC timeout")
        return self.is_linked

    def shutdown(self):
        self.is_linked = False

    def last_error(self):
        return self.error

    def answer(self, value):
        if not self.is_linked:
            self.error = -10004, "No IPC connection"
            return None
        return value

    def terminal_info(self):
        return self.answer(copy(self.state))

    def account_info(self):
        equity = self.account.balance + sum(map(self._profit, self.positions))
        return self.answer(Fields(**vars(self.account), equity=round(equity, 2)))

    def symbols_get(self):
        return self.answer((self.symbol,))

    def symbol_select(self, symbol, enable):
        return self.answer(symbol == self.symbol.name)

    def symbol_info(self, symbol):
        return self.answer(self.symbol)

    def symbol_info_tick(self, symbol):
        bid, ask = self.quote(self.quoted_at)
        return self.answer(
            Fields(time=self.quoted_at, time_msc=self.quoted_at * 1000, bid=bid, ask=ask)
        )

    def copy_rates_from_pos(self, symbol, timeframe, start, count):
        if count >= self.state.maxbars or start:
            self.error = -2, "Invalid params"
            return None
        if CODES[timeframe] != self.length:
            return self.answer(np.zeros(0, RATES))
        known = (self.quoted_at - self._origin) // self.pace + 1
        firsts = np.arange(0, known, self._per_bar)[-count:]
        prices, rates = self.prices[:known], np.zeros(len(firsts), RATES)
        rates["time"], rates["open"] = self._origin + firsts * self.pace, prices[firsts]
        rates["high"], rates["low"] = (f.reduceat(prices, firsts) for f in (np.maximum, np.minimum))
        rates["close"] = prices[np.minimum(firsts + self._per_bar, known) - 1]
        rates["tick_volume"], rates["spread"] = self._per_bar, self.spread
        return self.answer(rates)

    def positions_get(self, *, symbol):
        shown = self._shown("positions")
        return self.answer(tuple(Fields(**vars(p), profit=self._profit(p)) for p in shown))

    def orders_get(self, *, symbol):
        return self.answer(tuple(self.working))

    def history_deals_get(self, since, until):
        assert type(since) is type(until) is int
        return self.answer(tuple(d for d in self._shown("deals") if since <= d.time <= until))

    def order_send(self, request):
        assert all(type(value) in (int, float, str) for value in request.values())
        if self.answer(True) is None:
            return None
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else "none"
        if isinstance(fault, int):
            return self._result(fault)
        if retcode := self._refusal(request):
            return self._result(retcode)
        if request["action"] == 8:
            self.working = [each for each in self.working if each.ticket != request["order"]]
            return self._result(10009)
        return getattr(self, f"_fault_{fault}")(request)

    # What a request can meet.

    def _fault_none(self, request):
        price = self.execute(request)
        return self._result(10009, request.get("volume", 0.0), price)

    def _fault_lost(self, request):
        self.error = -1, "Call failed"

    def _fault_unanswered(self, request):
        self.execute(request)
        self.error = -1, "Call failed"

    def _fault_timeout_executed(self, request):
        self.execute(request)
        return self._result(10012)

    def _fault_timeout_late(self, request):
        self._later(lambda: self.execute(request), 170)
        return self._result(10012)

    def _fault_placed(self, request):
        self._work(request, request.get("volume", 0.0), is_filled=True)
        return self._result(10008)

    def _fault_partial(self, request, rests=False):
        volume = request.get("volume", 0.0)
        if volume < 0.02:
            return self._fault_none(request)
        part = int(self.random.integers(1, round(volume * 100))) / 100
        price = self.execute(request | {"volume": part})
        if rests:
            self._work(request, round(volume - part, 2), is_filled=self.random.random() < 0.7)
        return self._result(10010, part, price)

    def _fault_partial_resting(self, request):
        return self._fault_partial(request, rests=True)

    def _fault_positions_lag(self, request):
        self._hide("positions", 60)
        return self._fault_none(request)

    def _fault_both_lag(self, request):
        self._hide("deals", 60)
        return self._fault_positions_lag(request)

    def _fault_stop_dropped(self, request):
        return self._fault_none(request | {"sl": 0.0} if request["action"] == 1 else request)

    def _fault_link_lost(self, request):
        self._later(lambda: self.execute(request), 30)
        self.drop_link(int(self.random.integers(40)))
        return self.answer(None)

    def _fault_offline(self, request):
        """The terminal shows the old account until the broker is back, however long that takes."""
        seconds = int(self.random.integers(10, 400))
        for name in ("positions", "deals"):
            self.hidden[name] = (
                self.now + seconds + 15,
                [copy(each) for each in getattr(self, name)],
            )
        self.state.connected = False
        self.delayed.append((self.now + seconds, lambda: setattr(self.state, "connected", True)))
        self.execute(request)
        return self._result(10031)

    def _fault_killed_before(self, request):
        raise Killed

    def _fault_killed_after(self, request):
        self._hide("positions", 30)
        self.execute(request)
        raise Killed

    def _fault_killed_late(self, request):
        self._later(lambda: self.execute(request), 170)
        raise Killed

    def drop_link(self, seconds):
        self.is_linked, self.link_down_until = False, self.now + seconds

    # The broker.

    def execute(self, request):
        position = next((p for p in self.positions if p.ticket == request.get("position")), None)
        if "position" in request and position is None:
            return 0.0
        if request["action"] == 6:
            position.sl, position.tp = request["sl"], request["tp"]
            return 0.0
        kind, volume = request["type"], request["volume"]
        price = round(self.quote()[1 - kind] + (1 - 2 * kind) * self.slippage * 1e-5, 5)
        if position is None and self.account.margin_mode == 0:
            position = next(iter(self.positions), None)
        if position is not None and position.type != kind:
            closed = min(volume, position.volume)
            self.close(position, closed, price, 3, request["magic"])
            volume, position = 0 if "position" in request else round(volume - closed, 8), None
        if volume:
            position = position or self._new_position(kind, request["magic"])
            total = round(position.volume + volume, 8)
            position.price_open += (price - position.price_open) * volume / total
            position.volume, position.sl, position.tp = total, request["sl"], request["tp"]
            self.add_deal(kind, position.ticket, request["magic"], volume, price, entry=0)
        return price

    def close(self, position, volume, price, reason, magic):
        profit = round((price - position.price_open) * (1 - 2 * position.type) * volume * 1e5, 2)
        position.volume = round(position.volume - volume, 8)
        if not position.volume:
            self.positions.remove(position)
        self.add_deal(1 - position.type, position.ticket, magic, volume, price, 1, reason, profit)

    def add_deal(
        self, kind, position=0, magic=0, volume=0.0, price=0.0, entry=0, reason=3, profit=0.0
    ):
        self.tickets += 1
        deal = Fields(ticket=self.tickets, time=self.now, type=kind, position_id=position)
        vars(deal).update(magic=magic, volume=volume, price=price, entry=entry, reason=reason)
        vars(deal).update(profit=profit, commission=round(-3 * volume, 2), swap=0.0, fee=0.0)
        deal.symbol, deal.comment = self.symbol.name, ""
        self.account.balance = round(self.account.balance + profit + deal.commission, 2)
        self.deals.append(deal)

    def _new_position(self, kind, magic):
        self.tickets += 1
        position = Fields(ticket=self.tickets, identifier=self.tickets, time=self.now, type=kind)
        vars(position).update(magic=magic, volume=0.0, price_open=0.0, swap=0.0)
        self.positions.append(position)
        return position

    def _refusal(self, request):
        if request["action"] == 8:
            return None
        position = next((p for p in self.positions if p.ticket == request.get("position")), None)
        if "position" in request and position is None:
            return 10036
        if request["action"] == 1:
            allowed = [bit for bit in (0, 1) if self.symbol.filling_mode >> bit & 1] or [2]
            if request["type_filling"] not in allowed:
                return 10030
            if abs(request["price"] - self.quote()[1 - request["type"]]) > 1e-9:
                return 10015
            if request["volume"] < 0.01 or request["volume"] != round(request["volume"], 2):
                return 10014
            if position is not None:
                return 10038 if request["volume"] > position.volume else None
        kind = request["type"] if position is None else position.type
        for level, sign in ((request["sl"], -1), (request["tp"], 1)):
            room = sign * (1 - 2 * kind) * (level - self.quote()[kind]) * 1e5
            is_off_grid = abs((ticks := level / self.symbol.trade_tick_size) - round(ticks)) > 1e-6
            if level and (is_off_grid or room < self.symbol.trade_stops_level - 1e-6):
                return 10016
        return None

    def _fire_levels(self, position):
        price, side = self.quote()[position.type], 1 - 2 * position.type
        for level, sign, reason in ((position.sl, -1, 4), (position.tp, 1, 5)):
            if level and sign * side * (price - level) >= 0:
                return self.close(position, position.volume, price, reason, position.magic)

    def _profit(self, position):
        move = self.quote()[position.type] - position.price_open
        return round(move * (1 - 2 * position.type) * position.volume * 1e5, 2)

    def _work(self, request, volume, is_filled):
        self.tickets += 1
        order = Fields(ticket=self.tickets, magic=request["magic"])
        self.working.append(order)

        def fill():
            if order in self.working:
                self.working.remove(order)
                self.execute(request | {"volume": volume})

        if is_filled:
            self._later(fill, 250)

    def _later(self, job, most_seconds):
        self.delayed.append((self.now + int(self.random.integers(1, most_seconds)), job))

    def _hide(self, name, most_seconds):
        until = self.now + int(self.random.integers(1, most_seconds))
        self.hidden[name] = until, [copy(each) for each in self._shown(name)]

    def _shown(self, name):
        until, old = self.hidden.get(name, (0, None))
        return old if self.now < until else getattr(self, name)

    def _result(self, retcode, volume=0.0, price=0.0):
        return Fields(retcode=retcode, volume=volume, price=price)
