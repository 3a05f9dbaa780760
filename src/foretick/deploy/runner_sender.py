"""Requests go out one at a time, and each deal is accounted for before the next."""

import math

from foretick import progress
from foretick.deploy import terminal_codes as codes
from foretick.deploy.journal_memory import Attempt
from foretick.deploy.journal_records import Answered, Sent, Settled
from foretick.deploy.runner_account import Account, Snapshot
from foretick.deploy.runner_requests import Request
from foretick.deploy.terminal import TerminalError
from foretick.deploy.terminal_codes import Reply
from foretick.trading.terms import tidy

# A request that has left no trace after so many seconds of unbroken connection is lost.
SETTLE_SECONDS = 180
PAUSES = {Reply.RETRY: 1, Reply.UNKNOWN: 1, Reply.WAIT: 10, Reply.REFUSED: 30}
COMMENT = "foretick"


class Sender:
    def __init__(self, account: Account, filling: str | None, deviation: int | None) -> None:
        self._account, self._journal = account, account.journal
        self._time = account.terminal.time
        self._filling, self._deviation = filling, deviation
        self._waiting_since: float | None = None
        self._last_sent = -math.inf

    def interrupt(self) -> None:
        """Time in which the account could not be seen proves nothing."""
        self._waiting_since = None

    def is_settled(self, now: Snapshot) -> bool:
        """Whether the positions can be believed: nothing that was sent can still change them."""
        attempt = self._journal.memory.in_flight
        if not now.orders and (attempt is None or _is_shown(attempt, now)):
            return self._settle(attempt, now)
        if self._waiting_since is None:
            self._waiting_since = self._time.monotonic()
        if self._time.monotonic() - self._waiting_since < SETTLE_SECONDS:
            return False
        if not now.orders:
            return self._settle(attempt, now)
        self.interrupt()
        for order in now.orders:
            self.send({"action": codes.ACTION_REMOVE, "order": order.ticket}, now)
        return False

    def must_pause(self, request: Request) -> bool:
        """Whether a request of the same kind failed a moment ago."""
        attempts = self._journal.memory.attempts
        if not attempts or any(
            attempts[-1].sent.request.get(key) != request.get(key) for key in ("action", "position")
        ):
            return False
        return self._time.monotonic() - self._last_sent < PAUSES.get(attempts[-1].reply, 0)

    def send(self, request: Request, now: Snapshot) -> None:
        started, spread = self._account.started, now.tick.ask - now.tick.bid
        request = request | {"symbol": started.symbol.name, "magic": started.magic}
        if request["action"] == codes.ACTION_DEAL:
            filling = self._filling or codes.filling_of(now.symbol.filling_mode)
            usual = max(round(spread / now.contract.point), 10)
            request |= {
                "type_filling": codes.FILLINGS[filling],
                "deviation": usual if self._deviation is None else self._deviation,
                "comment": COMMENT,
            }
        self._journal.write(Sent(now.tick.time, now.held.lots, spread, request))
        self._last_sent = self._time.monotonic()
        try:
            result = self._account.terminal.call("order_send", request)
        except TerminalError as error:
            self._journal.write(Answered(None, str(error)))
            raise
        text = codes.retcode_text(result.retcode)
        self._journal.write(Answered(result.retcode, text, result.volume, result.price))
        if codes.reply_of(result.retcode) != Reply.ACCEPTED:
            progress.say(f"  the broker answered: {text}")

    def _settle(self, attempt: Attempt | None, now: Snapshot) -> bool:
        self.interrupt()
        if attempt is None:
            return True
        slippage = None
        if attempt.filled:
            price = sum(abs(deal.lots) * deal.price for deal in attempt.fills) / attempt.filled
            paid = attempt.side * (price - attempt.sent.request["price"])
            slippage = round(paid / now.contract.point, 2) + 0.0
        else:
            progress.say("  the last request left no trace in the account")
        self._journal.write(Settled(attempt.filled, slippage))
        return True


def _is_shown(attempt: Attempt, now: Snapshot) -> bool:
    """The history and the positions each lag behind an answer, so they must agree."""
    expected = tidy(attempt.sent.held + sum(deal.lots for deal in attempt.deals))
    return attempt.filled >= attempt.most_volume and now.held.lots == expected
