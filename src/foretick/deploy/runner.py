"""The runner: one decision for each new bar, and then requests until the account matches it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foretick import progress
from foretick.deploy.journal import Journal
from foretick.deploy.journal_records import Closed, Decided, Finished, Started
from foretick.deploy.runner_account import Account, Snapshot
from foretick.deploy.runner_policy import BAR_FIELDS, Policy
from foretick.deploy.runner_requests import next_step
from foretick.deploy.runner_sender import Sender
from foretick.deploy.runner_watch import Idle, Watch
from foretick.deploy.terminal import Rates, Terminal, TerminalError
from foretick.market.series import COLUMNS
from foretick.market.timeframes import DAY, HOUR
from foretick.trading.planner import plan_order, watch_losses
from foretick.trading.step import ACCOUNT_FIELDS
from foretick.trading.terms import Event, Integers, caps_of

POLL_SECONDS = 1
RECONNECTS = 30
# Failed polls in a row after which the terminal is given up.
FAILED_POLLS = 600


@dataclass(frozen=True)
class Manner:
    """How orders are sent. None: as the symbol and its spread suggest."""

    filling: str | None = None
    deviation: int | None = None
    calm_spread: float = math.inf
    """A bar's decision waits, for a while, until the spread is no wider than this."""


class Runner:
    def __init__(
        self,
        terminal: Terminal,
        journal: Journal,
        started: Started,
        policy: Policy,
        manner: Manner | None = None,
    ) -> None:
        manner = manner or Manner()
        self.terminal, self.journal, self.started, self.policy = terminal, journal, started, policy
        self.account = Account(terminal, journal, started)
        self.state = ""
        self._sender = Sender(self.account, manner.filling, manner.deviation)
        self._watch = Watch(terminal, started, manner.calm_spread)
        journal.write(started)

    def run(self, goes_on: Callable[[], bool] = lambda: True) -> None:
        failures = 0
        while goes_on():
            try:
                self.poll()
                failures = 0
            except TerminalError as error:
                failures += 1
                if failures == FAILED_POLLS:
                    raise
                self._show(str(error))
                self._sender.interrupt()
                if error.is_link_lost:
                    self.terminal.connect(RECONNECTS)
            self.terminal.time.sleep(POLL_SECONDS)

    def poll(self) -> None:
        """Do all that can be done now."""
        try:
            while self._advance():
                pass
            self.state = ""
        except Idle as idle:
            self._show(f"Waiting: {idle}.")

    def record_bars(self, closed: Rates) -> None:
        last = self.journal.memory.last_closed
        new = closed if last is None else closed[closed["time"] > last]
        if len(new):
            columns = [
                new["time"].tolist(),
                *(new[name].astype(float).tolist() for name in COLUMNS),
            ]
            self.journal.write(Closed(list(zip(*columns, strict=True))))

    def _advance(self) -> bool:
        """Take one step, on a fresh reading of the account. False: there is none to take."""
        memory = self.journal.memory
        if not self.terminal.call("terminal_info").connected:
            self._sender.interrupt()
            raise Idle("the terminal has no connection to the broker")
        now = self.account.read()
        is_settled = self._sender.is_settled(now)
        bar = self._watch.current_bar(now)
        if not is_settled:
            raise Idle("the account has yet to show what became of the last request")
        if now.is_shared:
            raise Idle("this netting account holds someone else's position in the symbol")
        if memory.decided is None or bar > memory.decided.bar:
            self._watch.await_calm(now)
            self._decide(bar, now)
        plan = memory.decided
        if plan is None or memory.is_finished:
            return False
        request, note = None, ""
        if plan.lots is not None:
            caps = caps_of(self.started.limits, now.contract)
            request, note = next_step(plan, memory.attempts, now, caps, self._watch.is_early(now))
        if request is None:
            swap = sum(each.swap for each in now.tickets)
            self.journal.write(Finished(now.held.lots, swap, note))
            if note:
                progress.say(f"  holding {now.held.lots:+g} lots: {note}")
            return False
        if self._sender.must_pause(request):
            raise Idle("the last request failed, and will be sent again")
        self._sender.send(request, now)
        return True

    def _decide(self, bar: int, now: Snapshot) -> None:
        memory, history = self.journal.memory, self.policy.history
        rates = self._watch.bars(bar, history, memory.last_closed)
        self.record_bars(rates[:-1])
        rates = rates[-history - 1 :]
        times = self._server_seconds(rates["time"])
        held, quote = now.held, now.quote
        balance = now.account.balance
        # The tester rounds half a cent up.
        profit = sum(each.profit + each.swap for each in now.tickets) + 1e-8
        fields = (
            held.lots,
            balance,
            quote.equity,
            round(profit, now.account.currency_digits),
            self._age_hours(now, rates["time"]),
            *(memory.previous or (balance, quote.equity)),
            quote.price_value,
            quote.ask - quote.bid,
        )
        closed = np.column_stack([rates[name][:-1] for name in BAR_FIELDS]).astype(np.float64)
        lots, stop, take = self.policy.decide(times[:-1], closed, np.array(fields))
        caps = caps_of(self.started.limits, now.contract)
        guard = watch_losses(memory.guard, float(times[-1] // DAY), quote.equity, caps)
        order = plan_order((lots, stop, take), held, quote, now.contract, caps, guard)
        plan = Decided(
            bar=bar,
            time=now.tick.time,
            bid=quote.bid,
            ask=quote.ask,
            account=dict(zip(ACCOUNT_FIELDS, fields, strict=True)),
            positions=[each.identifier for each in now.tickets],
            decision=(lots, stop, take),
            lots=None if math.isnan(order.lots) else order.lots,
            stop=order.stop,
            take=order.take,
            event=order.event.name.lower(),
            guard=(*guard,),
        )
        self.journal.write(plan)
        progress.say(_describe(plan, now))

    def _age_hours(self, now: Snapshot, stamps: Integers) -> float:
        """From the stamp of the bar in which the oldest ticket was opened, as in the tester."""
        if not now.tickets:
            return 0.0
        opened = now.tickets[0].time
        if opened >= stamps[0]:
            opened = stamps[np.searchsorted(stamps, opened, "right") - 1]
        then, current = self._server_seconds(np.array([opened, stamps[-1]]))
        return float(current - then) / HOUR

    def _server_seconds(self, stamps: Integers) -> Integers:
        return self.started.clock.server_seconds(pd.DatetimeIndex(stamps.astype("M8[s]")))

    def _show(self, state: str) -> None:
        if state != self.state:
            progress.say(state)
        self.state = state


def _describe(plan: Decided, now: Snapshot) -> str:
    wish = "no order" if plan.lots is None else f"{plan.lots:+g} lots" if plan.lots else "flat"
    parts = [f"holding {now.held.lots:+g}, wants {wish}"]
    parts += [f"{name} {at:.10g}" for name, at in (("stop", plan.stop), ("take", plan.take)) if at]
    if plan.event != Event.NONE.name.lower():
        parts.append(plan.event.replace("_", " "))
    equity = f"equity {now.account.equity:,.2f} {now.account.currency}"
    return f"{pd.Timestamp(plan.bar, unit='s')} server time: {', '.join(parts)}; {equity}"
