"""Fits a model's shape and recipe to the rows that there are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from foretick.errors import DataError, SettingsError
from foretick.forecasting.series import Series
from foretick.forecasting.settings import MOST_STEPS, ForecastSettings
from foretick.models.baselines import Baseline
from foretick.models.ensemble import build_ensemble
from foretick.models.protocol import Model, Shape
from foretick.models.registry import model_class, preset_of
from foretick.settings import build, merge
from foretick.training.recipe import Recipe, Schedule

FEWEST_ROWS = 6
SHORTEST_NETWORK_LOOKBACK = 16
FEWEST_NETWORK_WINDOWS = 8
# With fewer windows, `auto` leaves its networks out.
FEWEST_BLEND_WINDOWS = 256
LONGEST_SEASON = 1_440
# A default recipe counts epochs, which is too little for a short table and too much for a long.
DEFAULT_STEPS = (300, 4_000)
COVARIATE_MODELS = ("auto", "tide", "fedformer", "fedformer-wavelet")


def training_rows(rows: int, horizon: int) -> int:
    """All but a fifth; a short series holds out up to a third, to have something to judge by."""
    return rows - min(max(rows // 5, 2 * horizon, 24), rows // 3)


def plan_model(
    settings: ForecastSettings, series: Sequence[Series], training: Sequence[int]
) -> tuple[Shape, dict[str, Any]]:
    """The shape and config of the model, when each series has `training` rows to learn from."""
    preset, horizon = preset_of(settings.model, settings.preset), settings.horizon
    if settings.covariates and settings.model not in COVARIATE_MODELS:
        raise SettingsError(
            f"{settings.model} reads no covariates. Use one of: {', '.join(COVARIATE_MODELS)}."
        )
    is_baseline = issubclass(model_class(settings.model), Baseline)
    if settings.ensemble > 1 and is_baseline and settings.model != "auto":
        raise SettingsError(f"{settings.model} has no random start, so drop --ensemble.")
    longest = max(series, key=len)
    if len(longest) < FEWEST_ROWS:
        raise DataError(f"{longest.source} has {len(longest)} rows; {FEWEST_ROWS} are needed.")
    season = settings.season or Counter(each.rhythm.season for each in series).most_common(1)[0][0]
    # The series that holds the middle row, so that a few short ones do not set the look-back.
    ordered = sorted(training)
    rows = next(n for at, n in enumerate(ordered) if 2 * sum(ordered[: at + 1]) >= sum(ordered))
    room = max((rows - horizon) // 2, SHORTEST_NETWORK_LOOKBACK)
    config = dict(preset.config)
    if settings.model == "seasonal-naive":
        lookback, needed = settings.lookback or max(min(preset.lookback, rows), season), 1
        if not season <= lookback <= min(len(longest), MOST_STEPS):
            raise DataError(
                f"seasonal-naive repeats a season of {season:,} steps, which its look-back must "
                f"hold; {longest.source} allows {min(len(longest), MOST_STEPS):,}. Set --season."
            )
    elif is_baseline:
        wanted = max(preset.lookback, season if season <= LONGEST_SEASON else 1)
        lookback = needed = settings.lookback or min(wanted, rows)
        if settings.model == "auto":
            config |= _blend_config(settings, training, min(room, lookback))
    else:
        lookback = settings.lookback or min(preset.lookback, room)
        needed = lookback + horizon + FEWEST_NETWORK_WINDOWS
        if lookback < SHORTEST_NETWORK_LOOKBACK:
            raise SettingsError(
                f"{settings.model} needs a `lookback` of at least {SHORTEST_NETWORK_LOOKBACK}."
            )
    if max(training) < needed:
        raise DataError(
            f"{longest.source} leaves {max(training):,} rows to train on; {settings.model} needs "
            f"{needed:,} for a look-back of {lookback:,} and a horizon of {horizon:,}. "
            "Give it more rows, shorten those, or use the model auto with its own look-back."
        )
    shape = Shape(lookback, horizon, len(longest.names), season, len(settings.covariates))
    return shape, merge(config, settings.config)


def build_planned(settings: ForecastSettings, shape: Shape, config: Mapping[str, Any]) -> Model:
    # `auto` makes an ensemble of each of its networks.
    size = 1 if settings.model == "auto" else settings.ensemble
    return build_ensemble(settings.model, shape, config, size)


def training_origins(training: Sequence[int], lookback: int, horizon: int) -> list[range]:
    """Whole windows. Only a series too short for any gives ones padded at the start."""
    ends = [rows - horizon + 1 for rows in training]
    return [range(lookback if end > lookback else max(end // 2, 1), max(end, 0)) for end in ends]


def _blend_config(settings: ForecastSettings, training: Sequence[int], room: int) -> dict[str, Any]:
    windows = sum(max(rows - room - settings.horizon + 1, 0) for rows in training)
    enough = FEWEST_NETWORK_WINDOWS if settings.covariates else FEWEST_BLEND_WINDOWS
    if windows >= enough and room >= SHORTEST_NETWORK_LOOKBACK:
        return {"network_lookback": room, "ensemble": settings.ensemble}
    if settings.covariates:
        raise DataError("There are too few rows to learn from covariates. Leave them out.")
    return {"networks": []}


def plan_recipe(
    settings: ForecastSettings, layers: Sequence[Mapping[str, Any]], samples: int
) -> Recipe:
    """The presets' `layers` under the user's recipe."""
    recipe = build(Recipe, *layers, settings.recipe)
    if "steps" in settings.recipe and "epochs" not in settings.recipe:
        recipe = replace(recipe, epochs=None)
    elif "epochs" in settings.recipe:
        recipe = replace(recipe, steps=settings.recipe.get("steps"))
    elif settings.preset in (None, "default"):
        least, most = DEFAULT_STEPS
        steps = min(max(Schedule(recipe, samples, 0).steps, least), recipe.steps or most)
        recipe = replace(recipe, steps=steps, epochs=None)
    recipe = recipe.capped(settings.steps)
    schedule = Schedule(recipe, samples, 0)
    if recipe.check_every or (recipe.epochs and schedule.steps >= 4 * schedule.epoch_steps):
        return recipe
    interval = min(max(schedule.epoch_steps, schedule.steps // 20), -(-schedule.steps // 4))
    return replace(recipe, check_every=max(interval, 1))
