"""The runner on a simulated terminal, with a scripted policy."""

from contextlib import suppress

import numpy as np
import pytest

from foretick.deploy.journal import JOURNAL_FILE, open_journal, read_journal
from foretick.deploy.journal_records import Started
from foretick.deploy.runner import Manner, Runner
from foretick.deploy.runner_policy import Policy
from foretick.deploy.terminal import Access, Terminal, TerminalError
from foretick.market.clock import Clock
from foretick.market.symbols import Symbol
from foretick.trading.settings import AccountSettings, Limits
from tests.deploy.simulated import Killed, Simulated

MAGIC, HISTORY = 77, 10
SYMBOL = Symbol("EURUSD", "forex", 5, 100_000, calc_mode=0, currency_base="EUR")
on_both_accounts = pytest.mark.parametrize("hedging", [False, True], ids=["netting", "hedging"])


class Desk:
    """`script` has an entry for each bar: lots, or lots and two distances. The last repeats."""

    def __init__(self, terminal, folder, script, manner=None, **limits):
        self.terminal, self.folder, self.script = terminal, folder, script
        self.manner, self.limits = manner or Manner(), Limits(**limits)
        self.first_bar = terminal.now
        self.asked = []

    def decide(self, times, bars, fields):
        self.asked.append((times, bars, fields))
        bar = (times[-1] - self.first_bar) // self.terminal.length + 1
        wish = self.script[min(bar, len(self.script) - 1)]
        return wish if isinstance(wish, tuple) else (wish, 0.005, 0.01)

    def run(self, bars):
        """Start a runner, and stop it when so many bars have passed since the first."""
        simulated = self.terminal
        account = AccountSettings(hedging=bool(simulated.account.margin_mode))
        terms = SYMBOL, account, self.limits, Clock(), False
        started = Started("live", simulated.now, 7001, "script", MAGIC, simulated.length, *terms)
        terminal = Terminal(Access(api=simulated), simulated)
        terminal.connect(tries=30)
        with open_journal(self.folder, is_durable=False) as journal:
            self.runner = Runner(
                terminal, journal, started, Policy(self.decide, HISTORY), self.manner
            )
            self.runner.run(lambda: simulated.now < self.first_bar + bars * simulated.length)
        return self

    def lines(self, kind):
        return [each for each in read_journal(self.folder) if isinstance(each, kind)]

    @property
    def deal_requests(self):
        return [each for each in self.terminal.requests if each["action"] == 1]


FAULTS = [
    *("lost", "unanswered", "timeout_executed", "timeout_late", "placed"),
    *("partial", "partial_resting", "positions_lag", "both_lag", "stop_dropped"),
    *("link_lost", "offline", "killed_before", "killed_after", "killed_late"),
    *(10004, 10006, 10012, 10018, 10020, 10021, 10024, 10028, 12345),
]
MAX_LOTS, FAULTY_BARS, CALM_BARS = 0.4, 10, 8


class Audited(Simulated):
    """Judges each deal against the true position, which the runner can only ask about."""

    def __init__(self, hedging, seed):
        super().__init__(hedging, seed)
        self.breaches, self.is_faulty = [], True
        self.start = self.target = self.opened = 0.0

    def expect(self, target):
        self.start, self.target, self.opened = self.net(), target, 0.0

    def execute(self, request):
        price = super().execute(request)
        if request["action"] != 1 or not price:
            return price
        kept = abs(self.start) if self.start * self.target > 0 else 0.0
        self.opened += request["volume"] * ("position" not in request)
        if self.opened > max(abs(self.target) - kept, 0.0) + 1e-9:
            self.breaches.append(f"opened {self.opened} to go from {self.start} to {self.target}")
        is_part_left = any(each.ticket == request.get("position") for each in self.positions)
        if is_part_left and kept and abs(self.net()) < min(kept, abs(self.target)) - 1e-9:
            self.breaches.append(f"closed down to {self.net()} for a target of {self.target}")
        if sum(each.volume for each in self.positions) > MAX_LOTS + 1e-9:
            self.breaches.append(f"holds {self.net()}, over the limit")
        return price

    def answer(self, value):
        """Any call can fail, lose the link, or be the process's last."""
        luck = self.random.random() if self.is_faulty and self.is_linked else 1.0
        if luck < 0.001:
            raise Killed
        if luck < 0.002:
            self.drop_link(int(self.random.integers(60)))
        elif luck < 0.01:
            self.error = -1, "Call failed"
            return None
        return super().answer(value)


class AuditedDesk(Desk):
    def decide(self, times, bars, fields):
        wish = super().decide(times, bars, fields)
        self.terminal.expect(float(np.clip(wish[0], -MAX_LOTS, MAX_LOTS)))
        return wish


def faulty_schedule(seed, folder):
    """Faults on half of all requests, and then calm. Odd seeds have a hedging account."""
    terminal, random = Audited(seed % 2, seed), np.random.default_rng([seed, 1])
    picks = random.integers(len(FAULTS), size=200)
    terminal.faults = [FAULTS[pick] if random.random() < 0.5 else "none" for pick in picks]
    sides = np.cumprod(random.choice([1, -1], FAULTY_BARS, p=[0.7, 0.3]))
    lots = sides * random.choice([0, 0.05, 0.13, 0.25, 0.4, 0.9], FAULTY_BARS)
    stops = random.choice([0.0003, 0.005], FAULTY_BARS, p=[0.15, 0.85])
    script = [(float(each), float(stop), 0.01) for each, stop in zip(lots, stops, strict=True)]
    desk = AuditedDesk(terminal, folder, [*script, 0.0, 0.0, 0.2], max_lots=MAX_LOTS)
    while terminal.now < desk.first_bar + FAULTY_BARS * terminal.length:
        with suppress(Killed, TerminalError):
            desk.run(FAULTY_BARS)
        if (folder / JOURNAL_FILE).exists():
            with (folder / JOURNAL_FILE).open("ab") as file:
                file.write(b'{"kind":"answered","retcode":10009}'[: random.integers(35)])
        terminal.sleep(random.integers(20))
    terminal.faults, terminal.is_faulty = [], False
    return desk.run(FAULTY_BARS + CALM_BARS)
