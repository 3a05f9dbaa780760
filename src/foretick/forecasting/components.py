"""Trend, season and residual of a forecast, and each one's share in it."""

import numpy as np
import pandas as pd

from foretick.forecasting.series import Values

PARTS = ("trend", "season", "residual")
# The newest seasons of history that set the season's shape.
SEASONS_READ = 8


def split_forecast(history: Values, forecast: Values, season: int) -> Values:
    """The three parts of one column's forecast, a row each, for a model that has none of its own.

    The recent history and the forecast are split as one series: the trend is a moving mean over
    a season, and the season is the mean at each phase of what is left.
    """
    joined = np.concatenate([history[-SEASONS_READ * max(season, 4) :], forecast])
    season = season if len(joined) >= 2 * season else 1
    width, phase = min(season if season > 1 else 5, len(joined)), np.arange(len(joined)) % season
    means = np.convolve(joined, np.full(width, 1 / width), "valid")
    # Where the mean runs out of rows, the trend goes on at its last slope.
    ends = (width // 2, (width - 1) // 2)
    trend = np.pad(means, ends, "reflect", reflect_type="odd")
    profile = np.bincount(phase, joined - trend) / np.bincount(phase)
    seasonal = (profile - profile.mean())[phase]
    return np.stack([trend, seasonal, joined - trend - seasonal])[:, -len(forecast) :]


def shares(parts: pd.DataFrame) -> pd.Series:
    """Each part's share of the forecast's movement: its deviation over the three's sum."""
    movement = parts.std(ddof=0)
    # A flat forecast is all level, and the level belongs to the trend.
    if movement.sum() <= 1e-9 * parts["trend"].abs().max():
        return pd.Series([1.0, 0.0, 0.0], PARTS)
    return movement / movement.sum()
