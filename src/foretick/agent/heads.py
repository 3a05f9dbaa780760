"""The next bar's volatility and drift, from the summaries and the encoder's forecasts."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick.agent.basis import Basis
from foretick.agent.drift_search import PAIRS, Drift
from foretick.agent.encoder import FORECASTS, NEXT_MOVE
from foretick.agent.summaries import LAGS

CHUNK = 4096
# The drift is the mean of so many fits, each of which left one stretch of the bars out.
FOLDS = 5


class Reading(NamedTuple):
    """What the heads read, a row for each open."""

    time: Int[Tensor, " rows"]
    close: Float[Tensor, " rows"]
    atr: Float[Tensor, " rows"]
    size: Float[Tensor, " rows"]
    week_hour: Float[Tensor, " rows"]
    inputs: Float[Tensor, "rows inputs"]
    lags: Float[Tensor, "rows lags"]
    forecasts: Float[Tensor, "rows forecasts"]
    latent: Float[Tensor, "rows tokens width"]

    def at(self, rows: Tensor | slice) -> Self:
        return type(self)(*(field[rows] for field in self))

    def chunks(self) -> Iterator[Self]:
        return (self.at(slice(row, row + CHUNK)) for row in range(0, len(self.time), CHUNK))


class Heads(nn.Module):
    forecast_centre: Tensor
    forecast_scale: Tensor
    volatility_weights: Tensor
    encoder_weight: Tensor
    # The forecast at which the rule holds its full position.
    full_aim: Tensor
    # What a unit of aim earned on bars that it was not fitted to, in ATRs a bar.
    payoff: Tensor
    # Half the width of the no-trade band, at the usual cost in ATRs.
    band: Tensor
    usual_cost: Tensor

    def __init__(self, moves: int, states: int) -> None:
        super().__init__()
        self.basis = basis = Basis(moves, states)
        sizes = {
            "forecast_centre": (FORECASTS,),
            "forecast_scale": (FORECASTS,),
            "volatility_weights": (1 + states + 24 + FORECASTS,),
            "column_weights": (basis.width,),
            "lag_weights": (LAGS,),
            "pair_weights": (FOLDS * PAIRS,),
            **dict.fromkeys(("encoder_weight", "full_aim", "payoff", "band", "usual_cost"), ()),
        }
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("pairs", torch.zeros(2, FOLDS * PAIRS, dtype=torch.int64))

    @property
    def drift(self) -> Drift:
        return Drift(*(getattr(self, name) for name in Drift._fields))

    def forward(self, reading: Reading) -> tuple[Float[Tensor, " rows"], Float[Tensor, " rows"]]:
        """The volatility and the aim of a `View`."""
        columns = self.basis(reading.inputs, reading.week_hour)
        volatility = self.volatility(reading, columns)
        drift = self.drift(columns, reading.lags.float())
        drift = drift + self.encoder_weight * self.from_encoder(reading)[:, NEXT_MOVE]
        return volatility, drift / volatility / self.full_aim

    def from_encoder(self, reading: Reading) -> Float[Tensor, "rows forecasts"]:
        return ((reading.forecasts - self.forecast_centre) * self.forecast_scale).clamp(-4, 4)

    def volatility_inputs(self, reading: Reading, columns: Tensor) -> Tensor:
        states_and_hours = columns[:, 1 + self.basis.moves : self.basis.hours.stop]
        return torch.cat([columns[:, :1], states_and_hours, self.from_encoder(reading)], dim=1)

    def volatility(self, reading: Reading, columns: Tensor) -> Float[Tensor, " rows"]:
        growth = (self.volatility_inputs(reading, columns) @ self.volatility_weights).clamp(-3, 3)
        return growth.exp() * reading.size / reading.atr.float()

    def band_at(self, cost: Tensor) -> Tensor:
        """The band's half-width at a cost in ATRs: it widens, but less than the cost does."""
        return self.band * dearness(cost, self.usual_cost)


def dearness(cost: Tensor, usual: Tensor) -> Tensor:
    return ((cost + 1e-3) / (usual + 1e-3)).sqrt()
