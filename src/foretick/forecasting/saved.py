"""A fitted forecaster as one file: weights in safetensors, and JSON that says how to use them."""

from pathlib import Path
from typing import Any

import msgspec

from foretick.errors import SettingsError, StorageError
from foretick.forecasting.planning import build_planned
from foretick.forecasting.predictor import Predictor
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.stamps import Rhythm
from foretick.models.protocol import Shape
from foretick.storage import Format, PathLike
from foretick.training.device import seeded

FORMAT = Format("forecaster", 1)
NAME_IN_FOLDER = "forecaster.safetensors"


class Description(msgspec.Struct, frozen=True):
    settings: ForecastSettings
    shape: Shape
    config: dict[str, Any]
    # The columns that it reads together; empty if it takes any column, one at a time.
    columns: tuple[str, ...]
    rhythm: Rhythm
    # The newest stamp that it was fitted to.
    fitted_to: str
    validation_mse: float


def write_forecaster(path: PathLike, description: Description, predictor: Predictor) -> None:
    FORMAT.write_tensors(_file(path), predictor.state_dict(), msgspec.to_builtins(description))


def read_forecaster(path: PathLike) -> tuple[Description, Predictor]:
    tensors, content = FORMAT.read_tensors(_file(path))
    try:
        description = msgspec.convert(content, Description)
        # Building draws starting weights, which must not move the caller's generator.
        with seeded(0):
            model = build_planned(description.settings, description.shape, description.config)
        predictor = Predictor(model)
        predictor.load_state_dict(tensors)
    except (msgspec.ValidationError, SettingsError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(".:")
        raise StorageError(f"The forecaster {path} is damaged ({reason}). Fit it again.") from error
    return description, predictor.eval()


def _file(path: PathLike) -> Path:
    return Path(path, NAME_IN_FOLDER) if Path(path).is_dir() else Path(path)
