import pytest

from foretick.training.recipe import Recipe, Schedule


@pytest.mark.parametrize(
    ("recipe", "steps"),
    [
        (Recipe(), 30),
        (Recipe(steps=500), 500),
        (Recipe(steps=500, epochs=2), 6),
        (Recipe(epochs=0.5), 2),
        (Recipe().capped(1000), 30),
        (Recipe(steps=20).capped(1000), 20),
        (Recipe(steps=20).capped(0), 0),
    ],
)
def test_training_ends_at_the_first_of_its_limits(recipe, steps):
    assert Schedule(recipe, samples=100, seed=0).steps == steps


def test_halving_starts_in_the_third_epoch():
    schedule = Schedule(Recipe(rate=1, schedule="halving", batch=5), samples=10, seed=0)
    assert schedule.rates(0, 8) == [1, 1, 1, 1, 0.5, 0.5, 0.25, 0.25]


def test_the_rate_climbs_through_the_warm_up():
    schedule = Schedule(Recipe(steps=8, rate=1, schedule="constant", warm_up=0.5), 10, seed=0)
    assert schedule.rates(0, 5) == [0.25, 0.5, 0.75, 1, 1]
