import json

import numpy as np
import pandas as pd
import pytest

from foretick.deploy.compare import compare
from foretick.errors import DataError
from foretick.pipeline import testing
from foretick.pipeline.folder import Run
from tests.helpers import write_export
from tests.trading.histories import report_rows, write_html


@pytest.fixture(scope="module")
def outcome(quick_run):
    return testing.Test(Run.open(quick_run)).outcome


def report_of(deals, path):
    table = deals.assign(time=deals["time"].dt.strftime("%Y.%m.%d %H:%M:03"))
    columns = ["time", "side", "entry", "lots", "price", "commission", "swap", "profit"]
    rows = report_rows(table[columns].to_numpy().tolist(), 10_000.0)
    rows[3][0] = "2000.01.01 00:00:00"  # The deposit comes first.
    return write_html(path, rows)


def test_our_own_deals_agree_with_themselves(quick_run, outcome, tmp_path, cli):
    report = report_of(outcome.deals, tmp_path / "report.html")
    bars = write_export(outcome.venue.bars, tmp_path / "bars.csv")
    ran = cli(
        "compare", quick_run, report, "--bars", bars, "--json", "--out", tmp_path / "both.csv"
    )
    found = json.loads(ran.stdout)
    assert found["same"] == len(pd.read_csv(tmp_path / "both.csv")) > 3
    assert (found["first_difference"], found["worst_slippage_points"]) == (None, 0)
    assert found["net_profit"]["terminal"] == found["net_profit"]["ours"]
    assert "terminal 10, ours 10" in cli("compare", quick_run, report, "--bars", bars).stdout


def test_missed_trades_slippage_and_real_costs_are_found(quick_run, outcome, tmp_path):
    deals = outcome.deals.copy()
    deals["price"] = (deals["price"] + np.where(deals["side"] == "buy", 3e-5, -3e-5)).round(5)
    deals["commission"] = -4 * deals["lots"]
    missed = deals["time"].unique()[1]
    report = report_of(deals[deals["time"] != missed], tmp_path / "report.html")
    found = compare(quick_run, report, outcome.venue.bars).summary
    assert found["missed"] >= 1 and found["extra"] == 0
    assert pd.Timestamp(found["first_difference"]) == missed
    assert found["mean_slippage_points"] == 3
    assert found["round_trip_points"] == {"terminal": 16, "ours": 10}
    assert found["commission_per_lot"] == {"terminal": 4, "ours": 0}


@pytest.mark.parametrize(
    ("column", "shift", "cause"),
    [("price", 0.05, "lie outside the bars"), ("time", pd.Timedelta(days=900), "cover them")],
)
def test_a_report_of_other_prices_or_dates_is_refused(
    quick_run, outcome, tmp_path, column, shift, cause
):
    report = report_of(
        outcome.deals.assign(**{column: outcome.deals[column] + shift}), tmp_path / "r.html"
    )
    with pytest.raises(DataError, match=cause):
        compare(quick_run, report, outcome.venue.bars)
