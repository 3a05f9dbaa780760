"""From shares of the risk budget to lots and distances, and back."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from foretick.agent.outlook import View
from foretick.settings import Settings
from foretick.trading.settings import Limits
from foretick.trading.venue import Venue

# A wish for this share of the minimum lot is enough to hold the minimum lot.
ENTRY = 0.25
# A wish within this many lot steps of the position keeps the position.
_TIE = 0.6
# The stop comes in, as far as this many ATRs, to let the minimum lot fit the budget.
NEAREST_STOP = 2.0
_MARGIN_USED = 0.5


class Account(NamedTuple):
    """The columns of the tester's `ACCOUNT_FIELDS`."""

    lots: Tensor
    balance: Tensor
    equity: Tensor
    profit: Tensor
    age_hours: Tensor
    previous_balance: Tensor
    previous_equity: Tensor
    price_value: Tensor
    spread: Tensor


def account_of(fields: Float[Tensor, "rows 9"]) -> Account:
    return Account(*fields.unbind(1))


class Terms(Settings, frozen=True):
    """What sizing knows of the symbol, the broker and the user's limits."""

    risk: float
    max_lots: float
    volume_min: float
    volume_step: float
    point: float
    tick: float
    commission: float
    margin_share: float
    margin_fixed: float

    def cost(self, view: View, account: Account) -> Tensor:
        """Of buying or selling, in ATRs."""
        return ((account.spread / 2 + self.commission / account.price_value) / view.atr).float()

    def full_position(self, view: View, account: Account, atrs: float) -> tuple[Tensor, Tensor]:
        """The lots that would lose the whole budget at the widest stop, and that stop."""
        budget, value = self.risk * account.equity, account.price_value
        # A little is left over, so that rounding to the tick cannot break the budget.
        affordable = 0.98 * (budget / self.volume_min - 2 * self.commission) / value
        stop = torch.maximum(affordable - account.spread, min(NEAREST_STOP, atrs) * view.atr)
        stop = torch.minimum(stop, atrs * view.atr)
        lots = budget / ((stop + account.spread) * value + 2 * self.commission)
        margin = (view.close * self.margin_share + self.margin_fixed) * value
        lots = torch.minimum(lots, _MARGIN_USED * account.equity / margin)
        return torch.minimum(lots, torch.full_like(lots, self.max_lots)), stop

    def whole_lots(self, wish: Tensor, held: Tensor) -> Tensor:
        """The tradable position nearest to `wish`. A near-tie keeps what is held."""
        steps, least = (wish / self.volume_step).float(), self.volume_min / self.volume_step
        held_steps = (held / self.volume_step).float().round()
        wanted = steps.abs().round().clamp_min(least) * steps.sign()
        wanted = wanted * (steps.abs() >= ENTRY * least).float()
        is_tie = (wanted * held_steps > 0) & ((steps - held_steps).abs() < _TIE)
        return torch.where(is_tie, held_steps, wanted).double() * self.volume_step

    def whole_ticks(self, distance: Tensor) -> Tensor:
        # An ATR is a mean of whole ticks, so exact halves are common; the odd offset avoids them.
        return (distance / self.tick + 0.5137).float().floor().clamp_min(1).double() * self.tick


def terms_of(venue: Venue, limits: Limits) -> Terms:
    symbol, broker = venue.symbol, venue.broker
    return Terms(
        risk=(limits.risk or 100) / 100,
        max_lots=min(limits.max_lots or symbol.volume_max, symbol.volume_max),
        volume_min=symbol.volume_min,
        volume_step=symbol.volume_step,
        point=symbol.point,
        tick=symbol.tick_size,
        commission=float(venue.costs.commission),
        margin_share=broker.margin_share,
        margin_fixed=broker.margin_fixed,
    )
