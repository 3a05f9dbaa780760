"""`foretick/Trading-v0`: the tester as a Gymnasium environment, single and vectorised."""

from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from foretick.agent.episodes import TERMINATED, TRUNCATED, Episodes, Step
from foretick.agent.features import FEATURE_LIMIT
from foretick.errors import SettingsError
from foretick.storage import PathLike
from foretick.trading.decisions import decisions_table

Observation = NDArray[np.float32]
Info = dict[str, Any]

_LOTS, _EQUITY = Step._fields.index("lots"), Step._fields.index("equity")
_EXPOSURES = {0: -1.0, 1: 0.0, 2: 1.0}
_ACTIONS = "0 (short), 1 (flat) or 2 (long); continuous=True takes a number from -1 to 1"


def _spaces(episodes: Episodes) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    observation = spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, (episodes.width,), np.float32)
    if episodes.settings.continuous:
        return observation, spaces.Box(-1, 1, (1,), np.float32)
    return observation, spaces.Discrete(len(_EXPOSURES))


def _check_no_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        # Stable-Baselines3 asks for "rgb_array" first, and tries without it after a TypeError.
        raise TypeError("The environment draws nothing: give its decisions to foretick.backtest.")


class TradingEnv(gymnasium.Env[Observation, Any]):
    """One account. An action is the position to hold from this bar's open to the next one's."""

    def __init__(
        self, bars: pd.DataFrame | PathLike, render_mode: str | None = None, **settings: Any
    ) -> None:
        _check_no_rendering(render_mode)
        self.episodes = Episodes(1, bars, **settings)
        self.observation_space, self.action_space = _spaces(self.episodes)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        episodes = self.episodes
        observation = episodes.restart(np.arange(1), self.np_random)[0]
        return observation, {"lots": 0.0, "equity": episodes.accounts.venue.deposit}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        episodes = self.episodes
        value = action.item() if isinstance(action, np.ndarray) else action
        if episodes.settings.continuous:
            episodes.exposures[:] = value
        elif value in _EXPOSURES:
            episodes.exposures[0] = _EXPOSURES[value]
        else:
            raise SettingsError(f"The action is {action}; it must be {_ACTIONS}.")
        observation = episodes.advance()[0]
        step, state = episodes.steps.tolist()[0], episodes.states.item()
        reward = float(episodes.reward(Step(*step))) if episodes.reward else step[0] / step[1]
        info = {"lots": step[_LOTS], "equity": step[_EQUITY]}
        return observation, reward, state == TERMINATED, state == TRUNCATED, info

    @property
    def decisions(self) -> pd.DataFrame:
        """The episode's orders so far, as the table that `foretick.backtest` takes."""
        episodes = self.episodes
        end = episodes.ends[0]
        stamps = episodes.accounts.venue.bars.index[end - episodes.length : end]
        return decisions_table(episodes.orders, stamps)


class TradingVectorEnv(VectorEnv[Observation, Any, NDArray[Any]]):
    """Many accounts in one compiled call. An episode that has ended restarts on the next step."""

    def __init__(
        self,
        num_envs: int,
        bars: pd.DataFrame | PathLike,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        _check_no_rendering(render_mode)
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}
        self.episodes = Episodes(num_envs, bars, **settings)
        self.single_observation_space, self.single_action_space = _spaces(self.episodes)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        return self.episodes.restart(np.arange(self.num_envs), self.np_random), self._info()

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        episodes, actions = self.episodes, np.ravel(actions)
        if episodes.settings.continuous:
            episodes.exposures[:] = actions
        elif actions.dtype.kind in "iu" and actions.min() >= 0 and actions.max() <= 2:
            np.subtract(actions, 1.0, out=episodes.exposures)
        else:
            raise SettingsError(f"Each action must be the integer {_ACTIONS}.")
        ended = episodes.states.nonzero()[0]
        observations = episodes.restart(ended, self.np_random) if len(ended) else episodes.advance()
        steps, states = episodes.steps, episodes.states
        if episodes.reward:
            rewards = np.array(episodes.reward(Step(*steps.T)), np.float64)
            rewards[ended] = 0.0
        else:
            rewards = steps[:, 0] / steps[:, 1]
        return observations, rewards, states == TERMINATED, states == TRUNCATED, self._info()

    def _info(self) -> Info:
        steps, everyone = self.episodes.steps, np.ones(self.num_envs, bool)
        lots, equity = steps[:, _LOTS].copy(), steps[:, _EQUITY].copy()
        return {"lots": lots, "_lots": everyone, "equity": equity, "_equity": everyone}
