import numpy as np
import pytest

from foretick.evidence.overfitting import deflated_sharpe, expected_best, overfitting_probability


def noise(seed, trials=30):
    return np.random.default_rng(seed).normal(size=(500, trials))


def test_the_expected_best_agrees_with_a_simulation():
    best = np.random.default_rng(0).normal(size=(4_000, 100)).max(axis=1).mean()
    assert expected_best(100) == pytest.approx(best, abs=0.05)


def test_the_best_of_many_lucky_trials_is_deflated():
    best = noise(0)[:, noise(0).mean(axis=0).argmax()]
    assert deflated_sharpe(best) > 0.95
    assert deflated_sharpe(best, trials=1_000) < 0.5
    assert max(deflated_sharpe(noise(seed)) for seed in range(20)) < 0.95


def test_choosing_among_noise_overfits_about_half_the_time():
    chances = [overfitting_probability(noise(seed)) for seed in range(20)]
    assert np.mean(chances) == pytest.approx(0.5, abs=0.12)


def test_a_real_winner_is_neither_deflated_nor_overfitted():
    daily = noise(0)
    daily[:, 3] += 0.35
    assert deflated_sharpe(daily) > 0.95 > deflated_sharpe(daily, chosen=4)
    assert overfitting_probability(daily) < 0.02


def test_too_little_data_gives_no_figure_and_idle_trials_no_preference():
    assert deflated_sharpe(noise(0)[:3]) is overfitting_probability(noise(0, trials=1)) is None
    assert deflated_sharpe(np.zeros((100, 4))) == 0
    assert overfitting_probability(np.zeros((100, 4))) == 0.5
