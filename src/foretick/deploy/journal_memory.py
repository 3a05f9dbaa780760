"""What a runner remembers: the sum of its journal's lines."""

from dataclasses import dataclass, field

from foretick.deploy import journal_records as lines
from foretick.deploy.terminal_codes import ACTION_DEAL, BUY, PARTIAL, Reply, reply_of
from foretick.trading.planner import Guard
from foretick.trading.terms import tidy


@dataclass
class Attempt:
    """A request, its answer if one came, and the deals seen since it left."""

    sent: lines.Sent
    answer: lines.Answered | None = None
    deals: list[lines.Dealt] = field(default_factory=list)

    @property
    def reply(self) -> Reply:
        return reply_of(self.answer.retcode if self.answer else None)

    @property
    def is_deal(self) -> bool:
        return self.sent.request["action"] == ACTION_DEAL

    @property
    def side(self) -> float:
        return 1.0 if self.sent.request["type"] == BUY else -1.0

    @property
    def ticket(self) -> int | None:
        """The position that it changes; an opening has none."""
        return self.sent.request.get("position")

    @property
    def fills(self) -> list[lines.Dealt]:
        return [d for d in self.deals if d.reason == "signal" and d.lots * self.side > 0]

    @property
    def filled(self) -> float:
        return tidy(sum(abs(deal.lots) for deal in self.fills))

    @property
    def most_volume(self) -> float:
        """The most that it can have traded. Only the broker's own word makes that less than all."""
        if not self.is_deal or self.reply not in (Reply.ACCEPTED, Reply.UNKNOWN):
            return 0.0
        if self.answer and self.answer.retcode == PARTIAL and self.answer.volume > 0:
            return max(self.answer.volume, self.filled)
        return self.sent.request["volume"]


@dataclass
class Memory:
    started: lines.Started | None = None
    decided: lines.Decided | None = None
    is_finished: bool = True
    attempts: list[Attempt] = field(default_factory=list)
    """For the bar last decided."""
    in_flight: Attempt | None = None
    """A deal that may have been made, and that the account has yet to show."""
    guard: Guard = field(default_factory=Guard)
    previous: tuple[float, float] | None = None
    """The balance and equity at the last decision."""
    last_closed: int | None = None
    seen_until: int = 0
    deals: set[int] = field(default_factory=set)
    positions: set[int] = field(default_factory=set)

    def apply(self, record: lines.Record) -> None:
        match record:
            case lines.Started():
                self.started, self.seen_until = record, self.seen_until or record.time
            case lines.Closed():
                self.last_closed = record.bars[-1][0]
            case lines.Decided():
                self.decided, self.is_finished, self.attempts = record, False, []
                self.guard, self.seen_until = Guard(*record.guard), record.time
                self.previous = record.account["balance"], record.account["equity"]
                self.positions.update(record.positions)
            case lines.Sent():
                self.attempts.append(attempt := Attempt(record))
                self.in_flight = attempt if attempt.is_deal else self.in_flight
            case lines.Answered() if self.attempts:
                attempt = self.attempts[-1]
                attempt.answer = record
                if attempt is self.in_flight and attempt.most_volume == 0:
                    self.in_flight = None
            case lines.Settled():
                self.in_flight = None
            case lines.Dealt():
                self.deals.add(record.ticket)
                self.positions.add(record.position)
                if self.in_flight:
                    self.in_flight.deals.append(record)
            case lines.Transferred():
                self.deals.add(record.ticket)
                self._transfer(record)
            case lines.Finished():
                self.is_finished = True
            case lines.Reset():
                self.guard = Guard()

    def _transfer(self, record: lines.Transferred) -> None:
        if self.previous is None or self.decided is None or record.time < self.decided.time:
            return
        # In proportion, so that a drawdown of 10% stays one of 10%.
        balance, equity = self.previous
        scale = max(equity + record.amount, 0.0) / equity if equity > 0 else 0.0
        self.guard = self.guard._replace(
            day_equity=self.guard.day_equity * scale, peak_equity=self.guard.peak_equity * scale
        )
        self.previous = balance + record.amount, equity + record.amount
