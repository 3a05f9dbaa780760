import pytest

from foretick.errors import DataError
from tests.trading.hand_made import QUIET, bars_of, exits, happened, played

LONG, SHORT = (1, 95, 105), (-1, 105, 95)
WIDE_RISE, WIDE_FALL = (100, 106, 94, 102), (100, 106, 94, 98)


def test_a_long_opens_at_the_ask_and_closes_at_the_bid():
    outcome = played([QUIET, (102, 103, 101, 102)], {0: 1, 1: 0})
    trade = outcome.trades.iloc[0]
    assert (trade.side, trade.open_price, trade.close_price, trade.profit) == (
        "buy",
        100.1,
        102,
        19,
    )
    assert (trade.reason, outcome.spread_paid) == ("signal", 1)


def test_a_short_opens_at_the_bid_and_closes_at_the_ask():
    trade = played([QUIET, (98, 99, 97, 98)], {0: -1, 1: 0}).trades.iloc[0]
    assert (trade.side, trade.open_price, trade.close_price, trade.profit) == (
        "sell",
        100,
        98.1,
        19,
    )


def test_equity_values_a_short_at_the_ask():
    assert list(played([QUIET] * 2, {0: -1}).equity.iloc[0]) == [10_000, 9_999]


def test_a_position_left_open_is_closed_at_the_last_close():
    outcome = played([QUIET, (100, 104, 99, 103)], {0: 1})
    assert exits(outcome) == [(103, "end_of_test")]
    assert list(outcome.equity.iloc[-1]) == [10_029, 10_029]


@pytest.mark.parametrize(
    ("order", "bar", "expected"),
    [
        (LONG, (100, 101, 95, 100), (95, "stop_loss")),
        (LONG, (100, 101, 95.01, 100), (100, "end_of_test")),
        (LONG, (100, 105, 99, 100), (105, "take_profit")),
        (LONG, (100, 104.99, 99, 100), (100, "end_of_test")),
        (SHORT, (100, 104.9, 99, 100), (105, "stop_loss")),
        (SHORT, (100, 104.89, 99, 100), (100.1, "end_of_test")),
        (SHORT, (100, 101, 94.9, 100), (95, "take_profit")),
        (SHORT, (100, 101, 94.91, 100), (100.1, "end_of_test")),
    ],
)
def test_a_touch_of_the_closing_side_fills_a_level(order, bar, expected):
    assert exits(played([QUIET, bar], {0: order})) == [expected]


def test_a_level_can_fill_on_the_bar_of_its_entry():
    trade = played([(100, 101, 94, 100), QUIET], {0: LONG}).trades.iloc[0]
    assert (trade.close_time, trade.close_price) == (trade.open_time, 95)


@pytest.mark.parametrize(
    ("order", "gap", "realistic", "level", "reason"),
    [
        (LONG, 90, 90, 95, "stop_loss"),
        (LONG, 110, 110, 105, "take_profit"),
        (SHORT, 110, 110.1, 105, "stop_loss"),
        (SHORT, 90, 90.1, 95, "take_profit"),
    ],
)
def test_a_gap_fills_at_the_open_or_in_mt5_mode_at_the_level(order, gap, realistic, level, reason):
    bars = [QUIET, (gap, 120, 80, gap)]
    assert exits(played(bars, {0: order})) == [(realistic, reason)]
    assert exits(played(bars, {0: order}, fills="mt5")) == [(level, reason)]


def test_a_gap_reaches_the_old_stop_before_a_new_order_can_move_it():
    outcome = played([QUIET, (90, 91, 89, 90)], {0: LONG, 1: (1, 80, None)})
    assert exits(outcome) == [(90, "stop_loss"), (90, "end_of_test")]


@pytest.mark.parametrize("order", [LONG, SHORT])
@pytest.mark.parametrize("bar", [WIDE_RISE, WIDE_FALL])
def test_the_stop_wins_a_bar_that_touches_both_levels(order, bar):
    assert exits(played([QUIET, bar], {0: order})) == [(order[1], "stop_loss")]


@pytest.mark.parametrize("order", [LONG, SHORT])
@pytest.mark.parametrize(
    ("before", "bar", "first"),
    [
        (QUIET, WIDE_RISE, 95),
        (QUIET, WIDE_FALL, 105),
        ((99, 101, 99, 100), (100, 106, 94, 100), 105),
        ((101, 101, 99, 100), (100, 106, 94, 100), 95),
    ],
)
def test_mt5_mode_follows_the_terminals_order_of_ticks(order, before, bar, first):
    assert exits(played([before, bar], {0: order}, fills="mt5"))[0][0] == first


@pytest.mark.parametrize(
    ("order", "halves", "reason"),
    [
        (LONG, [(100, 106, 99, 100), (100, 101, 94, 102)], "take_profit"),
        (LONG, [(100, 101, 94, 100), (100, 106, 99, 102)], "stop_loss"),
        (SHORT, [(100, 101, 94, 100), (100, 106, 99, 102)], "take_profit"),
        (LONG, [WIDE_RISE, QUIET], "stop_loss"),
        (LONG, [(100, 106, 99, 100), QUIET], "stop_loss"),
    ],
)
def test_finer_bars_decide_only_where_they_show_both_levels_apart(order, halves, reason):
    finer = bars_of([QUIET, QUIET, *halves], freq="30min")
    assert exits(played([QUIET, WIDE_RISE], {0: order}, finer=finer))[0][1] == reason


@pytest.mark.parametrize(
    "finer",
    [
        bars_of([QUIET] * 2),
        bars_of([QUIET] * 4, "2020-01-06", "30min"),
        bars_of([(50, 51, 49, 50)] * 4, freq="30min"),
    ],
)
def test_finer_bars_that_are_not_of_this_market_are_refused(finer):
    with pytest.raises(DataError, match="--finer"):
        played([QUIET] * 2, {0: 1}, finer=finer)


def test_a_bar_without_a_row_keeps_the_levels_and_an_empty_level_removes_them():
    bars = [QUIET, QUIET, (100, 101, 94, 100)]
    assert exits(played(bars, {0: LONG})) == [(95, "stop_loss")]
    assert exits(played(bars, {0: LONG, 1: 1})) == [(100, "end_of_test")]


@pytest.mark.parametrize("fills", ["realistic", "mt5"])
@pytest.mark.parametrize("order", [(1, 100.5, None), (1, None, 99.5), (-1, 100.05, None)])
def test_a_level_on_the_wrong_side_opens_nothing_and_is_reported(order, fills):
    outcome = played([QUIET] * 2, {0: order}, fills=fills)
    assert outcome.trades.empty
    assert happened(outcome) == {"level_on_wrong_side": 1}
    assert "already reached" in outcome.notes[0]


def test_a_stop_moved_past_the_price_closes_at_the_price_not_the_stop():
    assert exits(played([QUIET] * 3, {0: 1, 1: (1, 110, None)}, fills="mt5")) == [(100, "signal")]


def test_a_new_level_inside_the_stops_level_is_moved_out_to_it():
    bars = [(100, 101, 99, 100), (100, 102, 99, 100)]
    outcome = played(bars, {0: (1, 99.5, 100.5)}, symbol={"stops_level": 200})
    assert exits(outcome) == [(102, "take_profit")]
    assert happened(outcome) == {"level_moved_out": 2}


def test_a_level_that_the_price_has_come_near_stays():
    outcome = played([QUIET, (96, 97, 95, 96)], {0: LONG, 1: LONG}, symbol={"stops_level": 200})
    assert exits(outcome) == [(95, "stop_loss")]


@pytest.mark.parametrize(
    ("asked", "held", "event"),
    [(0.257, 0.25, "rounded_lots"), (-0.09, 0, "under_minimum_lot"), (7, 5, "capped_lots")],
)
def test_lots_that_the_broker_would_refuse_are_cut_down_and_reported(asked, held, event):
    outcome = played([QUIET] * 2, {0: asked}, symbol={"volume_min": 0.1, "volume_max": 5})
    assert (outcome.positions[0], happened(outcome)) == (held, {event: 1})


def test_a_change_under_the_minimum_lot_is_not_traded():
    outcome = played([QUIET] * 2, {0: 0.5, 1: 0.55}, symbol={"volume_min": 0.1})
    assert (list(outcome.positions), happened(outcome)) == ([0.5, 0.5], {"under_minimum_lot": 1})


def test_a_repeated_target_trades_once():
    outcome = played([QUIET] * 3, {0: 0.3, 1: 0.1 + 0.2, 2: 0.3})
    assert (len(outcome.deals), happened(outcome)) == (2, {})


RISING = [(100 + 10 * bar, 101 + 10 * bar, 99 + 10 * bar, 100 + 10 * bar) for bar in range(4)]


def test_netting_averages_the_entry():
    trades = played(RISING, {0: 1, 1: 4, 2: 2, 3: 0}, spread=0).trades
    assert trades[["lots", "open_price", "profit"]].values.tolist() == [
        [2, 107.5, 250],
        [2, 107.5, 450],
    ]


def test_hedging_closes_the_oldest_ticket_first():
    trades = played(RISING, {0: 1, 1: 4, 2: 2, 3: 0}, spread=0, hedging=True).trades
    assert trades[["lots", "open_price", "profit"]].values.tolist() == [
        [1, 100, 200],
        [1, 110, 100],
        [2, 110, 400],
    ]


@pytest.mark.parametrize("hedging", [False, True])
def test_a_reversal_closes_and_then_opens(hedging):
    deals = played(RISING[:2], {0: 1, 1: -2}, hedging=hedging).deals
    assert deals[["side", "entry", "lots"]].values.tolist() == [
        ["buy", "in", 1],
        ["sell", "out", 1],
        ["sell", "in", 2],
        ["buy", "out", 2],
    ]


def test_an_entry_without_the_margin_is_refused_but_its_close_is_made():
    outcome = played([QUIET] * 2, {0: 9, 1: -11}, leverage=1)
    assert (list(outcome.positions), happened(outcome)) == ([9, 0], {"refused_for_margin": 1})


@pytest.mark.parametrize(
    ("order", "bar", "expected"),
    [
        (50, (100, 101, 70, 100), (85, "stop_out")),
        (-50, (100, 130, 99, 100), (115, "stop_out")),
        (50, (70, 101, 70, 100), (70, "stop_out")),
        ((50, 90, None), (100, 101, 70, 100), (90, "stop_loss")),
        ((50, 80, None), (100, 101, 70, 100), (85, "stop_out")),
        ((50, None, 105), (100, 106, 70, 100), (85, "stop_out")),
    ],
)
def test_the_stop_out_closes_where_equity_is_half_the_margin(order, bar, expected):
    # The margin is 5,000, so 7,500 may be lost: 15.00 at 500 for each 1.00.
    assert exits(played([QUIET, bar], {0: order}, leverage=10, spread=0)) == [expected]


def test_a_hedging_stop_out_closes_the_worst_ticket_and_keeps_what_the_margin_carries():
    bars = [QUIET, RISING[1], (110, 110, 89, 100)]
    trades = played(bars, {0: 10, 1: 50}, leverage=10, spread=0, hedging=True).trades
    assert trades[["lots", "close_price", "reason"]].values.tolist() == [
        [40, 93.4, "stop_out"],
        [10, 100, "end_of_test"],
    ]
