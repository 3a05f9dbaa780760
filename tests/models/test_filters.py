import pytest
import torch

from foretick.models.filters import Ridge, classical_filters, window_products
from foretick.models.mixing import choose_shares, error_products, towards_equal
from foretick.training.device import seeded


def windows_of(series, size):
    return torch.cat([each.unfold(0, size, 1) for each in series if len(each) >= size])


@pytest.fixture
def series():
    with seeded(0):
        return [torch.randn(rows, dtype=torch.float64).cumsum(0) for rows in (90, 11, 5, 40)]


def test_the_quick_products_are_the_plain_ones(series):
    windows = windows_of(series, 11)
    torch.testing.assert_close(window_products(series, 8, 3), windows[:, :8].T @ windows)


@pytest.mark.parametrize("from_last", [False, True])
def test_ridge_is_penalised_least_squares_on_centred_windows(series, from_last):
    past, future = windows_of(series, 11).split([8, 3], dim=1)
    anchor = past[:, -1:] if from_last else past.mean(1, keepdim=True)
    inputs = past - anchor
    penalty = 0.1 * inputs.square().sum() / 8 * torch.eye(8)
    weights = torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ (future - anchor))
    found = Ridge(window_products(series, 8, 3), from_last, torch.arange(3)).solve(0.1)
    torch.testing.assert_close(past @ found, anchor + inputs @ weights)


@pytest.mark.parametrize(("lookback", "season"), [(1, 1), (2, 7), (7, 7), (8, 7), (720, 24)])
def test_every_classical_rule_keeps_a_constant(lookback, season):
    for rule in classical_filters(lookback, 5, season):
        torch.testing.assert_close(rule.sum(0), torch.ones(5, dtype=torch.float64))


def shares_for(errors, rows):
    products = error_products(errors[:, :, None], torch.zeros(len(errors), 1))
    return choose_shares(products[None], torch.tensor([0]), rows, evidence=6)[0].tolist()


def test_errors_that_cancel_are_mixed():
    errors = torch.tensor([[3.0, 1, -1], [-3, -1, 1]])
    assert shares_for(errors, rows=100) == [0, 0.5, 0.5]


def test_a_small_gain_is_believed_only_over_many_rows():
    errors = torch.tensor([[1.0, 0.98], [-1, -0.98]])
    assert (shares_for(errors, rows=50), shares_for(errors, rows=5000)) == ([1, 0], [0, 1])


def test_shares_become_equal_only_where_that_costs_little():
    close, far = torch.tensor([[1, 1], [1, 1.1]]), torch.tensor([[1, 1], [1, 900.0]])
    shares = torch.tensor([[1.0, 0], [1, 0]], dtype=torch.float64)
    found = towards_equal(shares, torch.stack([close, far]).double(), allowance=0.05)
    assert found.tolist() == [[0.5, 0.5], [1, 0]]
