"""Every model by name. Importing this module does not import torch."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretick.errors import unknown_name
from foretick.settings import build

if TYPE_CHECKING:
    from foretick.models.protocol import Model, Preset, Shape

_CLASSES = {
    "fedformer": "fedformer.network:FourierFEDformer",
    "fedformer-wavelet": "fedformer.network:WaveletFEDformer",
    "tempo": "tempo.network:Tempo",
    "psformer": "psformer:PSformer",
    "tide": "tide:TiDE",
    "fedw-tide": "articles.fedw_tide:FedwTide",
    "tempo-plr": "articles.tempo_plr:TempoPlr",
    "psformer-relative": "articles.psformer_relative:RelativePSformer",
    "naive": "baselines:Naive",
    "seasonal-naive": "baselines:SeasonalNaive",
    "linear": "baselines:Linear",
    "auto": "blend:Blend",
}
MODEL_NAMES = tuple(_CLASSES)
PRESET_NAMES = ("default", "paper", "article")


def model_class(name: str) -> type["Model"]:
    if name not in _CLASSES:
        raise unknown_name("model", name, MODEL_NAMES)
    module, _, attribute = _CLASSES[name].partition(":")
    return getattr(import_module(f"foretick.models.{module}"), attribute)


def preset_of(name: str, preset: str | None = None) -> "Preset":
    """A model's preset. "paper" and "article" both mean its published sizes, if it has any."""
    presets = model_class(name).presets
    if preset is None or preset == "default":
        return presets["default"]
    if preset not in PRESET_NAMES:
        raise unknown_name("preset", preset, PRESET_NAMES)
    return next(presets[key] for key in (preset, "paper", "article", "default") if key in presets)


def build_model(name: str, shape: "Shape", config: Mapping[str, Any] | None = None) -> "Model":
    """An untrained model. `config` holds changes to the defaults of its `Config`."""
    kind: Any = model_class(name)
    return kind(shape, build(kind.Config, config or {}))
