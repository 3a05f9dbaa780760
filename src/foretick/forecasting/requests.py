"""Which windows of a series to forecast from, cut in its own units for a `Predictor`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from foretick.forecasting.predictor import Predictor
from foretick.forecasting.series import Series, Units, Values
from foretick.forecasting.windows import Padded

BATCH = 128


class Request(NamedTuple):
    series: Series
    # The first row that each forecast covers.
    rows: range
    # None for the columns that the predictor was fitted to.
    units: Units | None

    def beside_outcome(self, ends: Values) -> pd.DataFrame:
        """A row per origin, step and column, as far as the series goes."""
        series = self.series
        origin, step, column = np.indices(ends.shape[:3]).reshape(3, -1)
        row = np.asarray(self.rows)[origin] + step
        is_past = row < len(series)
        row, step, column = row[is_past], step[is_past], column[is_past]
        forecast, low, high = ends.reshape(-1, 3)[is_past].T
        return pd.DataFrame(
            {
                "column": np.array(series.names)[column],
                "origin": series.times[row - step - 1],
                "time": series.times[row],
                "step": step + 1,
                "actual": series.values[row, column],
                "forecast": forecast,
                "low": low,
                "high": high,
            }
        )


def batches(
    requests: Sequence[Request], predictor: Predictor
) -> Iterator[tuple[Tensor, Tensor, Tensor | None, Tensor]]:
    """The predictor's arguments for all requests, in order."""
    windows = (window for request in requests for window in _windows(request, predictor))
    while batch := list(islice(windows, BATCH)):
        values, times, covariates, units = (
            torch.from_numpy(np.stack(part)).to(predictor.units.device)
            for part in zip(*batch, strict=True)
        )
        yield values, times, covariates if predictor.shape.covariates else None, units


def _windows(request: Request, predictor: Predictor) -> Iterator[tuple[np.ndarray, ...]]:
    shape = predictor.shape
    values, seconds, covariates = Padded.of(request.series, shape)
    units = predictor.units.cpu().numpy() if request.units is None else np.stack(request.units)
    for row in request.rows:
        whole = slice(row, row + shape.lookback + shape.horizon)
        yield values[row : row + shape.lookback], seconds[whole], covariates[whole], units
