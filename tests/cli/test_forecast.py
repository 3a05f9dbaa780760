import json

import pandas as pd
import pytest

from tests.forecasting.samples import hourly


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hourly(150).to_csv("table.csv")
    return tmp_path / "table.csv"


def test_forecast_writes_the_steps_ahead_and_a_plot(cli, table):
    hourly(150).set_axis(["=1+1", "<b>heat</b>"], axis=1).to_csv(table)
    done = cli("forecast", table, "--horizon", 6, "--out", "next.csv", "--plot", "next.html")
    assert done.exit_code == 0, done.output
    written = pd.read_csv("next.csv")
    assert list(written)[:4] == ["time", "'=1+1", "'=1+1_low", "'=1+1_high"]
    assert (len(written), written.time[0]) == (6, "2021-01-10 06:00:00")
    page = table.with_name("next.html").read_text(encoding="utf-8")
    assert "Share of the season" in page
    assert "<b>heat</b>" not in page


def test_a_saved_forecaster_writes_the_same_file(cli, table):
    cli("forecast", table, "--horizon", 6, "--out", "first.csv", "--save", "model")
    assert cli("forecast", table, "--load", "model", "--out", "second.csv").exit_code == 0
    assert table.with_name("first.csv").read_bytes() == table.with_name("second.csv").read_bytes()


def test_train_on_forecasts_a_file_with_other_columns(cli, table):
    hourly(100).load.rename("flow").to_csv("other.csv")
    cli("forecast", "other.csv", "--train-on", table, "--horizon", 3, "--out", "next.csv")
    assert list(pd.read_csv("next.csv")) == ["time", "flow", "flow_low", "flow_high"]


def test_evaluate_prints_one_json_object_and_reads_a_config(cli, table):
    table.with_name("more.toml").write_text("horizon = 5\nlookback = 48\n", encoding="utf-8")
    done = cli("evaluate", table, "--model", "linear", "--config", "more.toml", "--json")
    scores = json.loads(done.stdout)
    assert (scores["windows"], scores["lookback"]) == (26, 48)
    assert scores["mse"] < scores["naive_mse"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out next.csv", "--horizon 24"),
        ("--out next.csv --horizon -1", "horizon"),
        ("--out next.csv --horizon 3 --model tyde", "Did you mean 'tide'"),
        ("--out next.csv --horizon 3 --covariate heat", "covariates for 0 of the 3"),
        ("--out next.csv --horizon 3 --load model", "Drop the training flags"),
        ("--out table.csv --horizon 3", "would be overwritten"),
        ("--out . --horizon 3", "is a folder"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(cli, table, flags, message):
    before = table.read_bytes()
    done = cli("forecast", table, *flags.split())
    assert (done.exit_code, list(table.parent.iterdir())) == (2, [table])
    assert message in done.stderr
    assert table.read_bytes() == before
