"""The compiled Expert Advisor and foretick's tester, side by side on the same bars."""

from collections import Counter

import numpy as np

from foretick.deploy.identity import magic_number
from foretick.market.timeframes import timeframe_name
from foretick.trading.accounts import Accounts
from foretick.trading.backtest import trade
from foretick.trading.books import Reason
from foretick.trading.step import ACCOUNT_FIELDS
from foretick.trading.terms import Event
from tests.deploy.export.shim.broker import Ticket

_ROUNDING = [0.0101 if name.endswith(("equity", "profit")) else 1e-9 for name in ACCOUNT_FIELDS]


def assert_same_trading(terminal, limits, span, decide, restart_every=None):
    """At each open the terminal shows the tester's account; the advisor must do as the tester did.

    The advisor's memory, of losses and of its last decision, is its own throughout. Gives a count
    of what happened, so that a test can make sure that its case came up.
    """
    venue, seen = terminal.venue, Counter()
    outcome = trade(venue, limits, span.start, span.stop, decide)
    journal = outcome.played.journal
    sent = journal[np.isin(journal["reason"], [Reason.ENTRY, Reason.SIGNAL])]
    most = venue.most_tickets(len(span))
    accounts = Accounts(venue, limits, [span.start], stop=span.stop, tickets=most)
    terminal.start()
    for bar in range(span.start, span.stop):
        fields = accounts.fields()[0]
        _show(terminal, accounts, bar)
        if restart_every and bar % restart_every == 0:
            terminal.start()
        terminal.feed = None
        terminal.tick()
        accounts.advance([decide(bar, fields)])
        lots, *levels = np.nan_to_num(accounts.orders[0])

        where = f"bar {bar}: {terminal.chart}"
        assert terminal.deals == list(sent["lots"][sent["bar"] == bar]), where
        assert "did not go through" not in where
        if not np.isnan(accounts.orders[0, 0]):
            assert all([each.sl, each.tp] == levels for each in terminal.tickets.values()), where
        if terminal.feed is not None:
            assert np.allclose(terminal.feed["account"], fields, 1e-7, _ROUNDING), where
            history = len(terminal.feed["times"])
            assert np.array_equal(terminal.feed["times"], venue.server_seconds[bar - history : bar])
        seen.update(deals=len(terminal.deals), tickets=len(terminal.tickets) > 1)
        seen.update(reversals=bool(lots * fields[0] < 0), reductions=bool(0 < lots < fields[0]))
        assert terminal.tick(1) == [], where
    return seen + Counter({event: int(accounts.desk.counts[event]) for event in Event})


def _show(terminal, accounts, bar):
    account, symbol = accounts.records[0], terminal.venue.symbol
    magic = magic_number(symbol.name, timeframe_name(terminal.length))
    terminal.go_to(bar)
    terminal.facts["ACCOUNT_BALANCE"] = account["balance"]
    terminal.tickets.clear()
    for each in accounts.tickets[0, : account["tickets"]]:
        # Real positions open some seconds into their bar.
        time, levels = terminal.stamps[each["bar"]] + 7, (account["stop"], account["take"])
        terminal.add(Ticket(each["lots"], each["price"], time, magic, *levels, each["swap"]))
