"""From raw windows to forecasts and intervals in the same units, as one torch module."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick.forecasting.intervals import Ahead, movement
from foretick.models.protocol import Model


class Forecast(NamedTuple):
    forecast: Ahead
    low: Ahead
    high: Ahead


class Predictor(nn.Module):
    widths: Tensor
    units: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.shape = model, model.shape
        self.register_buffer("widths", torch.zeros(self.shape.horizon, self.shape.channels))
        # The rows of `series.Units`. Float64, so that a large level does not swallow its changes.
        columns = self.shape.channels + self.shape.covariates
        self.register_buffer("units", torch.zeros(3, columns, dtype=torch.float64))

    def forward(
        self,
        window: Float[Tensor, "batch lookback channels"],
        times: Int[Tensor, "batch steps"],
        covariates: Float[Tensor, "batch steps covariates"] | None = None,
        units: Float[Tensor, "batch 3 columns"] | None = None,
    ) -> Forecast:
        """`window` has no gaps. `units` replace the fitted ones, for another series."""
        units = self.units[None] if units is None else units
        standard, known = self.standardise(window, covariates, units)
        forecast = self.model(standard, times, known).forecast
        # A network would add its bias to a column that never moves.
        stood_still = (standard - standard[:, -1:]).abs().sum(1, keepdim=True) == 0
        forecast = torch.where(stood_still, standard[:, -1:], forecast)
        width = self.widths * movement(standard, self.shape)
        centre, scale, floor = units[:, :, : self.shape.channels].split(1, dim=1)
        # A column that has left its floor behind is no longer held by it.
        floor = torch.where((window < floor).sum(1, keepdim=True) > 0, -torch.inf, floor)
        ends = (forecast, forecast - width, forecast + width)
        return Forecast(*(torch.maximum(each.double() * scale + centre, floor) for each in ends))

    def components(
        self, window: Tensor, times: Tensor, covariates: Tensor | None, units: Tensor
    ) -> Float[Tensor, "batch 3 horizon channels"] | None:
        """The model's own trend, season and residual, if it has them. The trend holds the level."""
        standard, known = self.standardise(window, covariates, units)
        parts = self.model(standard, times, known).components
        if parts is None:
            return None
        parts = parts.double() * units[:, None, 1:2, : self.shape.channels]
        parts[:, 0] += units[:, :1, : self.shape.channels]
        return parts

    def standardise(
        self, window: Tensor, covariates: Tensor | None, units: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        centre, scale, split = units[:, :1], units[:, 1:2], self.shape.channels
        standard = ((window - centre[:, :, :split]) / scale[:, :, :split]).float()
        if covariates is None:
            return standard, None
        return standard, ((covariates - centre[:, :, split:]) / scale[:, :, split:]).float()
