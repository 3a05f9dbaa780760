"""What a forecaster can be told."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from foretick.settings import Count, Settings, Whole

MOST_STEPS = 5_000
MOST_MEMBERS = 64
Steps = Annotated[int, Meta(ge=1, le=MOST_STEPS)]


class ForecastSettings(Settings, frozen=True, kw_only=True):
    model: str = "auto"
    horizon: Steps
    preset: str | None = None
    # By default the preset's, shortened to suit the rows.
    lookback: Steps | None = None
    # Steps in the main cycle; by default it follows from the stamps.
    season: Count | None = None
    # The columns to forecast; by default every numeric one that is not a covariate.
    columns: tuple[str, ...] = ()
    # Columns whose future values are known.
    covariates: tuple[str, ...] = ()
    # Treat each column as a series of its own, so that any other table can be forecast too.
    separate: bool = False
    # The share of the values that the interval should hold.
    coverage: Annotated[float, Meta(gt=0, lt=1)] = 0.8
    loss: Literal["mse", "mae", "both"] = "both"
    seed: int = 0
    # How many starts of each network are trained and averaged.
    ensemble: Annotated[int, Meta(ge=1, le=MOST_MEMBERS)] = 1
    # A cap on each network's optimiser steps.
    steps: Whole | None = None
    # Changes to the preset: the model's sizes, and the training loop's recipe.
    config: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies an empty default)
    recipe: dict[str, Any] = {}  # noqa: RUF012
