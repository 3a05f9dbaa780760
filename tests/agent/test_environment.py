import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import foretick
from foretick.errors import DataError, SettingsError
from foretick.market.synthetic import synthetic_market

NAME = "foretick/Trading-v0"
BARS = synthetic_market("random-walk", 500).bars
SHORT, FLAT, LONG = range(3)


def make(bars=BARS, **settings):
    return gymnasium.make(NAME, bars=bars, **settings)


def episode(env, actions):
    """Each step's (observation, reward, terminated, truncated, info)."""
    env.reset(seed=0)
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if any(steps[-1][2:4]):
            break
    return steps


def random_actions(*shape):
    return np.random.default_rng(0).integers(0, 3, shape)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"continuous": True, "episode_bars": 20, "stop_atr": 1}])
def test_the_environment_passes_gymnasiums_checker(settings):
    check_env(make(**settings).unwrapped)


def test_an_episode_earns_what_a_backtest_of_its_decisions_earns():
    costs = {"commission": 3, "swap_long": -7}
    env = make(stop_atr=1, take_atr=1, reward=lambda step: step.change, **costs)
    steps = episode(env, random_actions(500))
    result = foretick.backtest(BARS, env.unwrapped.decisions, **costs)
    equity = result.equity["equity"].iloc[-1]
    assert {"stop_loss", "take_profit"} <= set(result.trades["reason"])
    assert (steps[-1][3], steps[-1][4]["equity"]) == (True, equity)
    assert sum(step[1] for step in steps) == pytest.approx(equity - 10_000)


def test_an_observation_holds_nothing_of_the_bar_about_to_be_traded():
    changed = BARS.copy()
    changed.iloc[400, 1:5] *= np.array([1.01, 0.99, 1.005, 3])
    first, second = (
        episode(make(bars, trade_from=BARS.index[390]), [LONG] * 11) for bars in (BARS, changed)
    )
    np.testing.assert_array_equal(
        [step[0] for step in first[:10]], [step[0] for step in second[:10]]
    )
    assert (first[10][0] != second[10][0]).any()


def test_actions_set_the_position_and_the_observation_shows_it():
    steps = episode(make(lots=0.5), [LONG, SHORT, FLAT])
    assert [(step[4]["lots"], step[0][-3]) for step in steps] == [(0.5, 1), (-0.5, -1), (0, 0)]
    actions = np.array([[0.5], [np.nan], [-7]], np.float32)
    steps = episode(make(lots=0.5, continuous=True).unwrapped, actions)
    assert [step[4]["lots"] for step in steps] == [0.25, 0.25, -0.5]


def test_the_default_reward_does_not_depend_on_the_size():
    small, large = (episode(make(lots=lots), [LONG] * 50) for lots in (0.1, 1))
    rewards = np.array([step[1] for step in large])
    assert rewards == pytest.approx([step[1] for step in small])
    assert 0.2 < rewards.std() < 2


def test_episodes_stay_inside_their_bounds():
    env = make(trade_from=BARS.index[400], trade_to=BARS.index[430], episode_bars=25)
    starts = set()
    for seed in range(40):
        env.reset(seed=seed)
        assert [env.step(LONG)[3] for _ in range(25)] == [False] * 24 + [True]
        starts.add(env.unwrapped.decisions.index[0])
    assert starts == set(BARS.index[400:406])


def test_the_drawdown_limit_ends_an_episode_flat():
    last = episode(make(lots=5, max_drawdown=2), [LONG, SHORT] * 100)[-1]
    assert (last[2], last[3], last[4]["lots"]) == (True, False, 0)


def test_a_copy_steps_on_its_own():
    env = make().unwrapped
    episode(env, [LONG] * 3)
    twin = copy.deepcopy(env)
    assert [twin.step(SHORT)[1] for _ in range(3)] == [env.step(SHORT)[1] for _ in range(3)]


@pytest.mark.parametrize("reward", [None, lambda step: step.change - abs(step.lots) + 1])
def test_the_vector_form_steps_as_separate_environments_do(reward):
    settings = {"bars": BARS, "trade_from": BARS.index[470], "stop_atr": 1, "reward": reward}
    ours = gymnasium.make_vec(NAME, 3, **settings)
    separate = gymnasium.make_vec(NAME, 3, vectorization_mode="sync", **settings)
    np.testing.assert_equal(ours.reset(seed=0), separate.reset(seed=0))
    for actions in random_actions(70, 3):
        np.testing.assert_equal(ours.step(actions), separate.step(actions))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"bars": BARS[:300]}, DataError, "warm up"),
        ({"windw": 4}, SettingsError, "window"),
        ({"lots": 0.015}, SettingsError, "steps of 0.01"),
    ],
)
def test_bad_settings_get_a_message(settings, error, message):
    with pytest.raises(error, match=message):
        make(**settings)


def test_an_unknown_action_is_refused():
    with pytest.raises(SettingsError, match="short"):
        episode(make(), [-1])
    vector = gymnasium.make_vec(NAME, 2, bars=BARS)
    vector.reset()
    with pytest.raises(SettingsError, match="short"):
        vector.step(np.array([0, 3]))
