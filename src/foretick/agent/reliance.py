"""Which inputs a policy's wish depends on."""

import re

import torch
from torch import Tensor

from foretick.agent.decider import Decider
from foretick.agent.heads import Reading
from foretick.agent.sizing import account_of

_MOST_ROWS = 2000
_FAMILIES = {
    "Volume": "volume",
    "Volatility": "range|variance|volatility",
    "The last bars' shapes": "bars ago|within the bar|wicks|gap|large|rises",
    "Channels": "channel",
    "RSI, CCI and MACD": "RSI|CCI|MACD",
    "Moves over up to 16 bars": r"(over|the) ([1-9]|1[0-6])\b",
    "Longer moves": "",
}


@torch.no_grad()
def reliance(decider: Decider, reading: Reading, fields: Tensor) -> dict[str, float]:
    """How far the actor's action moves when one family of inputs is shuffled in time.

    Each figure is a percentage of the sum over all families. `fields` is one account's state.
    """
    outlook, actor = decider.outlook, decider.actor
    reading = reading.at(slice(None, None, 1 + len(reading.time) // _MOST_ROWS))
    rows = len(reading.time)
    order = torch.randperm(rows, generator=torch.Generator().manual_seed(0))
    other, account = reading.at(order), account_of(fields.expand(rows, -1))

    def wish(seen: Reading) -> Tensor:
        view = outlook.view(seen)
        return actor(actor.observe(view, account), view.latent).action

    shuffled = {
        "The clock": reading._replace(week_hour=other.week_hour, time=other.time),
        "Single past moves": reading._replace(lags=other.lags),
        "The encoder": reading._replace(forecasts=other.forecasts, latent=other.latent),
    }
    families = [name if name in outlook.inputs else _family(name) for name in outlook.input_names]
    for family in dict.fromkeys(families):
        is_member = torch.tensor([each == family for each in families])
        inputs = torch.where(is_member, other.inputs, reading.inputs)
        shuffled[family] = reading._replace(inputs=inputs)
    usual = wish(reading)
    shifts = {name: float((wish(seen) - usual).square().mean()) for name, seen in shuffled.items()}
    total = sum(shifts.values()) or 1.0
    return {name: 100 * shifts[name] / total for name in sorted(shifts, key=lambda n: -shifts[n])}


def _family(name: str) -> str:
    return next(family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
