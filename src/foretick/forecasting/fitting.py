"""Fits any model: learn on each series' first rows, choose and calibrate on the rest."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from foretick.errors import DataError
from foretick.forecasting.intervals import Misses, half_widths, misses_of
from foretick.forecasting.planning import build_planned, plan_model, plan_recipe, training_origins
from foretick.forecasting.predictor import Predictor
from foretick.forecasting.series import Series, Units
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.windows import Origins, Windows, runs
from foretick.models.baselines import Baseline, Linear
from foretick.models.blend import Blend
from foretick.models.ensemble import in_training
from foretick.models.mixing import HeldOut
from foretick.models.protocol import Model
from foretick.models.registry import preset_of
from foretick.training.device import seeded
from foretick.training.loop import History, fit

# Held-out windows times their channels. More would cost time and change no choice.
HELD_OUT_COLUMNS = 16_384
HELD_OUT_WINDOWS = 2_048
# Windows times channels in a batch of `auto`, so that a wide table trains about as quickly.
BLEND_BATCH_COLUMNS = 256


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    config: dict[str, Any]
    # In standard units, on the held-out windows.
    validation_mse: float
    histories: dict[str, History]


def fit_predictor(
    settings: ForecastSettings,
    series: Sequence[Series],
    units: Sequence[Units],
    training: Sequence[int],
    device: torch.device,
    *,
    refit: bool = False,
    checkpoints: Path | None = None,
) -> Fitted:
    """`training` counts each series' training rows.

    With `refit`, regressions are solved again on all rows once everything has been chosen.
    Networks keep checkpoints in files that begin as `checkpoints`, until all is fitted.
    """
    shape, config = plan_model(settings, series, training)
    with seeded(settings.seed):
        model = build_planned(settings, shape, config)
    job = _Job(settings, series, training, Windows(series, units, shape, device), checkpoints)
    linear = model.linear if isinstance(model, Blend) else model
    if isinstance(linear, Linear):
        linear.choose(job.windows.heads(training), job.held_out)
        linear.solve(job.windows.heads(training))
    recipe = preset_of(settings.model, settings.preset).recipe
    if isinstance(model, Blend):
        batch = {"batch": min(max(BLEND_BATCH_COLUMNS // shape.channels, 8), 64)}
        for (name, network), plan in zip(model.networks.items(), model.plans, strict=True):
            recipes = [preset_of(plan.model).recipe, recipe, batch, plan.recipe]
            job.train(name, cast(Model, network), recipes)
    elif not isinstance(model, Baseline):
        job.train(settings.model, model, [recipe])
    predictor = Predictor(model).to(device).eval()
    error = job.calibrate(predictor)
    predictor.units.copy_(torch.from_numpy(np.stack(units[0])))
    if refit and isinstance(linear, Linear):
        linear.solve(job.windows.heads([len(each) for each in series]))
    for path in job.files:
        path.unlink(missing_ok=True)
    return Fitted(predictor, config, error, job.histories)


def _drawn(origins: Origins, most: int) -> Origins:
    """At random, because an even stride could keep step with the season."""
    kept = np.sort(np.random.default_rng(0).permutation(len(origins))[:most])
    return origins[torch.from_numpy(kept)]


def _forecast(model: Model, **inputs: Tensor) -> Tensor:
    return model(**inputs).forecast


def _error(
    kind: str, model: Model, targets: Tensor, guide: Tensor | None = None, **inputs: Tensor
) -> Tensor:
    output = model(**inputs)
    errors = torch.where(targets.isnan(), 0, output.forecast - targets)
    total = errors.abs().mean() if kind == "mae" else errors.square().mean()
    if kind == "both":
        total = (total + errors.abs().mean()) / 2
    if guide is not None:
        total = total + model.guide_loss(inputs["window"], guide)
    return total if output.penalty is None else total + output.penalty


class _Job:
    def __init__(
        self,
        settings: ForecastSettings,
        series: Sequence[Series],
        training: Sequence[int],
        windows: Windows,
        checkpoints: Path | None,
    ) -> None:
        self.settings, self.series, self.training = settings, series, training
        self.windows, self.checkpoints = windows, checkpoints
        self.histories: dict[str, History] = {}
        self.files: list[Path] = []
        held = [range(rows, len(each)) for rows, each in zip(training, series, strict=True)]
        origins = windows.origins(held)
        most = min(HELD_OUT_COLUMNS // windows.shape.channels, HELD_OUT_WINDOWS)
        self.origins = _drawn(origins, most)
        targets = windows.targets(self.origins)
        self.held_out = HeldOut(windows.inputs(self.origins).window, targets, len(origins))
        for channel in targets.isnan().flatten(0, 1).all(0).nonzero()[:1, 0].tolist():
            raise DataError(
                f"{series[0].source}: column {series[0].names[channel]!r} has no values from "
                f"{series[0].times[training[0] - 1]} on, so no forecast of it can be checked. "
                "Name the other columns with --column, or remove those rows."
            )

    def train(self, name: str, model: Model, recipes: Sequence[Mapping[str, Any]]) -> None:
        windows, lookback = self.windows, model.shape.lookback
        rows = training_origins(self.training, lookback, model.shape.horizon)
        origins = windows.origins(rows)
        guide, error = self._guide(model), partial(_error, self.settings.loss)

        def inputs(chosen: Origins) -> dict[str, Tensor]:
            given = windows.inputs(chosen, lookback)._asdict()
            return {key: tensor for key, tensor in given.items() if tensor is not None}

        def loss(indices: Tensor) -> Tensor:
            chosen = origins[indices]
            batch = inputs(chosen) | {"targets": windows.targets(chosen)}
            if guide is not None:
                batch["guide"] = runs(guide, chosen - lookback, lookback)
            return trainee.each(error, **batch).sum()

        def validate() -> float:
            batches = (inputs(chunk.repeat(trainee.size)) for chunk in windows.chunks(self.origins))
            return self._mse(
                torch.cat([trainee.each(_forecast, **each).mean(0) for each in batches])
            )

        with in_training(model) as trainee:
            self.histories[name] = fit(
                trainee,
                loss,
                samples=len(origins),
                recipe=plan_recipe(self.settings, recipes, len(origins)),
                device=windows.device,
                seed=self.settings.seed,
                validate=validate,
                weights=self._equal_tables(rows),
                checkpoint=self._checkpoint(name),
                label=f"Training {name}",
                members=trainee.size,
            )

    @torch.no_grad()
    def calibrate(self, predictor: Predictor) -> float:
        """Set a blend's shares and the intervals' widths; the error on the held-out windows."""
        model, windows = predictor.model, self.windows
        if isinstance(model, Blend):
            chunks = windows.chunks(self.origins)
            members = torch.cat([model.forecasts(*windows.inputs(chunk)) for chunk in chunks])
            model.choose(members, self.held_out)
            forecasts = model.mix(members)
        else:
            forecasts = self._forecasts(model, self.origins)
        held_out = misses_of(forecasts, self.held_out.targets, self.held_out.windows, model.shape)
        predictor.widths.copy_(half_widths(held_out, self._learned(model), self.settings.coverage))
        return self._mse(forecasts)

    def _learned(self, model: Model) -> Misses | None:
        """The misses on whole training windows, as many as are held out."""
        windows, shape = self.windows, model.shape
        whole = [range(shape.lookback, rows - shape.horizon + 1) for rows in self.training]
        origins = _drawn(windows.origins(whole), len(self.origins))
        if not len(origins):
            return None
        forecasts, targets = self._forecasts(model, origins), windows.targets(origins)
        return misses_of(forecasts, targets, windows.inputs(origins).window, shape)

    def _forecasts(self, model: Model, origins: Origins) -> Tensor:
        chunks = self.windows.chunks(origins)
        return torch.cat([model(*self.windows.inputs(chunk)).forecast for chunk in chunks])

    def _mse(self, forecasts: Tensor) -> float:
        targets = self.held_out.targets
        is_known = ~targets.isnan()
        return float(torch.where(is_known, forecasts - targets, 0).square().sum() / is_known.sum())

    def _guide(self, model: Model) -> Tensor | None:
        """The model's guides to the training rows, laid out as the windows' rows are."""
        windows, guide = self.windows, None
        for start, rows in zip(windows.starts, windows.heads(self.training), strict=True):
            own = model.prepare(rows.cpu())
            if own is None:
                return None
            if guide is None:
                guide = own.new_zeros(len(windows.values), *own.shape[1:])
            guide[start : start + len(own)] = own
        return None if guide is None else guide.to(windows.device)

    def _equal_tables(self, rows: Sequence[range]) -> np.ndarray | None:
        """Sampling weights that keep the largest of several tables from drowning the others."""
        sizes = Counter[str]()
        for each, own in zip(self.series, rows, strict=True):
            sizes[each.source] += len(own)
        if len(sizes) == 1:
            return None
        chances = [1 / max(sizes[each.source], 1) for each in self.series]
        return np.repeat(chances, [len(own) for own in rows])

    def _checkpoint(self, name: str) -> Path | None:
        """Named by the rows and the settings, so that no other job resumes from it."""
        if self.checkpoints is None:
            return None
        digest = hashlib.sha256(repr((self.settings, self.training)).encode())
        for rows in (self.windows.actuals, self.windows.covariates, self.windows.seconds):
            digest.update(rows.cpu().numpy().tobytes())
        self.files.append(Path(f"{self.checkpoints}.{name}-{digest.hexdigest()[:12]}.checkpoint"))
        return self.files[-1]
