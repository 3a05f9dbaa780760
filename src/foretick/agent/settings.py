"""How the encoder and the policy are built and trained. The defaults are foretick's own agent."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from foretick.models.registry import model_class, preset_of
from foretick.settings import Count, NonNegative, Positive, Settings, Share, Whole, build, merge
from foretick.training.recipe import Recipe

NO_ENCODER = "none"


class EncoderSettings(Settings, frozen=True):
    lookback: Annotated[int, msgspec.Meta(ge=16, le=4096)] = 64
    horizon: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4
    # Whether it is trained to forecast, and whether it learns from the policy's losses.
    pretrain: bool = True
    learns_from_policy: bool = False
    config: dict[str, Any] = msgspec.field(default_factory=dict)
    recipe: Recipe = Recipe()


class CrossSettings(Settings, frozen=True):
    """Cross-attention over the latent. With no layers, the latent is concatenated instead."""

    heads: Count = 4
    kv_heads: Count = 2
    size: Count = 32
    actor_layers: Whole = 0
    critic_layers: Whole = 0


class PolicySettings(Settings, frozen=True):
    style: Literal["banded", "article"] = "banded"
    width: Count = 64
    depth: Count = 2
    # The widest stop-loss and take-profit: in ATRs, or for the articles' agent in points.
    stop: Positive = 6.0
    take: Positive = 12.0
    discount: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.9
    # How far the critic's slow copy moves towards it at each step.
    target_rate: Share = 0.05
    imitation: NonNegative = 0.1
    # A checkpoint must beat the starting policy on validation by this many standard errors.
    margin: NonNegative = 1.0
    # Sweeps over the training bars in each round, cut into passes of at most `pass_bars`.
    passes: Count = 1
    pass_bars: Count = 256
    rounds: Count = 1
    # Single steps from random bars, positions and decisions, for each training bar.
    explorations: Whole = 8
    sampling: Literal["uniform", "profit"] = "uniform"
    # The rest shapes the articles' networks only.
    embedding: Count = 32
    tanh_second: bool = False
    cross: CrossSettings = CrossSettings()
    recipe: Recipe = Recipe()


Layer = Mapping[str, Any]

_UNTIL_STEPS = {"epochs": 10_000, "schedule": "cosine"}
_ENCODER_RECIPE = {**_UNTIL_STEPS, "steps": 1000, "batch": 64, "check_every": 125, "patience": 3}
_POLICY_RECIPE = {
    **_UNTIL_STEPS,
    "steps": 2000,
    "batch": 256,
    "rate": 2e-3,
    "check_every": 200,
    "patience": 10,
}
_ARTICLE_POLICY: Layer = {
    "style": "article",
    "width": 256,
    "stop": 1000,
    "take": 1000,
    "discount": 0,
    "target_rate": 1,
    "imitation": 1,
    "margin": 0,
    "passes": 16,
    "pass_bars": 6500,
    "rounds": 3,
    "explorations": 0,
    "sampling": "profit",
    # Three rounds of these see as many samples as the articles' 100,000 single steps.
    "recipe": {
        "steps": 520,
        "batch": 64,
        "rate": 3e-4,
        "betas": (0.9, 0.99),
        "schedule": "constant",
        "check_every": 130,
    },
}
_FEDW: Layer = {
    "encoder": {"horizon": 12},
    "policy": {
        "embedding": 64,
        "width": 1024,
        "tanh_second": True,
        "cross": {"kv_heads": 4, "actor_layers": 10, "critic_layers": 10},
    },
}
_TEMPO: Layer = {
    "encoder": {"horizon": 24},
    "policy": {"cross": {"actor_layers": 4, "critic_layers": 5}},
}
_PSFORMER: Layer = {
    "encoder": {"horizon": 24, "pretrain": False, "learns_from_policy": True},
    "policy": {"recipe": {"sam_rho": 0.2, "sam_per_neuron": True}},
}
_ARTICLE_SYSTEMS = {"fed": _FEDW, "tide": _FEDW, "tempo": _TEMPO, "psformer": _PSFORMER}


def preset_layer(model: str, preset: str | None) -> dict[str, Any]:
    """The `encoder` and `policy` settings that a model and a preset stand for."""
    layer: dict[str, Any] = {"encoder": {}, "policy": {"recipe": _POLICY_RECIPE}}
    if model != NO_ENCODER:
        sizes = preset_of(model, preset)
        recipe = merge(sizes.recipe, _ENCODER_RECIPE)
        if sizes.recipe.get("steps", math.inf) < recipe["steps"]:
            # A model that caps its own steps is too slow for the usual recipe.
            recipe |= {key: sizes.recipe[key] for key in ("steps", "batch")}
        encoder: dict[str, Any] = {"config": sizes.config, "recipe": recipe}
        if preset in ("paper", "article"):
            encoder |= {"lookback": sizes.lookback, "recipe": sizes.recipe}
        layer = merge(layer, {"encoder": encoder})
    if preset == "article":
        systems = (system for name, system in _ARTICLE_SYSTEMS.items() if model.startswith(name))
        layer = merge(merge(layer, {"policy": _ARTICLE_POLICY}), next(systems, _TEMPO))
    return layer


def whole_config(model: str, config: Layer) -> Settings:
    """Every size of the model spelt out, so that a stored run outlives changes of the defaults."""
    return build(model_class(model).Config, config)
