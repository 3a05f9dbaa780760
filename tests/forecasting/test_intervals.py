import pytest
import torch

from foretick.forecasting.intervals import Misses, half_widths

EVEN = torch.linspace(0, 1, 1001)[:, None, None]


def misses(size, plain):
    """Spread evenly up to `size`, where repeating the last season misses by up to `plain`."""
    return Misses(size * EVEN, torch.tensor([size]) / plain)


def width(held_out, learned):
    return half_widths(held_out, learned, 0.8).item()


def test_windows_learned_by_heart_do_not_narrow_an_interval():
    assert width(misses(1.0, 2), misses(0.01, 2)) == pytest.approx(0.8, abs=0.01)


def test_windows_that_never_moved_do_not_narrow_an_interval():
    assert width(misses(1.0, 2), misses(0.0, 0)) == pytest.approx(0.8, abs=0.01)


def test_a_calm_validation_stretch_is_widened_by_a_wilder_past():
    assert width(misses(1.0, 2), misses(3.0, 6)) == pytest.approx(1.8, abs=0.01)
