"""The one module from raw closed bars and the account to a decision, sizing included."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick.agent.article import ArticleActor, ArticleCritic
from foretick.agent.banded import BandedActor, BandedCritic
from foretick.agent.outlook import Outlook, View
from foretick.agent.protocol import Actor, Critic, Decision
from foretick.agent.settings import PolicySettings
from foretick.agent.sizing import Terms, account_of
from foretick.trading.terms import Floats

Decide = Callable[[int, Floats], Sequence[float]]


class Decider(nn.Module):
    def __init__(self, outlook: Outlook, terms: Terms, settings: PolicySettings) -> None:
        super().__init__()
        self.outlook, self.settings, self.history = outlook, settings, outlook.history
        kind = ArticleActor if settings.style == "article" else BandedActor
        self.actor: Actor = kind(outlook, terms, settings)

    def forward(
        self,
        times: Int[Tensor, " history"],
        bars: Float[Tensor, "history 5"],
        account: Float[Tensor, " 9"],
    ) -> Float[Tensor, " 3"]:
        """Signed target lots, stop distance and take distance, for the bar after the last.

        `times` are int64 seconds on the server's clock, `bars` the closed bars' BAR_COLUMNS and
        `account` the ACCOUNT_FIELDS, both in float64.
        """
        return self.act(self.outlook(times, bars), account[None])[0]

    def act(self, view: View, fields: Float[Tensor, "rows 9"]) -> Decision:
        account = account_of(fields)
        proposal = self.actor(self.actor.observe(view, account), view.latent)
        return self.actor.decide(proposal.action, view, account)

    def new_critic(self) -> Critic:
        if self.settings.style == "article":
            return ArticleCritic(self.outlook, self.settings)
        return BandedCritic(self.actor, self.settings)

    def deciding(self, view: View, first: int) -> Decide:
        """The policy as the tester asks it. `view` has a row for each open from bar `first` on."""
        decide = self.deciding_abreast([view], first)
        return lambda bar, fields: decide(bar, fields[None])[0]

    def deciding_abreast(
        self, views: Sequence[View], first: int
    ) -> Callable[[int, Floats], list[list[float]]]:
        """The same for an account on each view: two rows cost torch no more time than one."""
        self.eval()
        joined = View(*(torch.stack(field, 1) for field in zip(*views, strict=True)))

        @torch.inference_mode()
        def decide(bar: int, fields: Floats) -> list[list[float]]:
            return self.act(joined.at(bar - first), torch.from_numpy(fields)).tolist()

        return decide
