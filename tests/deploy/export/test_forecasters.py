import json

import numpy as np
import onnx
import pandas as pd
import pytest

import foretick
from foretick.deploy import onnx_forecaster
from foretick.deploy.onnx_graph import ExportError, load
from foretick.forecasting.series import Units
from foretick.market.timeframes import epoch_seconds
from foretick.models.registry import MODEL_NAMES
from tests.deploy.export.old_runtime import run_in_old_runtime

HORIZON = 6


@pytest.fixture(scope="module")
def table():
    times, random = pd.date_range("2024-01-01", periods=400, freq="h"), np.random.default_rng(0)
    waves = np.sin(np.arange(400) * np.pi / 12)[:, None] + random.normal(0, 0.2, (400, 2))
    return pd.DataFrame(waves * [5, 0.01] + [1000, 1], times, ["load", "price"])


def fitted(table, path, model="linear", **options):
    forecaster = foretick.Forecaster(model, HORIZON, steps=2, lookback=48, device="cpu", **options)
    forecaster.fit(table).save(path)
    return forecaster


def latest(table, forecast):
    """The graph's inputs for the steps after the table's last."""
    times = table.index[-48:].append(forecast.index)
    return {"window": table.to_numpy()[-48:], "times": epoch_seconds(times)}


def assert_same_forecast(found, forecast, table):
    errors = found - forecast.to_numpy().reshape(found.shape)
    assert (np.abs(errors) < 1e-3 * table.std().to_numpy()[:, None]).all()


def test_the_command_exports_a_saved_forecaster_that_predicts_the_same(cli, table, tmp_path):
    forecast = fitted(table, tmp_path / "model").predict(table)
    result = cli("export", tmp_path / "model", "--out", tmp_path / "out")
    assert "Output: forecast [6, 2, 3]" in result.output
    model = (tmp_path / "out" / "forecaster.onnx").read_bytes()
    assert json.loads(onnx.load_from_string(model).metadata_props[0].value) == ["load", "price"]
    assert_same_forecast(load(model)(latest(table, forecast))[0], forecast, table)


def test_a_forecaster_of_any_series_takes_that_seriess_units(table, tmp_path):
    forecaster, other = fitted(table, tmp_path, separate=True), table[["load"]] * 7
    (file,) = foretick.export(tmp_path, tmp_path / "out")
    forecast, units = forecaster.predict(other), Units.of(*forecaster.read(other).series(True))
    (found,) = load(file.read_bytes())(latest(other, forecast) | {"units": np.stack(units)})
    assert_same_forecast(found, forecast, other)


def test_an_ensemble_is_exported_whole(table, tmp_path):
    forecaster = fitted(table, tmp_path, "tide", ensemble=2)
    (file,), forecast = foretick.export(tmp_path, tmp_path / "out"), forecaster.predict(table)
    assert_same_forecast(load(file.read_bytes())(latest(table, forecast))[0], forecast, table)


def test_known_covariates_are_an_input(table, tmp_path):
    forecaster = fitted(table, tmp_path, "tide", covariates=["price"])
    (file,) = foretick.export(forecaster, tmp_path / "out")
    assert "covariates" in [each.name for each in onnx.load(file).graph.input]


def test_a_forecast_that_the_runtime_gets_wrong_is_refused(table, tmp_path, monkeypatch):
    fitted(table, tmp_path)
    monkeypatch.setattr(onnx_forecaster, "load", lambda m: lambda feed: [load(m)(feed)[0] + 1e-3])
    with pytest.raises(ExportError, match="disagree on 32 of 32"):
        foretick.export(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("model", MODEL_NAMES)
def test_every_forecaster_runs_in_the_old_runtime(table, tmp_path, tiny_gpt2, model):
    options = {"config": tiny_gpt2} if model == "tempo" else {}
    forecast = fitted(table, tmp_path, model, **options).predict(table)
    (file,) = foretick.export(tmp_path, tmp_path / "out")
    (found,) = run_in_old_runtime(file.read_bytes(), [latest(table, forecast)], tmp_path)
    assert_same_forecast(found, forecast, table)
