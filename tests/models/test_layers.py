import numpy as np
import pandas as pd
import pytest
import torch

from foretick.models.calendar import WHOLE_CALENDAR, KnownInputs
from foretick.models.layers import Patches, RecentPool, RevIN, moving_mean_matrix
from foretick.models.spectra import complex_matmul


def test_revin_standardises_each_window_and_undoes_itself():
    revin, window = RevIN(affine=3), 50 + 7 * torch.randn(4, 30, 3)
    normal, _ = revin(window)
    torch.testing.assert_close(normal.std(1, correction=0), torch.ones(4, 3))
    torch.nn.init.uniform_(revin.scale, 0.5, 2)
    torch.nn.init.uniform_(revin.shift, -1, 1)
    normal, seen = revin(window)
    torch.testing.assert_close(revin.restore(normal, seen), window)
    parts = revin.restore_parts(normal / 2, normal / 4, normal / 4, seen)
    torch.testing.assert_close(parts.sum(1), window)


def test_revin_can_take_its_moments_from_the_newest_steps():
    _, seen = RevIN(recent=2)(torch.tensor([[[100.0], [1.0], [3.0]]]))
    assert seen.mean.item() == 2


def test_an_even_moving_mean_repeats_the_first_value_once_more_than_the_last():
    values = torch.tensor([4.0, 0, 8, 0, 12])
    assert (moving_mean_matrix(5, 4) @ values).tolist() == [3, 4, 3, 5, 8]


def test_the_pool_keeps_the_newest_steps_and_averages_older_ones():
    pooled = RecentPool(10)(torch.arange(10.0).reshape(1, 10, 1))
    assert pooled.flatten().tolist() == [0.5, 3.5, 6.5, 8, 9]


def test_patches_cover_every_step_and_end_at_the_newest():
    assert Patches(5, 3, 3)(torch.arange(5)).tolist() == [[0, 0, 1], [2, 3, 4]]
    assert Patches(4, 4, 2, extend=2)(torch.arange(4)).tolist() == [[0, 1, 2, 3], [2, 3, 3, 3]]


def test_the_calendar_agrees_with_pandas_from_1901_to_2099():
    stamps = pd.date_range("1901-01-01", "2099-12-31", freq="1001h", unit="s")
    wanted = np.stack(
        [
            stamps.hour / 23,
            stamps.day_of_week / 6,
            (stamps.day - 1) / 30,
            (stamps.day_of_year - 1) / 365,
        ]
    )
    found = KnownInputs(WHOLE_CALENDAR, 0)(torch.tensor(stamps.asi8)[None], None)
    np.testing.assert_allclose(found[0].T, wanted - 0.5, atol=1e-6)


def test_missing_covariates_are_refused():
    with pytest.raises(ValueError, match="2 covariates"):
        KnownInputs((), 2)(torch.zeros(1, 3, dtype=torch.int64), None)


def test_complex_products_agree_with_torch():
    left, right = torch.randn(3, 2, 4, 5), torch.randn(3, 2, 5, 6)
    wanted = torch.complex(*left.unbind(1)) @ torch.complex(*right.unbind(1))
    torch.testing.assert_close(torch.complex(*complex_matmul(left, right).unbind(1)), wanted)
