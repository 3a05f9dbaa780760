"""The actor's and the critic's losses over a table of steps."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.agent.protocol import Action, Actor, Critic, Latent, State
from foretick.agent.settings import PolicySettings


class Lessons(NamedTuple):
    """A row for each step."""

    bar: Int[Tensor, " steps"]
    state: State
    action: Action
    reward: Float[Tensor, "steps parts"]
    next_state: State
    # How much the actor should imitate the step's action.
    example: Float[Tensor, " steps"]

    def at(self, rows: Tensor) -> Self:
        return type(self)(*(field.index_select(0, rows) for field in self))


class Study(nn.Module):
    """Trains a copy of the actor, so that the original can stay on the CPU beside the tester."""

    def __init__(
        self,
        actor: Actor,
        critic: Critic,
        settings: PolicySettings,
        latent_at: Callable[[Tensor], Latent],
        encoder: nn.Module | None,
    ) -> None:
        super().__init__()
        self.actor, self.critic, self.encoder = deepcopy(actor), critic, encoder
        self.slow_critic = deepcopy(critic).requires_grad_(False)
        self._slow, self._quick = tuple(self.slow_critic.parameters()), tuple(critic.parameters())
        self.settings, self.latent_at = settings, latent_at

    def imitation_loss(self, batch: Lessons) -> Tensor:
        return self._unlikeness(self.actor(batch.state, self.latent_at(batch.bar)).action, batch)

    def loss(self, batch: Lessons) -> Tensor:
        latent, target = self.latent_at(batch.bar), batch.reward
        if self.settings.discount:
            with torch.no_grad():
                ahead = batch.next_state, self.latent_at(batch.bar + 1)
                future = self.slow_critic(*ahead, self.actor(*ahead).action)
                target = target + self.settings.discount * future
        action, penalty = self.actor(batch.state, latent)
        value, hope = self.critic.appraise(
            batch.state, latent, batch.action, action, self.slow_critic
        )
        unlikeness = self.settings.imitation * self._unlikeness(action, batch)
        return F.mse_loss(value, target) + self.critic.dislike(hope) + unlikeness + penalty

    def follow_critic(self) -> None:
        torch._foreach_lerp_(self._slow, self._quick, self.settings.target_rate)

    def _unlikeness(self, action: Action, batch: Lessons) -> Tensor:
        weights = batch.example[:, None] * self.actor.imitation_weights
        return (F.mse_loss(action, batch.action, reduction="none") * weights).mean()
