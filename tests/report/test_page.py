import lxml.html
import numpy as np
import pandas as pd

from foretick.report.content import Chart, Section
from foretick.report.figures import figure_of, thin
from foretick.report.page import render


def long_curve(count):
    walk = np.random.default_rng(0).normal(size=count).cumsum()
    return pd.DataFrame({"equity": walk}, pd.date_range("2015", periods=count, freq="min"))


def test_thinning_keeps_the_ends_and_the_extremes():
    curve = long_curve(100_000)
    kept = thin(curve)
    assert len(kept) < 2_000
    assert {curve.index[0], curve.index[-1], *curve.idxmax(), *curve.idxmin()} <= set(kept.index)


def test_a_million_points_make_a_page_little_larger_than_ten():
    few, many = (
        len(render("", "", [Section("", charts=[Chart("", "line", long_curve(count))])]))
        for count in (10, 1_000_000)
    )
    assert many - few < 100_000


def test_low_and_high_columns_become_one_band_and_gaps_are_left_out():
    data = pd.DataFrame({"y": [1, 2, 3], "y_low": [np.nan, 1, 2], "y_high": [np.inf, 3, 4]})
    low, high, line = figure_of(Chart("", "line", data))["data"]
    assert (low["y"], high["y"], line["y"]) == ([1, 2], [3, 4], [1, 2, 3])
    assert high["fill"] == "tonexty"


def test_a_tables_index_is_shown_unless_it_only_counts_rows():
    table = pd.DataFrame({"Profit": [1234.5, np.nan], "Error": [0.00012345, 2.0]})

    def cells(table):
        page = lxml.html.fromstring(render("", "", [Section("", table=table)]))
        return [cell.text for cell in page.iter("td")]

    assert cells(table) == ["1,234.50", "0.0001234", "n/a", "2.00"]
    assert cells(table.rename_axis("Fold"))[::3] == ["0", "1"]
