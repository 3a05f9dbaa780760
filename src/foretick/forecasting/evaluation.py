"""The papers' protocol: train, validate and test on consecutive rows, and score every window."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from foretick import progress
from foretick.errors import DataError, unknown_name
from foretick.forecasting.fitting import Fitted, fit_predictor
from foretick.forecasting.intervals import movement
from foretick.forecasting.series import Series, Units
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.tables import Source, read_table
from foretick.forecasting.windows import Windows
from foretick.settings import build
from foretick.training.device import pick_device

# Where training, validation and test end: 12, 4 and 4 months of 30 days.
FIXED_SPLITS = {"ett-hour": (8_640, 11_520, 14_400), "ett-minute": (34_560, 46_080, 57_600)}
SPLITS = (*FIXED_SPLITS, "ratio")


def split_ends(split: str, series: Series) -> tuple[int, int, int]:
    rows = len(series)
    if split == "ratio":
        return max(rows * 7 // 10, 1), rows - rows // 5, rows
    if split not in FIXED_SPLITS:
        raise unknown_name("split", split, SPLITS)
    if rows < FIXED_SPLITS[split][2]:
        raise DataError(
            f"{series.source} has {rows:,} rows; the split {split} needs "
            f"{FIXED_SPLITS[split][2]:,}. Use the split ratio."
        )
    return FIXED_SPLITS[split]


def evaluate_table(
    table: Source,
    options: Mapping[str, Any],
    *,
    split: str = "ratio",
    train_on: Sequence[Source | tuple[Source, str]] = (),
    device: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> dict[str, Any]:
    """Fit a model and score it on the test rows, in units of the training rows' deviation.

    With `train_on`, it learns from those tables alone (zero-shot). Each is split by ratio,
    unless it comes paired with the name of another split. `options` are `ForecastSettings`.
    """
    settings, start = build(ForecastSettings, options), time.perf_counter()
    where = pick_device(device)

    def parts(source: Source, split: str) -> list[tuple[Series, tuple[int, int, int]]]:
        read = read_table(source, settings, as_is=True, date_order=date_order, decimal=decimal)
        separate = settings.separate or bool(train_on)
        return [(each, split_ends(split, each)) for each in read.series(separate)]

    tested = parts(table, split)
    if max(end - first for _, (_, first, end) in tested) < settings.horizon:
        series, (_, first, end) = tested[0]
        raise DataError(
            f"{series.source} leaves {end - first:,} rows to test on, fewer than the horizon of "
            f"{settings.horizon:,}. Shorten the horizon, or use a longer table."
        )
    sources = [each if isinstance(each, tuple) else (each, "ratio") for each in train_on]
    taught = [part for source in sources for part in parts(*source)] or tested
    # The fit is never handed a test row.
    known = [series.head(ends[1]) for series, ends in taught]
    training = [ends[0] for _, ends in taught]
    units = [Units.of(series.head(ends[0])) for series, ends in taught]
    fitted = fit_predictor(settings, known, units, training, where)
    return {
        "model": settings.model,
        "horizon": settings.horizon,
        "lookback": fitted.predictor.shape.lookback,
        **_scores(fitted, tested, where),
        "validation_mse": fitted.validation_mse,
        "steps": sum(history.done for history in fitted.histories.values()),
        "seconds": round(time.perf_counter() - start, 2),
    }


@torch.no_grad()
def _scores(
    fitted: Fitted, tested: list[tuple[Series, tuple[int, int, int]]], device: torch.device
) -> dict[str, Any]:
    predictor, horizon = fitted.predictor, fitted.predictor.shape.horizon
    units = [Units.of(series.head(ends[0])) for series, ends in tested]
    windows = Windows([series for series, _ in tested], units, predictor.shape, device)
    rows = [range(first, end - horizon + 1) for _, (_, first, end) in tested]
    origins = windows.origins(rows)
    sums = torch.zeros(6, dtype=torch.float64, device=device)
    with progress.task("Testing", len(origins)) as advance:
        for chunk in windows.chunks(origins):
            inputs, targets = windows.inputs(chunk), windows.targets(chunk)
            is_known = ~targets.isnan()
            miss = (predictor.model(*inputs).forecast - targets).abs()
            naive = (inputs.window[:, -1:] - targets).abs()
            inside = miss <= predictor.widths * movement(inputs.window, predictor.shape)
            terms = (is_known, miss.square(), miss, inside, naive.square(), naive)
            sums += torch.stack([each.float().where(is_known, 0).sum() for each in terms])
            advance(len(chunk))
    if not sums[0] or not sums.isfinite().all():
        raise DataError(
            f"The test rows of {tested[0][0].source} hold no values that can be scored."
        )
    names = ("mse", "mae", "coverage", "naive_mse", "naive_mae")
    scores = dict(zip(names, (sums[1:] / sums[0]).tolist(), strict=True))
    return {**scores, "windows": max(map(len, rows))}
