"""Columns that are forecast together, their units, and what stands in for missing values."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foretick.errors import DataError
from foretick.forecasting.stamps import Rhythm, stamps_after

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    source: str
    names: tuple[str, ...]
    times: pd.DatetimeIndex
    rhythm: Rhythm
    # A row per stamp, NaN where missing. The first row has every value.
    values: Values
    # Without gaps. They may go on past the last stamp, into the future.
    covariates: Values

    def __len__(self) -> int:
        return len(self.times)

    def head(self, rows: int) -> "Series":
        """The series as it was known after `rows` rows."""
        return replace(self, times=self.times[:rows], values=self.values[:rows])

    def future(self, steps: int) -> pd.DatetimeIndex:
        return stamps_after(self.rhythm, self.times[-1], steps)

    def check_future(self, steps: int) -> None:
        """Refuse a forecast for which the covariates do not reach far enough."""
        known = len(self.covariates) - len(self)
        if self.covariates.shape[1] and known < steps:
            raise DataError(
                f"{self.source} has covariates for {known:,} of the {steps:,} steps after "
                f"{self.times[-1]}. Add rows that hold them, with the other columns left empty."
            )


class Units(NamedTuple):
    """Per column, the targets and then the covariates: what makes a series standard."""

    centre: Values
    scale: Values
    # Zero for counts and amounts, which rest on it and never go below; else minus infinity.
    floor: Values

    @classmethod
    def of(cls, series: Series) -> "Units":
        values = np.hstack([series.values, series.covariates[: len(series)]])
        lowest, deviation = np.nanmin(values, axis=0), np.nanstd(values, axis=0)
        is_constant = (lowest == np.nanmax(values, axis=0)) | (deviation == 0)
        rests_on_zero = (lowest == 0) & ((values == 0).sum(axis=0) > 1)
        return cls(
            # Around a mean that one wild value has dragged away, float32 would blur the rest.
            np.nanmedian(values, axis=0),
            np.where(is_constant, 1.0, deviation),
            np.where(rests_on_zero, 0.0, -np.inf),
        )


def filled(values: Values, season: int) -> Values:
    """`values` with each gap filled from earlier rows alone.

    A gap takes the last value, or the last one at the same place in the season if that has been
    the better guess so far, given how old the last value is.
    """
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    frame, row = pd.DataFrame(values), np.arange(len(values))
    last, seasonal = frame.ffill().to_numpy(), frame.groupby(row % season).ffill().to_numpy()
    age = row[:, None] - np.maximum.accumulate(np.where(is_missing, 0, row[:, None]))
    one_step, one_season = (frame.diff(lag).abs().expanding().mean() for lag in (1, season))
    is_seasonal = one_season < one_step * np.sqrt(np.minimum(age, season / 4))
    return np.where(is_seasonal.to_numpy() & ~np.isnan(seasonal), seasonal, last)
