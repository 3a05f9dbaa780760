"""`foretick.Forecaster`: tables in, forecasts with intervals out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from foretick.errors import DataError, ForetickError, SettingsError
from foretick.forecasting.components import PARTS, split_forecast
from foretick.forecasting.fitting import fit_predictor
from foretick.forecasting.planning import training_rows
from foretick.forecasting.predictor import Predictor
from foretick.forecasting.requests import Request, batches
from foretick.forecasting.saved import Description, read_forecaster, write_forecaster
from foretick.forecasting.series import Series, Units, filled
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.tables import Source, Table, listed, read_table
from foretick.market.bars import parse_moment
from foretick.models.registry import preset_of
from foretick.settings import build, to_dict
from foretick.storage import PathLike
from foretick.training.device import exact_float32, pick_device
from foretick.training.loop import History

ENDINGS = ("", "_low", "_high")


class Forecaster:
    """Forecasts `horizon` steps of a table: a frame or a file, wide or long.

    The `options` are the fields of `ForecastSettings`, such as `preset`, `lookback`, `seed`,
    `steps` and `covariates`.
    """

    def __init__(
        self,
        model: str = "auto",
        horizon: int | None = None,
        *,
        device: str | None = None,
        **options: Any,
    ) -> None:
        for key in ("columns", "covariates"):
            if isinstance(options.get(key), str):
                options[key] = [options[key]]
        self.settings = build(ForecastSettings, options, {"model": model, "horizon": horizon})
        preset_of(self.settings.model, self.settings.preset)
        self.device = pick_device(device)
        # What was done to the rows of the tables that it was fitted to.
        self.notes: list[str] = []
        # Each network's learning curve.
        self.histories: dict[str, History] = {}
        self._fitted: tuple[Description, Predictor] | None = None

    @property
    def description(self) -> Description:
        return self._state()[0]

    @property
    def predictor(self) -> Predictor:
        """The torch module that maps raw windows to forecasts and intervals."""
        return self._state()[1]

    def read(self, table: Source | Table, **reading: str | None) -> Table:
        """A table as this forecaster sees it. `reading` takes `date_order` and `decimal`."""
        if isinstance(table, Table):
            return table
        likely = self._fitted[0].rhythm if self._fitted else None
        return read_table(table, self.settings, as_is=False, likely=likely, **reading)

    def fit(
        self, tables: Source | Table | Sequence[Source | Table], *, checkpoints: Path | None = None
    ) -> Self:
        """Learn from one table or several. After several, it can forecast any table.

        With `checkpoints`, files whose names begin so let an interrupted fit go on.
        """
        given = list(tables) if isinstance(tables, list | tuple) else [tables]
        if not given:
            raise DataError("There is no table to fit to.")
        read = [self.read(each) for each in given]
        separate = self.settings.separate or len(read) > 1
        series = [
            replace(each, source=f"{table.source} ({number})" if len(read) > 1 else table.source)
            for number, table in enumerate(read, 1)
            for each in table.series(separate)
        ]
        fitted = fit_predictor(
            self.settings,
            series,
            [Units.of(each) for each in series],
            [training_rows(len(each), self.settings.horizon) for each in series],
            self.device,
            refit=True,
            checkpoints=checkpoints,
        )
        description = Description(
            self.settings,
            fitted.predictor.shape,
            fitted.config,
            () if separate or len(series) > 1 else series[0].names,
            max(series, key=len).rhythm,
            str(max(each.times[-1] for each in series)),
            fitted.validation_mse,
        )
        self._fitted, self.histories = (description, fitted.predictor), fitted.histories
        self.notes = [note for table in read for note in table.notes]
        return self

    def predict(self, table: Source | Table) -> pd.DataFrame:
        """The steps after the table's last, with `NAME`, `NAME_low` and `NAME_high` per column."""
        read = self.read(table)
        requests = self._latest(read)
        frames = [
            pd.DataFrame(
                ends[0].reshape(self.settings.horizon, -1),
                request.series.future(self.settings.horizon),
                [name + ending for name in request.series.names for ending in ENDINGS],
            )
            for request, ends in zip(requests, self._forecasts(requests), strict=True)
        ]
        forecast = pd.concat(frames, axis=1, sort=True)
        names = pd.Index(["time", *forecast.columns])
        for name in names[names.duplicated()][:1]:
            raise DataError(f"The forecast would have two columns {name!r}. Rename the table's.")
        forecast.attrs["notes"] = read.notes
        return forecast

    def components(self, table: Source | Table) -> dict[str, pd.DataFrame]:
        """For each column, the trend, season and residual that add up to its forecast."""
        requests, found = self._latest(self.read(table)), {}
        season = self.description.shape.season
        for request, ends in zip(requests, self._forecasts(requests), strict=True):
            series = request.series
            with torch.no_grad(), exact_float32():
                own = self.predictor.components(*next(batches([request], self.predictor)))
            history, future = filled(series.values, season), series.future(self.settings.horizon)
            for at, name in enumerate(series.names):
                forecast = ends[0, :, at, 0]
                if own is None:
                    parts = split_forecast(history[:, at], forecast, season)
                else:
                    parts = own[0, :, :, at].cpu().numpy()
                    parts[2] += forecast - parts.sum(0)
                found[name] = pd.DataFrame(parts.T, future, PARTS)
        return found

    def rolling(
        self, table: Source | Table, *, start: Any = None, every: int | None = None
    ) -> pd.DataFrame:
        """Forecasts from origin after origin, each from the rows before it, beside the outcome.

        Origins begin at `start`, by default just after the rows that were fitted, and follow
        `every` steps apart, by default a horizon. The weights stay as they are.
        """
        if every is not None and every < 1:
            raise SettingsError(f"`every` is {every}; it must be at least 1.")
        description, shape = self.description, self.description.shape
        unseen = pd.Timestamp(description.fitted_to) + pd.Timedelta(microseconds=1)
        moment = unseen if start is None else parse_moment(start, "start")
        if moment < unseen:
            raise SettingsError(
                f"`start` is {moment}, but the forecaster has learned the rows up to "
                f"{description.fitted_to}. Fit it to earlier rows, or start later."
            )
        requests = []
        for series in self._series(self.read(table)):
            least = shape.lookback if description.columns else shape.season + 1
            first = max(int(series.times.searchsorted(moment)), least)
            if rows := range(first, len(series), every or shape.horizon):
                requests.append(self._request(series, rows))
        if not requests:
            raise DataError(f"The table has no rows to forecast from {moment:%Y-%m-%d %H:%M} on.")
        pairs = zip(requests, self._forecasts(requests), strict=True)
        return pd.concat(
            [request.beside_outcome(ends) for request, ends in pairs], ignore_index=True
        )

    def save(self, path: PathLike) -> None:
        write_forecaster(path, *self._state())

    @classmethod
    def load(cls, path: PathLike, *, device: str | None = None) -> Self:
        description, predictor = read_forecaster(path)
        forecaster = cls(device=device, **to_dict(description.settings))
        forecaster._fitted = description, predictor.to(forecaster.device)
        return forecaster

    def _state(self) -> tuple[Description, Predictor]:
        if self._fitted is None:
            raise ForetickError("This forecaster is not fitted yet. Call fit(table) first.")
        return self._fitted

    def _series(self, table: Table) -> list[Series]:
        """The table's series in the form that the model was fitted to."""
        description = self.description
        if not description.columns:
            return table.series(separate=True)
        advice = "To forecast other tables, fit with separate=True (--train-on does so)."
        if lacking := [name for name in description.columns if name not in table.columns]:
            raise DataError(f"{table.source} has no values of {listed(lacking)}. {advice}")
        series, lookback = table.joint(description.columns), description.shape.lookback
        if series is None or len(series) < lookback:
            raise DataError(
                f"{table.source} has {len(series or ()):,} rows from the first that holds every "
                f"column; this forecaster reads the last {lookback:,}. Give it more history."
            )
        if str(series.rhythm) != str(description.rhythm):
            raise DataError(
                f"{table.source} has steps of {series.rhythm}, but the forecaster was fitted to "
                f"steps of {description.rhythm}. {advice}"
            )
        return [series]

    def _request(self, series: Series, rows: range) -> Request:
        own_units = None if self.description.columns else Units.of(series.head(rows.start))
        return Request(series, rows, own_units)

    def _latest(self, table: Table) -> list[Request]:
        every_series = self._series(table)
        for series in every_series:
            series.check_future(self.settings.horizon)
        return [self._request(each, range(len(each), len(each) + 1)) for each in every_series]

    def _forecasts(self, requests: Sequence[Request]) -> Iterator[np.ndarray]:
        """For each request: origins by horizon by columns by (forecast, low, high)."""
        with torch.no_grad(), exact_float32():
            parts = [
                torch.stack(self.predictor(*batch), dim=3).cpu().numpy()
                for batch in batches(requests, self.predictor)
            ]
        ends = np.concatenate(parts)
        if not np.isfinite(ends).all():
            raise DataError("The forecast is not finite. Look for extreme values in the table.")
        return iter(np.split(ends, np.cumsum([len(each.rows) for each in requests])[:-1]))
