"""Passes through the tester, many accounts in lockstep."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
import torch
from torch import Tensor

from foretick.agent.banded import BandedActor
from foretick.agent.outlook import View
from foretick.agent.periods import Span
from foretick.agent.protocol import Action, Actor, Experience, State
from foretick.agent.sizing import account_of
from foretick.agent.trajectories import Source, Trajectories, joined
from foretick.trading.accounts import Accounts
from foretick.trading.settings import Limits
from foretick.trading.venue import Venue

# Given each account's bar and state.
Chooser = Callable[[Tensor, State], Action]

_PRACTICE_LOTS = 2000
_CHUNK = 32_768
# Short passes side by side cover a slice in few steps, at the price of a few more entries.
_SHORT_PASS = 128


def ample_venue(venue: Venue, risk: float, stop: float) -> Venue:
    """The same market with a deposit so large that lot steps and limits hide nothing."""
    symbol = msgspec.structs.replace(venue.symbol, volume_max=venue.symbol.volume_min * 1e9)
    deposit = _PRACTICE_LOTS * symbol.volume_min * stop * venue.price_value[0] / (risk / 100)
    return dataclasses.replace(venue, symbol=symbol, deposit=float(round(deposit) + 1))


@dataclass
class Practice:
    """A market to practise on. `view` has a row for each open of `span`."""

    venue: Venue
    limits: Limits
    span: Span
    view: View
    moves: Tensor

    def view_at(self, bars: Tensor, *, context: bool = True) -> View:
        """Without the latent, which is large and which only the networks read."""
        kept = self.view.context if context else self.view.context[:, :0]
        view = self.view._replace(context=kept, latent=self.view.latent[:, :0])
        return view.at(bars - self.span.start)

    def states(self, actor: Actor, bars: Tensor, fields: Tensor) -> State:
        """What the actor observes; in chunks, because each takes several times its own memory."""
        states = torch.empty(len(bars), actor.state_width)
        chunks = (each.split(_CHUNK) for each in (states, bars, fields))
        for rows, at, accounts in zip(*chunks, strict=True):
            rows.copy_(actor.observe(self.view_at(at), account_of(accounts)))
        return states

    def play(
        self, actor: Actor, span: Span, pass_bars: int = _SHORT_PASS, sweeps: int = 1
    ) -> Trajectories:
        """The actor's own passes. It samples if it is in training mode."""

        def choose(bars: Tensor, state: State) -> Action:
            return actor(state, self.view.latent[bars - self.span.start]).action

        return self._passes(actor, span, pass_bars, sweeps, choose, Source.OWN)

    def follow(self, actor: Actor, span: Span, decisions: Tensor) -> Trajectories:
        """One pass that takes a deal history's decisions, one for each bar of `span`."""
        actions = actor.action_of(decisions)
        lanes = self._passes(
            actor, span, _SHORT_PASS, 1, lambda bars, _: actions[bars - span.start], Source.DEALS
        )
        return lanes._replace(is_first=lanes.bar == lanes.bar[0])

    def explore(self, actor: BandedActor, span: Span, count: int) -> Trajectories:
        """Single steps from random bars and positions, on actions around the actor's own."""

        def choose(bars: Tensor, state: State) -> Action:
            action = actor(state, self.view.latent[bars - self.span.start]).action
            action[:, 0] = (action[:, 0] + 0.4 * torch.randn(len(bars))).clamp(-1, 1)
            action[:, 1:] = 1 - torch.rand(len(bars), 2) / 2
            return action

        parts = []
        for bars in torch.randint(span.start, span.stop, (count,)).split(_CHUNK):
            view, flat = self.view_at(bars), Accounts(self.venue, self.limits, bars.numpy())
            unit, _ = actor.unit(view, account_of(torch.from_numpy(flat.fields())))
            held = (view.aim.clamp(-1, 1) + 0.5 * torch.randn(len(bars))).clamp(-1, 1) * unit
            accounts = Accounts(self.venue, self.limits, bars.numpy(), held.numpy())
            parts.append(self._step(actor, accounts, choose, Source.EXPLORED))
        return joined(parts)

    def experience(self, steps: Trajectories) -> Experience:
        rows = steps.bar - self.span.start
        accounts = account_of(steps.before), account_of(steps.after)
        market = self.moves[rows], self.view.atr[rows]
        return Experience(*accounts, steps.lots, steps.change, *market, steps.is_first)

    def _passes(
        self, actor: Actor, span: Span, pass_bars: int, sweeps: int, choose: Chooser, source: Source
    ) -> Trajectories:
        # Equal passes that end with the span; the few oldest bars left over are not played.
        count = -(-len(span) // pass_bars)
        length = len(span) // count
        starts = np.tile(span.stop - length * np.arange(count, 0, -1), sweeps)
        span_start = int(starts[0])
        accounts = Accounts(self.venue, self.limits, starts)
        steps = [self._step(actor, accounts, choose, source) for _ in range(length)]
        fields = (torch.stack(field, 1).flatten(0, 1) for field in zip(*steps, strict=True))
        played = Trajectories(*fields)
        return played._replace(is_first=(played.bar - span_start) % length == 0)

    @torch.no_grad()
    def _step(
        self, actor: Actor, accounts: Accounts, choose: Chooser, source: Source
    ) -> Trajectories:
        bars, before = torch.from_numpy(accounts.bar), torch.from_numpy(accounts.fields())
        view, account = self.view_at(bars), account_of(before)
        action = choose(bars, actor.observe(view, account))
        change = torch.from_numpy(accounts.advance(actor.decide(action, view, account).numpy()))
        after, lots = torch.from_numpy(accounts.fields()), torch.tensor(accounts.orders[:, 0])
        is_first, sources = bars >= 0, torch.full_like(bars, source, dtype=torch.int8)
        return Trajectories(
            bars, is_first, sources, before, after, action, lots.nan_to_num(), change
        )
