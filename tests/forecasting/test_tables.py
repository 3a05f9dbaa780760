import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from foretick.errors import ForetickError
from foretick.forecasting.series import filled
from foretick.forecasting.settings import ForecastSettings
from foretick.forecasting.tables import read_table
from tests.forecasting.samples import as_long, hourly, noise, wave


def read(frame, **options):
    return read_table(frame, ForecastSettings(horizon=6, **options))


def test_missing_rows_missing_cells_and_repeats_are_mended_and_reported():
    frame = hourly(60).assign(site="north")
    frame.iloc[30, 0] = np.nan
    table = read(pd.concat([frame.drop(frame.index[10:13]), frame[50:51]]))
    (series,) = table.series(separate=False)
    assert list(series.times) == list(frame.index)
    assert table.notes == [
        "Left out columns without numbers: site.",
        "Rows averaged with another in the same time step: 1.",
        "Time steps without a row, taken as missing values: 3.",
        "Missing values, filled from earlier rows and not scored: 4 in load, 3 in heat.",
    ]


def test_a_column_that_begins_late_costs_the_others_no_rows():
    frame = hourly(100)
    frame.iloc[:70, 1] = np.nan
    assert [len(each) for each in read(frame).series(separate=False)] == [100, 30]
    assert read(frame).notes[0].endswith("from their first value on: heat.")


def test_numbers_serve_as_ids():
    long = as_long(hourly(20)).replace({"load": 7, "heat": 12}).astype({"unique_id": int})
    assert list(read(long).columns) == ["7", "12"]


def test_one_stray_date_does_not_open_a_huge_gap():
    frame = hourly(50)
    frame.index = frame.index.delete(0).insert(0, pd.Timestamp("1990-01-01"))
    assert len(read(frame).columns["load"]) == 50


@pytest.mark.parametrize(("blank", "rows"), [(2, 50), (6, 44)])
def test_blank_closing_rows_are_the_future_only_if_they_can_hold_it(blank, rows):
    frame = hourly(50)
    frame.iloc[-blank:] = np.nan
    assert len(read(frame).columns["load"]) == rows


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (hourly(1), {}, "two different times"),
        (hourly(9), {"columns": ("laod",)}, "Did you mean 'load'"),
        (hourly(9).assign(site="x"), {"covariates": ("site",)}, "holds no numbers"),
        (hourly(9).assign(site="x")[["site"]], {}, "no column of numbers"),
        (hourly(9) * 1e200, {}, "values beyond"),
        (as_long(hourly(9)).rename(columns={"unique_id": "shop"}), {}, "Rename that column"),
        (pd.concat([hourly(9).assign(shop=1), hourly(9).assign(shop=2)]), {}, "each 'shop'"),
    ],
)
def test_an_unusable_table_gets_a_plain_message(frame, options, message):
    with pytest.raises(ForetickError, match=message):
        read(frame, **options)


@given(arrays(float, (30, 1), elements=st.floats(-9, 9) | st.just(np.nan)), st.integers(1, 29))
def test_later_rows_never_change_how_a_gap_is_filled(values, cut):
    values[0] = 0
    np.testing.assert_array_equal(filled(values[:cut], 4), filled(values, 4)[:cut])
    assert np.isfinite(filled(values, 4)).all()


def test_a_gap_follows_the_season_only_where_there_is_one():
    whole = np.column_stack([wave(300), noise(300).cumsum()])
    holed = whole.copy()
    holed[200:230] = np.nan
    mended = filled(holed, 24)
    np.testing.assert_allclose(mended[:, 0], whole[:, 0], atol=1e-9)
    assert (mended[200:230, 1] == whole[199, 1]).all()
