"""The articles' actor and critic: six sampled numbers from twelve account inputs and the latent."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
from foretick.models.articles.blocks import CrossAttention, RunningNorm, time_vector

_ACCOUNT_INPUTS = 12
_ACTION = 6
_REWARD_PARTS = 3
_PULL_TO_NORMAL = 0.01


class _Body(nn.Module):
    """Embeds a few numbers, fuses them with the latent, and passes `depth` hidden layers."""

    def __init__(
        self, inputs: int, outlook: Outlook, settings: PolicySettings, layers: int, depth: int
    ) -> None:
        super().__init__()
        (tokens, width), cross, fused = outlook.latent_shape, settings.cross, settings.embedding
        self.embed = nn.Linear(inputs, fused)
        self.latent_norm = RunningNorm(width)
        self.attend = None
        if layers:
            sizes = {"heads": cross.heads, "kv_heads": cross.kv_heads, "size": cross.size}
            self.attend = CrossAttention(fused, width, **sizes, layers=layers, reuse=1)
        self.hidden = nn.Sequential()
        if not layers:
            self.hidden.extend([nn.Linear(fused + tokens * width, settings.width), nn.LeakyReLU()])
            fused = settings.width
        for index in range(depth):
            bend = nn.Tanh() if index == 1 and settings.tanh_second else nn.Sigmoid()
            self.hidden.extend([nn.Linear(fused, settings.width), bend])
            fused = settings.width

    def forward(self, numbers: Tensor, latent: Latent) -> Tensor:
        embedded, latent = self.embed(numbers).sigmoid(), self.latent_norm(latent.float())
        if self.attend is None:
            return self.hidden(torch.cat([embedded, latent.flatten(1)], dim=1))
        return self.hidden(self.attend(embedded[:, None], latent)[:, 0])


class ArticleActor(Actor):
    """An action is lots, take-profit and stop-loss for the buy side, then for the sell side."""

    def __init__(self, outlook: Outlook, terms: Terms, settings: PolicySettings) -> None:
        super().__init__()
        self.terms, self.state_width = terms, _ACCOUNT_INPUTS
        self.widest_stop, self.widest_take = (
            settings.stop * terms.point,
            settings.take * terms.point,
        )
        layers = settings.cross.actor_layers
        self.body = _Body(_ACCOUNT_INPUTS, outlook, settings, layers, settings.depth)
        self.normal = nn.Linear(settings.width, 2 * _ACTION)
        self.bound = nn.Linear(3, 3)
        self.register_buffer("imitation_weights", torch.ones(_ACTION), persistent=False)

    def prepare(self, view: View, *, follows_deals: bool) -> None:
        with torch.no_grad():
            self.body.latent_norm.train()(view.latent)

    def observe(self, view: View, account: Account) -> State:
        base, profit = account.previous_balance, account.profit
        is_long, is_short = (account.lots > 0).double(), (account.lots < 0).double()
        inputs = [
            account.balance / base - 1,
            account.equity / base,
            account.equity / account.previous_equity - 1,
            account.lots * is_long,
            -account.lots * is_short,
            profit * is_long / base,
            profit * is_short / base,
            (profit - profit.abs() * account.age_hours / 10) / base,
        ]
        return torch.cat([torch.stack(inputs, dim=1).float(), time_vector(view.time)], dim=1)

    def forward(self, state: State, latent: Latent) -> Proposal:
        mean, log_variance = self.normal(self.body(state, latent)).float().split(_ACTION, dim=1)
        drawn = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        buy, sell = (self.bound(side).float().sigmoid() for side in drawn.split(3, dim=1))
        net = buy[:, :1] - sell[:, :1]
        action = torch.cat([net.relu(), buy[:, 1:], (-net).relu(), sell[:, 1:]], dim=1)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        return Proposal(action, _PULL_TO_NORMAL * divergence)

    def decide(self, action: Action, view: View, account: Account) -> Decision:
        net = action[:, 0] - action[:, 3]
        take, stop = torch.where(net[:, None] > 0, action[:, 1:3], action[:, 4:]).double().unbind(1)
        stop, take = stop * self.widest_stop, take * self.widest_take
        is_open = (net.abs() >= self.terms.volume_min) & (
            torch.minimum(stop, take) > self.terms.point
        )
        lots = self.terms.whole_lots(net.double() * is_open.double(), account.lots)
        return torch.stack([lots, self.terms.whole_ticks(stop), self.terms.whole_ticks(take)], 1)

    def action_of(self, decision: Decision) -> Action:
        lots, distances = decision[:, :1], decision[:, [2, 1]]
        widest = distances.new_tensor([self.widest_take, self.widest_stop])
        # The executor reads a level of 0 as "close", so a missing one counts as the widest.
        levels = torch.where(distances > 0, distances / widest, 1)
        return torch.cat([lots.relu(), levels, (-lots).relu(), levels], dim=1).clamp(0, 1).float()

    def reward(self, step: Experience, view: View, *, expected: bool) -> Tensor:
        before, after = step.before, step.after
        # Idleness costs more with every bar, until a position or a new pass clears the debt.
        is_idle = step.lots == 0
        owed = (step.atr / before.balance * is_idle).cumsum(0)
        owed_before = F.pad(owed[:-1], (1, 0))
        cleared = (owed_before * (~is_idle | step.is_first)).cummax(0).values
        parts = [after.balance - before.balance, after.equity - before.equity]
        parts = [part / before.balance for part in parts]
        return torch.stack([*parts, cleared - owed], dim=1).float()


class ArticleCritic(Critic):
    """As in the articles, it sees the action and the latent but not the account."""

    def __init__(self, outlook: Outlook, settings: PolicySettings) -> None:
        super().__init__()
        layers = settings.cross.critic_layers
        self.body = _Body(_ACTION, outlook, settings, layers, settings.depth + 1)
        self.values = nn.Linear(settings.width, _REWARD_PARTS)

    def forward(self, state: State, latent: Latent, action: Action) -> Tensor:
        return self.values(self.body(action, latent)).float()

    def dislike(self, values: Tensor) -> Tensor:
        """The distance to values a hundredth better."""
        return (values - (values + 0.01 * values.abs()).detach()).square().sum(1).mean()
