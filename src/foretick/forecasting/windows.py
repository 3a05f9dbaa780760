"""Standardised series laid end to end on the device, from which windows are gathered by row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from foretick.forecasting.series import Series, Units, Values, filled
from foretick.models.protocol import Shape

Origins = Int[Tensor, " batch"]


class Inputs(NamedTuple):
    """A model's arguments."""

    window: Float[Tensor, "batch lookback channels"]
    times: Int[Tensor, "batch steps"]
    covariates: Float[Tensor, "batch steps covariates"] | None


class Padded(NamedTuple):
    """A series with a look-back of rows before it and a horizon after it, in its own units."""

    values: Values
    seconds: np.ndarray
    covariates: Values

    @classmethod
    def of(cls, series: Series, shape: Shape) -> "Padded":
        def pad(rows: np.ndarray) -> np.ndarray:
            rows = rows[: len(series) + shape.horizon]
            after = len(series) + shape.horizon - len(rows)
            return np.pad(rows, [(shape.lookback, after), *[(0, 0)] * (rows.ndim - 1)], "edge")

        stamps = series.times.append(series.future(shape.horizon))
        seconds = stamps.to_numpy().astype("datetime64[s]").view(np.int64)
        values = pad(filled(series.values, shape.season))
        # A series shorter than the look-back is continued backwards by its first season.
        if 2 * shape.season <= len(series) < shape.lookback:
            before = np.arange(-shape.lookback, 0) % shape.season
            values[: shape.lookback] = values[shape.lookback + before]
        return cls(values, pad(seconds), pad(series.covariates))


class Windows:
    """An origin is the place of the first row to forecast. No window spans two series."""

    def __init__(
        self, series: Sequence[Series], units: Sequence[Units], shape: Shape, device: torch.device
    ) -> None:
        self.shape, self.device = shape, device
        margins = [(shape.lookback, shape.horizon), (0, 0)]
        inputs, targets, seconds = [], [], []
        for each, (centre, scale, _) in zip(series, units, strict=True):
            padded = Padded.of(each, shape)
            inputs.append((np.hstack([padded.values, padded.covariates]) - centre) / scale)
            standard = (each.values - centre[: shape.channels]) / scale[: shape.channels]
            targets.append(np.pad(standard, margins, constant_values=np.nan))
            seconds.append(padded.seconds)
        sizes = [len(each) for each in seconds]
        self.starts = (np.cumsum(sizes) - sizes + shape.lookback).tolist()
        known = torch.from_numpy(np.concatenate(inputs)).float().to(device)
        self.values = known[:, : shape.channels].contiguous()
        self.covariates = known[:, shape.channels :].contiguous()
        self.actuals = torch.from_numpy(np.concatenate(targets)).float().to(device)
        self.seconds = torch.from_numpy(np.concatenate(seconds)).to(device)

    def origins(self, rows: Sequence[range]) -> Origins:
        """The origins at each series' `rows`."""
        places = [
            start + np.arange(own.start, own.stop, own.step)
            for start, own in zip(self.starts, rows, strict=True)
        ]
        return torch.from_numpy(np.concatenate(places).astype(np.int64)).to(self.device)

    def heads(self, rows: Sequence[int]) -> list[Float[Tensor, "steps channels"]]:
        """Each series' first `rows` rows, gaps filled."""
        return [self.values[at : at + count] for at, count in zip(self.starts, rows, strict=True)]

    def inputs(self, origins: Origins, lookback: int | None = None) -> Inputs:
        lookback = lookback or self.shape.lookback
        first, steps = origins - lookback, lookback + self.shape.horizon
        covariates = runs(self.covariates, first, steps) if self.shape.covariates else None
        return Inputs(
            runs(self.values, first, lookback), runs(self.seconds, first, steps), covariates
        )

    def targets(self, origins: Origins) -> Float[Tensor, "batch horizon channels"]:
        """NaN where the value is missing or lies past the series' end."""
        return runs(self.actuals, origins, self.shape.horizon)

    def chunks(self, origins: Origins) -> Iterator[Origins]:
        """`origins` in batches that keep the device busy without filling its memory."""
        yield from origins.split(256 if self.device.type == "cuda" else 128)


def runs(rows: Tensor, first: Origins, length: int) -> Tensor:
    """The `length` rows from each of `first`: one block copy each, not a look-up per value."""
    overlapping = (len(rows) - length + 1, length, *rows.shape[1:])
    return rows.as_strided(overlapping, (rows.stride(0), *rows.stride())).index_select(0, first)
