"""What the one policy loop needs of an actor and a critic."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor, nn

from foretick.agent.outlook import View
from foretick.agent.sizing import Account

State = Float[Tensor, "rows state"]
Latent = Float[Tensor, "rows tokens width"]
Action = Float[Tensor, "rows action"]
# Signed target lots, then the distances of stop-loss and take-profit in price. In float64.
Decision = Float[Tensor, "rows 3"]


class Proposal(NamedTuple):
    action: Action
    penalty: Tensor | float = 0.0


class Experience(NamedTuple):
    """Single steps of the tester, as a reward sees them. Each field has a value per step."""

    before: Account
    after: Account
    # The signed lots asked for, and the change of equity after costs that followed.
    lots: Tensor
    change: Tensor
    # The market's own move from this open to the next, and the ATR before it, in price.
    move: Tensor
    atr: Tensor
    # Whether the step is the first of its pass.
    is_first: Tensor


class Actor(nn.Module):
    """In training mode it may sample; in eval mode the same state gives the same action."""

    state_width: int
    # How much each number of an action counts when imitating.
    imitation_weights: Tensor

    def observe(self, view: View, account: Account) -> State:
        raise NotImplementedError

    def forward(self, state: State, latent: Latent) -> Proposal:
        raise NotImplementedError

    def decide(self, action: Action, view: View, account: Account) -> Decision:
        raise NotImplementedError

    def action_of(self, decision: Decision) -> Action:
        """The actions that stand for a whole history of someone else's decisions."""
        raise NotImplementedError

    def reward(
        self, step: Experience, view: View, *, expected: bool
    ) -> Float[Tensor, "rows parts"]:
        """With `expected`, the forecast may stand in for luck: to learn from, not to judge by."""
        raise NotImplementedError

    def prepare(self, view: View, *, follows_deals: bool) -> None:
        """Get ready to learn on the bars of `view`."""
        raise NotImplementedError


class Critic(nn.Module):
    def forward(self, state: State, latent: Latent, action: Action) -> Float[Tensor, "rows parts"]:
        raise NotImplementedError

    def appraise(
        self, state: State, latent: Latent, taken: Action, proposed: Action, frozen: "Critic"
    ) -> Sequence[Tensor]:
        """The values of two actions. Only the first may teach this critic; `frozen` is its copy."""
        return self(state, latent, taken), frozen(state, latent, proposed)

    def dislike(self, values: Float[Tensor, "rows parts"]) -> Tensor:
        """The actor's loss, given the values of its actions."""
        return -values.mean()
