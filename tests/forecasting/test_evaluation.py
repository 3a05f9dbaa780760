import numpy as np
import pytest

from foretick.errors import ForetickError
from foretick.forecasting.evaluation import evaluate_table
from tests.forecasting.samples import hourly


def test_the_naive_score_is_the_one_computed_by_hand():
    frame = hourly(200)
    frame.iloc[190, 0] = np.nan
    standard = (frame - frame[:140].mean()) / frame[:140].std(ddof=0)
    rows = standard.to_numpy()
    errors = np.array([rows[at : at + 10] - rows[at - 1] for at in range(160, 191)])
    scores = evaluate_table(frame, {"model": "naive", "horizon": 10})
    assert scores["windows"] == 31
    assert scores["mse"] == pytest.approx(np.nanmean(errors**2), rel=1e-5)
    assert scores["mae"] == scores["naive_mae"] == pytest.approx(np.nanmean(abs(errors)), rel=1e-5)


@pytest.mark.parametrize("model", ["linear", "psformer"])
def test_the_test_rows_choose_nothing(model):
    frame, options = hourly(200), {"model": model, "horizon": 6, "steps": 4, "lookback": 48}
    changed = frame.copy()
    changed.iloc[160:] *= -3
    first, second = (evaluate_table(each, options, device="cpu") for each in (frame, changed))
    assert first["validation_mse"] == second["validation_mse"]
    assert first["mse"] != second["mse"]


def test_zero_shot_learns_nothing_from_the_tested_table():
    options = {"model": "linear", "horizon": 6, "lookback": 48}
    first, second = (
        evaluate_table(each, options, train_on=[hourly(300)])
        for each in (hourly(200), hourly(250).load)
    )
    assert first["validation_mse"] == second["validation_mse"]
    assert first["mse"] < 0.1 * first["naive_mse"]


@pytest.mark.parametrize(
    ("split", "horizon", "message"),
    [
        ("ett-hour", 6, "needs 14,400"),
        ("ratio", 41, "40 rows to test on"),
        ("ration", 6, "'ratio'"),
    ],
)
def test_a_split_that_cannot_be_made_gets_a_plain_message(split, horizon, message):
    with pytest.raises(ForetickError, match=message):
        evaluate_table(hourly(200), {"model": "naive", "horizon": horizon}, split=split)


@pytest.mark.parametrize(
    ("name", "split", "expected"),
    [
        ("ETTh1", "ett-hour", (2785, 1.2944, 0.7132)),
        ("exchange_rate", "ratio", (1422, 0.0811, 0.1964)),
    ],
)
def test_the_naive_scores_on_the_papers_sets_are_the_known_ones(data, name, split, expected):
    path = data / "ltsf" / f"{name}.csv.gz"
    scores = evaluate_table(path, {"model": "naive", "horizon": 96}, split=split)
    assert (scores["windows"], scores["mse"], scores["mae"]) == pytest.approx(expected, abs=5e-5)


@pytest.mark.slow
def test_the_intervals_cover_about_four_fifths_of_etth1(data):
    path = data / "ltsf" / "ETTh1.csv.gz"
    scores = evaluate_table(path, {"model": "linear", "horizon": 96}, split="ett-hour")
    assert 0.75 <= scores["coverage"] <= 0.85
