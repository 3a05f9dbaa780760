"""The half of the terminal that answers trade requests, as strictly as a trade server."""

import itertools
from collections import namedtuple
from dataclasses import dataclass

DEAL, LEVELS = 1, 6
DONE, INVALID_VOLUME, INVALID_PRICE, INVALID_STOPS, INVALID_FILL = 10009, 10014, 10015, 10016, 10030
KILLED = -1

Request = namedtuple("Request", "action magic position type volume price sl tp filling")


@dataclass
class Ticket:
    lots: float
    price: float
    time: int
    magic: int
    sl: float = 0.0
    tp: float = 0.0
    swap: float = 0.0
    symbol: str | None = None


class Broker:
    """Each of `faults` answers one request: a code, and the share that is filled all the same."""

    def __init__(self):
        self.tickets, self._numbers = {}, itertools.count(100)
        self.requests, self.deals, self.faults, self.fillings = [], [], [], {0, 1, 2}
        self._history = []

    @property
    def lots(self):
        return round(sum(ticket.lots for ticket in self.tickets.values()), 8)

    def add(self, ticket):
        self.tickets[number := next(self._numbers)] = ticket
        return number

    def book(self, kind, amount):
        """Change the balance by a deal of that DEAL_TYPE, a minute from now."""
        self.facts["ACCOUNT_BALANCE"] += amount
        self._history.append({"time": self.now + 60, "DEAL_TYPE": kind, "DEAL_PROFIT": amount})

    def select_history(self, first, last):
        self._listed = [deal for deal in self._history if first <= deal["time"] <= last]

    def count_history(self):
        return len(self._listed)

    def past_deal(self, name, ticket):
        return self._listed[int(ticket) - 1][name]

    def send(self, symbol, *numbers):
        assert symbol == self.name
        self.requests.append(request := Request(*numbers))
        code, share = self.faults.pop(0) if self.faults else (DONE, 1)
        if share == 0:
            return code
        if request.action == LEVELS:
            return self._set_levels(request) or code
        return self._deal(request, share) or code

    def _set_levels(self, request):
        ticket = self.tickets[request.position]
        if not self._allows_levels(ticket.lots, request):
            return INVALID_STOPS
        ticket.sl, ticket.tp = request.sl, request.tp

    def _deal(self, request, share):
        facts, steps = self.facts, request.volume / self.facts["SYMBOL_VOLUME_STEP"]
        lots = round(request.volume * share * (-1 if request.type else 1), 8)
        price = self.ask() if lots > 0 else self.bid
        if request.filling not in self.fillings:
            return INVALID_FILL
        if request.volume < facts["SYMBOL_VOLUME_MIN"] or abs(steps - round(steps)) > 1e-7:
            return INVALID_VOLUME
        if request.price != price:
            return INVALID_PRICE
        if not self._allows_levels(lots, request):
            return INVALID_STOPS
        number = request.position
        if not number and facts["ACCOUNT_MARGIN_MODE"] != 2:
            number = next((key for key, each in self.tickets.items() if not each.symbol), 0)
        number = number or self.add(Ticket(0.0, price, int(self.now), request.magic))
        ticket = self.tickets[number]
        if ticket.lots * lots >= 0:
            ticket.price += (price - ticket.price) * lots / (ticket.lots + lots)
            ticket.sl, ticket.tp = request.sl, request.tp
        else:
            assert abs(lots) <= abs(ticket.lots)
        ticket.lots = round(ticket.lots + lots, 8)
        if ticket.lots == 0:
            del self.tickets[number]
        self.deals.append(lots)

    def _allows_levels(self, lots, request):
        side, price = (1, self.bid) if lots > 0 else (-1, self.ask())
        least = max(self.facts["SYMBOL_TRADE_STOPS_LEVEL"], 1) - 1e-3
        for level, direction in ((request.sl, -side), (request.tp, side)):
            ticks = level / self.facts["SYMBOL_TRADE_TICK_SIZE"]
            is_near = direction * (level - price) < least * self.point
            if level and (is_near or abs(ticks - round(ticks)) > 1e-6):
                return False
        return True
