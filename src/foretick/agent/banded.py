"""foretick's own actor and critic: an aim, a no-trade band around it, and two levels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from foretick.agent.outlook import Outlook, View
from foretick.agent.protocol import (
    Action,
    Actor,
    Critic,
    Decision,
    Experience,
    Latent,
    Proposal,
    State,
)
from foretick.agent.settings import PolicySettings
from foretick.agent.sizing import Account, Terms
from foretick.agent.summaries import clock_waves
from foretick.models.layers import full_precision

# A state holds these, then the rule's aim and band, then whatever else is known of the market.
_HELD, _COST, _AIM, _BAND, _MARKET = 0, 1, 2, 3, 4
# A level is a share of its widest distance, no less than this, in steps of a sixteenth.
_LEAST_LEVEL = 0.25


def _network(inputs: int, outputs: int, settings: PolicySettings) -> nn.Sequential:
    """Starts with an output of zero."""
    layers: list[nn.Module] = []
    for _ in range(settings.depth):
        layers += [nn.Linear(inputs, settings.width), nn.SiLU()]
        inputs = settings.width
    last = nn.Linear(inputs, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(*layers, last)


class BandedActor(Actor):
    """An action is the signed share of the full position, and the shares of the widest levels.

    The network corrects the banded rule, so an untrained actor is that rule.
    """

    # The share of the risk budget that the evidence warrants.
    size: Tensor
    # 0 where the actor follows a deal history in the rule's place.
    rule_weight: Tensor

    def __init__(self, outlook: Outlook, terms: Terms, settings: PolicySettings) -> None:
        super().__init__()
        # In a tuple, so that the decider stores the heads' weights only once.
        self._shared = (outlook.heads,)
        self.terms, self.stop, self.take = terms, settings.stop, settings.take
        self.state_width = _MARKET + 9 + outlook.context_width
        self.corrections = _network(self.state_width - _COST, 4, settings)
        self.register_buffer("size", torch.ones((), dtype=torch.float64))
        self.register_buffer("rule_weight", torch.ones(()))
        self.register_buffer("imitation_weights", torch.tensor([1.0, 10, 10]), persistent=False)

    def prepare(self, view: View, *, follows_deals: bool) -> None:
        self.rule_weight.fill_(not follows_deals)

    def unit(self, view: View, account: Account) -> tuple[Tensor, Tensor]:
        """The lots that an action of 1 stands for, and the widest stop."""
        full, stop = self.terms.full_position(view, account, self.stop)
        least = torch.full_like(full, self.terms.volume_min)
        return torch.maximum(self.size * full, least), stop

    def observe(self, view: View, account: Account) -> State:
        (heads,) = self._shared
        cost = self.terms.cost(view, account)
        known = [
            (account.lots / self.unit(view, account)[0]).float(),
            (cost / heads.payoff).clamp_max(8),
            self.rule_weight * view.aim.clamp(-4, 4),
            self.rule_weight * heads.band_at(cost),
            view.volatility,
        ]
        return torch.cat([torch.stack(known, 1), clock_waves(view.week_hour), view.context], 1)

    def forward(self, state: State, latent: Latent) -> Proposal:
        with full_precision(state):
            # It never sees the position, or it would learn to copy a history's last step.
            shift, widening, stop, take = self.corrections(state[:, _COST:]).unbind(1)
        aim, band = state[:, _AIM] + shift, state[:, _BAND] * widening.clamp(-2, 2).exp()
        share = torch.minimum(torch.maximum(state[:, _HELD], aim - band), aim + band)
        # Levels are clipped only when they are used, so that they can always learn their way back.
        return Proposal(torch.stack([share.clamp(-1, 1), 1 + stop, 1 + take], dim=1))

    def decide(self, action: Action, view: View, account: Account) -> Decision:
        unit, widest_stop = self.unit(view, account)
        levels = ((action[:, 1:].clamp(_LEAST_LEVEL, 1) * 16).round() / 16).double()
        decision = [
            self.terms.whole_lots(action[:, 0].double() * unit, account.lots),
            self.terms.whole_ticks(levels[:, 0] * widest_stop),
            self.terms.whole_ticks(levels[:, 1] * self.take * view.atr),
        ]
        return torch.stack(decision, dim=1)

    def action_of(self, decision: Decision) -> Action:
        lots = decision[:, 0].float()
        share = (lots / lots[lots != 0].abs().quantile(0.75)).clamp(-1, 1)
        # A history's levels are where its trades happened to end, which nobody knew at the time.
        return torch.stack([share, torch.ones_like(share), torch.ones_like(share)], dim=1)

    def reward(self, step: Experience, view: View, *, expected: bool) -> Tensor:
        """The gain less half its variance, in units that make `view.aim` the best free position."""
        (heads,) = self._shared
        unit = self.unit(view, step.before)[0]
        gain = step.change / (unit * step.before.price_value * step.atr) / heads.payoff
        share, variance = step.lots / unit, view.volatility.square()
        if expected:
            # The move is a hundred parts noise to one of signal; the forecast keeps that one part.
            gain += share * (view.aim * variance - step.move / step.atr / heads.payoff)
        return (gain - share.square() * variance / 2).float()[:, None]


class BandedCritic(Critic):
    """The market sets the weights of a few plain terms of the action, so its slope is smooth."""

    def __init__(self, actor: Actor, settings: PolicySettings) -> None:
        super().__init__()
        self.weights = _network(actor.state_width - _COST, 7, settings)

    def forward(self, state: State, latent: Latent, action: Action) -> Tensor:
        return _value(self._weigh(state), state, action)

    def appraise(
        self, state: State, latent: Latent, taken: Action, proposed: Action, frozen: Critic
    ) -> Sequence[Tensor]:
        """The network does not read the action, so one pass serves both."""
        weights = self._weigh(state)
        both = torch.stack([weights, weights.detach()])
        return _value(both, state, torch.stack([taken, proposed])).unbind()

    def _weigh(self, state: State) -> Tensor:
        with full_precision(state):
            return self.weights(state[:, _COST:])


def _value(weights: Tensor, state: State, action: Tensor) -> Tensor:
    share, levels = action.split([1, 2], dim=-1)
    held, cost, aim = state[:, :_BAND].split(1, dim=1)
    paid = (share - held).abs() * cost
    terms = [torch.ones_like(share), share, share * aim, share * share, paid]
    terms.append(share.abs() * (levels - 1))
    return (weights * torch.cat(terms, -1)).sum(-1, keepdim=True)
