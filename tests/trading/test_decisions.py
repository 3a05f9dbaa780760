import numpy as np
import pandas as pd
import pytest

from foretick.errors import DataError
from foretick.trading.backtest import replay
from foretick.trading.decisions import read_decisions
from tests.trading.hand_made import QUIET, happened, venue_of


def replayed(lots, start=0):
    """`lots` is a list of (time of day, lots); the bars open at 10:00, 11:00, 12:00 and 13:00."""
    times = pd.to_datetime([f"2024-01-08 {time}" for time, _ in lots], format="ISO8601")
    table = pd.DataFrame({"lots": [size for _, size in lots]}, times, dtype=float)
    outcome = replay(venue_of([QUIET] * 4), table, start, 4)
    return list(outcome.positions), happened(outcome)


@pytest.mark.parametrize("time", ["10:30", "10:00:00.000000001"])
def test_a_row_between_two_stamps_waits_for_the_next_open(time):
    assert replayed([(time, 1)]) == ([0, 1, 1, 1], {"rows_between_bars": 1})


def test_the_last_row_for_an_open_wins_and_rows_need_no_order():
    rows = [("12:00", 0), ("11:00", 1), ("11:00", 2)]
    assert replayed(rows) == ([0, 2, 0, 0], {"rows_superseded": 1})


def test_rows_outside_the_test_are_counted():
    rows = [("09:00", 1), ("10:00", 2), ("12:00", 3), ("13:30", 4)]
    assert replayed(rows, start=1) == ([0, 3, 3], {"rows_outside_test": 3})
    assert replayed(rows[:2], start=1) == ([0, 0, 0], {"rows_outside_test": 2})


def test_a_row_without_lots_changes_nothing():
    rows = [("10:00", np.nan), ("11:00", 1), ("12:00", np.nan), ("13:00", 0)]
    assert replayed(rows) == ([0, 1, 1, 0], {"rows_without_lots": 2})
    assert replayed(rows[1:]) == ([0, 1, 1, 0], {"rows_without_lots": 1})


def test_no_rows_make_no_trades():
    assert replayed([]) == ([0, 0, 0, 0], {})


def test_decisions_for_another_period_are_refused():
    with pytest.raises(DataError, match="same period"):
        replayed([("15:00", 1)])


CLEAN = pd.DataFrame(
    {"lots": [0.5, -1.0], "stop_loss": [99.5, np.nan], "take_profit": [np.nan, 98.25]},
    pd.DatetimeIndex(["2024-01-18 10:00", "2024-01-18 11:00"], name="time"),
)


@pytest.mark.parametrize(
    "text",
    [
        "time,lots,stop_loss,take_profit\n"
        "2024-01-18 10:00:00,0.5,99.5,\n2024-01-18 11:00:00,-1,,98.25\n",
        "\ufeffTime;TP;Lots;Stop Loss;Note\r\n"
        "18.01.2024 11:00;98,25;-1;;b\r\n18.01.2024 10:00;;0,5;99,5;a\r\n",
    ],
)
def test_a_file_reads_the_same_after_a_spreadsheet(text, tmp_path):
    (tmp_path / "orders.csv").write_bytes(text.encode())
    read = read_decisions(tmp_path / "orders.csv")
    pd.testing.assert_frame_equal(read, CLEAN, check_index_type=False)


@pytest.mark.parametrize(
    "table",
    [
        CLEAN.reset_index(),
        CLEAN.reset_index().astype({"time": str}),
        CLEAN.tz_localize("UTC"),
        CLEAN.astype(object),
        CLEAN.convert_dtypes(),
    ],
)
def test_frames_in_other_forms_read_the_same(table):
    pd.testing.assert_frame_equal(read_decisions(table), CLEAN, check_index_type=False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.rename(columns={"lots": "signal"}), "no column lots; it has signal"),
        (CLEAN.rename(columns={"stop_loss": "stop_price"}), "'stop_price'"),
        (CLEAN.assign(SL=1), "two columns for stop_loss"),
        (CLEAN.assign(lots=["buy", "1"]), "lots 'buy' at 2024-01-18 10:00:00"),
        (CLEAN.assign(lots=[1, -np.inf]), "lots -inf at 2024-01-18 11:00:00"),
        (CLEAN.assign(take_profit=-1), "take_profit -1 at"),
        (CLEAN.reset_index(drop=True), "not indexed by time"),
        (CLEAN.set_axis([CLEAN.index[0], pd.NaT]), "no time in row 2"),
    ],
)
def test_a_bad_table_gets_one_message_that_says_where(table, message):
    with pytest.raises(DataError, match=message):
        read_decisions(table)
