import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foretick.agent.outlook import View
from foretick.agent.sizing import NEAREST_STOP, Terms, account_of

TERMS = Terms(
    risk=0.01,
    max_lots=100,
    volume_min=0.01,
    volume_step=0.01,
    point=1e-5,
    tick=1e-5,
    commission=3.5,
    margin_share=0.01,
    margin_fixed=0,
)


def number(value):
    return torch.tensor([value], dtype=torch.float64)


def full_position(equity, atr):
    view = View(*[None] * len(View._fields))._replace(close=number(1.1), atr=number(atr))
    fields = torch.tensor(
        [[0, equity, equity, 0, 0, equity, equity, 1e5, 1e-4]], dtype=torch.float64
    )
    return (float(each) for each in TERMS.full_position(view, account_of(fields), 6))


@given(equity=st.floats(100, 1e7), atr=st.floats(1e-5, 0.02))
def test_the_full_position_keeps_within_budget_and_margin(equity, atr):
    lots, stop = full_position(equity, atr)
    assert lots * ((stop + 1e-4) * 1e5 + 7) <= 0.01 * equity * (1 + 1e-9)
    assert lots * 1100 <= equity
    assert NEAREST_STOP * atr <= stop <= 6 * atr


def test_the_stop_comes_in_so_that_a_small_account_can_hold_the_minimum_lot():
    lots, stop = full_position(equity=400, atr=0.001)
    assert lots >= 0.01
    assert stop < 0.004


@pytest.mark.parametrize(
    ("wish", "held", "expected"),
    [
        (0.002, 0, 0),
        (0.003, 0, 0.01),
        (-0.054, 0, -0.05),
        (0.0555, 0.05, 0.05),
        (0.057, 0.05, 0.06),
    ],
)
def test_wishes_round_to_the_lot_step_and_a_near_tie_keeps_the_position(wish, held, expected):
    assert float(TERMS.whole_lots(number(wish), number(held))) == pytest.approx(expected)
