import copy
import io
import warnings
from contextlib import nullcontext

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from foretick import Forecaster, progress
from foretick.errors import DataError, ForetickError, SettingsError
from foretick.forecasting.components import shares
from foretick.models.registry import MODEL_NAMES
from foretick.training import checkpoint
from tests.forecasting.samples import as_long, hourly, noise, stamps, wave
from tests.training.test_loop import needs_gpu


def forecast(table, horizon=12, model="linear", **options):
    return Forecaster(model, horizon, **options).fit(table).predict(table)


@pytest.fixture(scope="module")
def fitted():
    return Forecaster("linear", 12, lookback=72).fit(hourly()[:300])


def test_a_forecast_has_the_users_units_future_stamps_and_an_interval(fitted):
    actual, found = hourly()[388:], fitted.predict(hourly()[:388])
    assert list(found) == ["load", "load_low", "load_high", "heat", "heat_low", "heat_high"]
    assert list(found.index) == list(actual.index)
    assert (found.load - actual.load).abs().mean() < 8
    assert (found.heat - actual.heat).abs().mean() < 0.08
    assert ((found.load_low < found.load) & (found.load < found.load_high)).all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("model", [name for name in MODEL_NAMES if name != "tempo"])
def test_every_model_forecasts_the_same_after_saving_and_loading(model, device, tmp_path):
    frame = hourly(90)
    first = Forecaster(model, 4, steps=5, device=device).fit(frame)
    first.save(tmp_path / "model")
    second = Forecaster.load(tmp_path / "model", device=device)
    pd.testing.assert_frame_equal(second.predict(frame), first.predict(frame), check_exact=True)
    for name, parts in second.components(frame).items():
        np.testing.assert_allclose(parts.sum(axis=1), first.predict(frame)[name])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("model", ["psformer", "fedformer", "psformer-relative", "auto"])
def test_an_ensemble_learns_and_is_saved_whole(model, device, tmp_path):
    frame = hourly(700)
    first = Forecaster(model, 4, lookback=24, ensemble=2, steps=12, device=device).fit(frame)
    assert all(each.validation[-1] < each.validation[0] for each in first.histories.values())
    first.save(tmp_path / "model")
    second = Forecaster.load(tmp_path / "model", device=device)
    assert any("members.1." in name for name in second.predictor.state_dict())
    pd.testing.assert_frame_equal(second.predict(frame), first.predict(frame), check_exact=True)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("per_neuron", [False, True])
def test_the_first_member_of_an_ensemble_learns_what_it_would_alone(device, per_neuron):
    recipe = {"steps": 20, "check_every": 20, "clip": 0.1, "bfloat16": False}
    recipe["sam_per_neuron"] = per_neuron
    alone, several = (
        Forecaster("psformer", 4, lookback=24, ensemble=size, recipe=recipe, device=device)
        .fit(hourly())
        .predictor.model
        for size in (1, 3)
    )
    first, second, _ = several.members
    torch.testing.assert_close(first.state_dict(), alone.state_dict(), atol=2e-4, rtol=0)
    assert (first.head.weight - second.head.weight).abs().max() > 0.1


def test_autos_paper_preset_mixes_four_networks_and_is_saved_whole(tmp_path):
    frame = hourly(700)
    first = Forecaster("auto", 4, preset="paper", lookback=24, steps=2).fit(frame)
    assert list(first.histories) == ["tide", "psformer", "psformer-3", "psformer-relative"]
    first.save(tmp_path)
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).predict(frame), first.predict(frame))


def test_a_model_without_a_random_start_refuses_an_ensemble():
    with pytest.raises(SettingsError, match="linear has no random start"):
        Forecaster("linear", 4, ensemble=2).fit(hourly())


def test_a_long_table_gives_the_forecast_of_the_wide_one():
    pd.testing.assert_frame_equal(forecast(as_long(hourly(120))), forecast(hourly(120)))


def test_each_series_of_a_long_table_is_forecast_from_its_own_end():
    wide = hourly(200)
    found = forecast(as_long(wide)[:-30], horizon=5)
    assert list(found.heat.dropna().index) == list(wide.index[170:175])
    assert found.load.first_valid_index() == wide.index[-1] + pd.Timedelta(hours=1)
    np.testing.assert_allclose(found.heat.dropna(), wide.heat[170:175], atol=0.3)


@pytest.mark.parametrize(("freq", "rows", "season"), [("ME", 40, 12), ("B", 45, 5), ("QS", 16, 4)])
def test_auto_follows_the_trend_and_season_of_a_short_series(freq, rows, season):
    steps = rows + season
    clean = 50 + 0.5 * np.arange(steps) + 5 * wave(steps, season)
    series = pd.Series(clean + 0.2 * noise(steps), stamps(steps, freq))
    found = forecast(series[:rows], season, "auto")
    assert list(found.index) == list(series.index[rows:])
    np.testing.assert_allclose(found.y, clean[rows:], atol=0.8)


def test_most_random_walks_get_the_naive_forecast():
    walks = [pd.Series(noise(200, seed).cumsum(), stamps(200, "D")) for seed in range(10)]
    assert sum(np.allclose(forecast(walk).y, walk.iloc[-1], atol=1e-4) for walk in walks) >= 7


@pytest.mark.parametrize("model", ["linear", "tide"])
def test_a_constant_column_stays_constant(model):
    found = forecast(hourly(90).assign(fee=0.1), 4, model, steps=3)
    assert (found.fee == 0.1).all()
    assert found.notna().all(axis=None)


def test_small_changes_on_a_huge_level_are_kept():
    series = pd.Series(1e9 + wave(132), stamps(132))
    np.testing.assert_allclose(forecast(series[:120]).y - 1e9, wave(132)[120:], atol=0.01)


def test_one_wild_value_does_not_blur_the_others():
    series = pd.Series(noise(240), stamps(240, "D"))
    series.iloc[40] = 1e9
    found = forecast(series, 3)
    assert (found.y_high - found.y_low).between(1, 6).all()


def test_seasonal_naive_needs_just_one_season():
    months = pd.Series(noise(14), stamps(14, "MS"))
    np.testing.assert_allclose(forecast(months, 3, "seasonal-naive").y, months[2:5], atol=1e-6)


def test_counts_that_rest_on_zero_are_not_forecast_below_it():
    sales = pd.Series(np.random.default_rng(0).poisson(0.5, 120), stamps(120, "D"))
    assert forecast(sales).y_low.min() == 0


def test_gaps_up_to_the_last_rows_leave_the_forecast_good():
    frame = hourly(412)
    holed = frame[:400].mask(np.random.default_rng(0).random((400, 2)) < 0.1)
    found = forecast(holed.drop(holed.index[380:395]))
    assert (found.load - frame.load[400:]).abs().mean() < 10
    assert "Missing values" in found.attrs["notes"][-1]


def test_rolling_forecasts_are_those_made_at_the_time(fitted):
    frame = hourly()
    frame.iloc[318:326, 0] = np.nan
    rolled = fitted.rolling(frame)
    assert rolled.origin.min() == frame.index[299]
    assert rolled.time.max() == frame.index[-1]
    at = rolled[(rolled.origin == frame.index[323]) & (rolled.column == "load")]
    np.testing.assert_allclose(at.forecast, fitted.predict(frame[:324]).load, rtol=1e-6)
    np.testing.assert_array_equal(at.actual, frame.load[324:336])
    with pytest.raises(SettingsError, match="has learned the rows"):
        fitted.rolling(frame, start=frame.index[200])


@pytest.mark.parametrize("coverage", [0.5, 0.8])
def test_intervals_hold_their_share_of_unseen_values(coverage):
    walk = pd.Series(noise(9000).cumsum(), stamps(9000))
    rolled = Forecaster("naive", 8, coverage=coverage).fit(walk[:6000]).rolling(walk, every=3)
    inside = rolled.actual.between(rolled.low, rolled.high).groupby(rolled.step).mean()
    np.testing.assert_allclose(inside, coverage, atol=0.06)


def test_a_model_of_several_tables_forecasts_another():
    teachers = [hourly(300), (3 * hourly(200) + 7).rename(columns=str.upper)]
    other = pd.Series(-40 + 2 * wave(317)[5:], stamps(312), name="flow")
    found = Forecaster("linear", 12).fit(teachers).predict(other[:300])
    np.testing.assert_allclose(found.flow, other[300:], atol=0.2)


def test_tide_uses_what_is_known_about_the_future():
    offer = (np.random.default_rng(0).random(608) < 0.3).astype(float)
    frame = pd.DataFrame({"sales": 20 + 10 * offer + noise(608), "offer": offer}, stamps(608))
    known = frame.assign(sales=frame.sales[:600])
    options = {"lookback": 24, "covariates": "offer", "recipe": {"rate": 0.01, "steps": 150}}
    model = Forecaster("tide", 8, **options).fit(known)
    assert (model.predict(known).sales - frame.sales[600:]).abs().mean() < 2
    with pytest.raises(DataError, match="covariates for 5 of the 8 steps"):
        model.predict(known[:-3])


def test_the_season_has_most_of_a_wave_and_the_trend_most_of_a_line():
    frame = pd.DataFrame({"wave": wave(200), "line": np.arange(200.0)}, stamps(200))
    parts = Forecaster("linear", 24).fit(frame).components(frame)
    assert shares(parts["wave"])["season"] > 0.95
    assert shares(parts["line"])["trend"] > 0.95


def test_an_interrupted_fit_goes_on_to_the_same_forecast(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    frame, options = hourly(120), {"steps": 12, "device": "cpu"}

    class Interrupting(progress.Display):
        def task(self, label, total):
            def advance(steps):
                if list(tmp_path.iterdir()):
                    raise KeyboardInterrupt

            return nullcontext(advance)

    with progress.shown_on(Interrupting()), pytest.raises(KeyboardInterrupt):
        Forecaster("tide", 4, **options).fit(frame, checkpoints=tmp_path / "out")
    resumed = Forecaster("tide", 4, **options).fit(frame, checkpoints=tmp_path / "out")
    expected = forecast(frame, 4, "tide", **options)
    pd.testing.assert_frame_equal(resumed.predict(frame), expected, check_exact=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda _: Forecaster("psfomer", 4), "Did you mean 'psformer'"),
        (lambda _: Forecaster("auto", 0), "horizon"),
        (lambda _: Forecaster("auto", 4, lokback=9), "Did you mean 'lookback'"),
        (lambda _: Forecaster("auto", 4).predict(hourly()), "not fitted"),
        (lambda _: forecast(noise(50)), "no times"),
        (lambda _: forecast(hourly(20), model="seasonal-naive"), "season of 24 steps"),
        (lambda _: forecast(hourly(4)), "has 4 rows"),
        (lambda _: forecast(hourly(40), model="psformer"), "27 rows to train on"),
        (lambda _: forecast(hourly(), model="psformer", covariates="heat"), "no covariates"),
        (lambda _: forecast(hourly(50).set_axis(["a", "a_low"], axis=1)), "two columns 'a_low'"),
        (lambda model: model.predict(hourly(50)), "reads the last 72"),
        (lambda model: model.predict(hourly()[["load"]]), "no values of heat"),
        (lambda model: model.predict(hourly().set_axis(stamps(400, "D"))), "steps of 1 day"),
    ],
)
def test_a_mistake_gets_a_plain_message(fitted, act, message):
    with pytest.raises(ForetickError, match=message):
        act(fitted)


@pytest.mark.slow
def test_the_path_from_raw_windows_exports_to_onnx(fitted):
    window = torch.tensor(hourly()[-72:].to_numpy())[None]
    times, file = torch.zeros(1, 84, dtype=torch.int64), io.BytesIO()
    module = copy.deepcopy(fitted.predictor).cpu()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (window, times), file, dynamo=False, input_names=["window"])
    found, *_ = onnxruntime.InferenceSession(file.getvalue()).run(None, {"window": window.numpy()})
    np.testing.assert_allclose(found[0], fitted.predict(hourly())[["load", "heat"]], rtol=1e-5)
