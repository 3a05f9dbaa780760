"""`auto`: the linear model and the quick networks, mixed channel by channel."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import torch
from jaxtyping import Float
from msgspec import field
from torch import Tensor, nn

from foretick.models.baselines import Baseline, Linear, LinearConfig
from foretick.models.ensemble import build_ensemble
from foretick.models.mixing import (
    HeldOut,
    choose_shares,
    error_products,
    judged_steps,
    towards_equal,
)
from foretick.models.protocol import Output, Preset, Shape
from foretick.models.registry import preset_of
from foretick.settings import Count, Settings, merge, to_dict

# What it takes for the networks to join the linear model: about one standard error.
EVIDENCE = 1.0
# The linear model was picked from many on the same held-out rows, so they flatter it. The shares
# move towards equal ones until the log error has risen by this, over the root of the horizons held.
HEDGE = 0.15


class Network(Settings, frozen=True):
    """A model's default preset, with these changes."""

    model: Literal["tide", "psformer", "psformer-relative"]
    lookback: Count | None = None
    ensemble: Count = 1
    config: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] = field(default_factory=dict)


_DEEP = {"batch": 64, "rate": 2e-3}
_THOROUGH = (
    Network("tide", ensemble=4, recipe={"batch": 64}),
    Network("psformer", config={"layers": 3}, recipe=_DEEP | {"sam_rho": 0.3}),
    Network("psformer", config={"layers": 3, "separate": True}, recipe=_DEEP | {"sam_rho": 0.1}),
    Network("psformer-relative", lookback=336, recipe=_DEEP | {"sam_rho": 0.2}),
)


class BlendConfig(LinearConfig, frozen=True):
    networks: tuple[Network, ...] = (Network("tide"), Network("psformer"))
    # The most that a network reads: a short series has to leave it windows to learn from.
    network_lookback: Count = 512
    # Multiplies each network's own.
    ensemble: Count = 1


class Blend(Baseline):
    """Trained as a whole, as an encoder is, its members keep equal shares."""

    Config = BlendConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(lookback=720, recipe={"epochs": 10, "steps": 1000}),
        "paper": Preset(
            lookback=720,
            config={"networks": [to_dict(each) for each in _THOROUGH]},
            recipe={"epochs": 8, "steps": 3000, "warm_up": 0.05},
        ),
    }
    shares: Tensor

    def __init__(self, shape: Shape, config: BlendConfig) -> None:
        super().__init__(shape, config)
        self.linear = Linear(shape, config)
        self.plans, self.networks = config.networks, nn.ModuleDict()
        for place, plan in enumerate(self.plans, 1):
            preset = preset_of(plan.model)
            lookback = min(
                plan.lookback or preset.lookback, config.network_lookback, shape.lookback
            )
            name = f"{plan.model}-{place}" if plan.model in self.networks else plan.model
            self.networks[name] = build_ensemble(
                plan.model,
                replace(shape, lookback=lookback),
                merge(preset.config, plan.config),
                plan.ensemble * config.ensemble,
            )
        count = 1 + len(self.networks)
        self.register_buffer("shares", torch.full((shape.channels, count), 1 / count))

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        return Output(self.mix(self.forecasts(window, times, covariates)), self.pool(window))

    def mix(self, forecasts: Float[Tensor, "batch horizon channels members"]) -> Tensor:
        return (forecasts * self.shares).sum(3)

    def forecasts(
        self, window: Tensor, times: Tensor, covariates: Tensor | None
    ) -> Float[Tensor, "batch horizon channels members"]:
        def forecast(member: Any) -> Tensor:
            start = self.shape.lookback - member.shape.lookback
            known = None if covariates is None else covariates[:, start:]
            return member(window[:, start:], times[:, start:], known).forecast

        return torch.stack([forecast(each) for each in (self.linear, *self.networks.values())], 3)

    def prepare(self, series: Tensor) -> None:
        self.linear.prepare(series)

    def choose(self, forecasts: Tensor, held_out: HeldOut) -> None:
        """Set the shares from the members' `forecasts` of the held-out windows."""
        steps = judged_steps(self.shape.horizon)
        by_channel = forecasts[:, steps].cpu().permute(2, 0, 3, 1)
        targets = held_out.targets[:, steps].cpu().unbind(2)
        products = torch.stack(list(map(error_products, by_channel, targets)))
        chosen = choose_shares(products, steps, held_out.rows, EVIDENCE)
        allowance = HEDGE * math.sqrt(self.shape.horizon / held_out.rows)
        hedged = towards_equal(chosen, products.sum(1), allowance)
        # Where nothing beat the last value, a network can only add noise.
        self.shares.copy_(torch.where(self.linear.shares[:, :1] == 1, chosen, hedged))
