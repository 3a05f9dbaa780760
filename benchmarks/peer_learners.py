"""Other learners for the proving ground. Each gives its decisions for the bars from `test` on."""

import gymnasium
import numpy as np
import pandas as pd

import foretick  # noqa: F401  (registers the environment)
from foretick.market.band import hold_in_band, net_gains

SPANS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


def _size(bars: pd.DataFrame) -> pd.Series:
    return bars["close"].diff().abs().ewm(span=48).mean() * 1.3


def _multi_scale(bars: pd.DataFrame) -> np.ndarray:
    """Moves over many spans and the clock, as known at each bar's open."""
    moves = [bars["close"].diff(span) / _size(bars) / span**0.5 for span in SPANS]
    angle = 2 * np.pi * bars.index.hour.to_numpy() / 24
    known = pd.concat(moves, axis=1).shift().fillna(0).clip(-5, 5).to_numpy()
    return np.column_stack([known, np.sin(angle), np.cos(angle)]).astype(np.float32)


class _WithMoves(gymnasium.ObservationWrapper):
    """The last bar's nine features and the position, with the multi-scale inputs beside them."""

    def __init__(self, bars: pd.DataFrame, **settings: object) -> None:
        super().__init__(gymnasium.make("foretick/Trading-v0", bars=bars, window=1, **settings))
        self.extra = _multi_scale(bars)
        width = self.env.observation_space.shape[0] + self.extra.shape[1]
        self.observation_space = gymnasium.spaces.Box(-10, 10, (width,), np.float32)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        bar = min(self.unwrapped.episodes.accounts.bar[0], len(self.extra) - 1)
        return np.concatenate([observation, self.extra[bar]])


def _decisions(bars: pd.DataFrame, test: int, act) -> pd.DataFrame:
    environment = _WithMoves(bars, trade_from=bars.index[test])
    observation, _ = environment.reset(seed=0)
    is_over = False
    while not is_over:
        observation, _, terminated, truncated, _ = environment.step(act(observation))
        is_over = terminated or truncated
    return environment.unwrapped.decisions


def ppo(bars: pd.DataFrame, test: int, seed: int) -> pd.DataFrame:
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    def make() -> gymnasium.Env:
        return _WithMoves(bars, trade_to=bars.index[test], episode_bars=500)

    settings = {"gamma": 0.9, "gae_lambda": 0.5, "n_steps": 512, "batch_size": 512, "n_epochs": 4}
    model = PPO("MlpPolicy", DummyVecEnv([make] * 8), seed=seed, device="cpu", **settings)
    model.learn(200_000)
    return _decisions(bars, test, lambda seen: model.predict(seen, deterministic=True)[0])


def double_dqn(bars: pd.DataFrame, test: int, seed: int) -> pd.DataFrame:
    """Offline, on two sweeps of random actions."""
    import d3rlpy

    d3rlpy.seed(seed)
    environment = _WithMoves(bars, trade_to=bars.index[test], episode_bars=500)
    environment.reset(seed=seed)
    buffer = d3rlpy.dataset.create_fifo_replay_buffer(2 * test, env=environment)
    random = d3rlpy.algos.DiscreteRandomPolicyConfig().create()
    random.collect(environment, buffer, n_steps=2 * test, show_progress=False)
    config = d3rlpy.algos.DoubleDQNConfig(
        gamma=0.9,
        batch_size=256,
        learning_rate=3e-4,
        target_update_interval=200,
        encoder_factory=d3rlpy.models.VectorEncoderFactory([64, 64]),
    )
    model, quiet = config.create(), d3rlpy.logging.NoopAdapterFactory()
    model.fit(buffer, 2000, 2000, logger_adapter=quiet, show_progress=False)
    return _decisions(bars, test, lambda seen: int(model.predict(seen[None])[0]))


def banded_ridge(bars: pd.DataFrame, test: int, seed: int) -> pd.DataFrame:
    """Ridge on the last 256 moves; the last fifth before the test picks penalty and band."""
    size = _size(bars).shift().bfill().to_numpy().clip(1e-6)
    moves = np.clip((bars["close"] - bars["open"]).to_numpy() / size, -5, 5)
    lags = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(256), moves[:-1]], 256)
    fitted, chosen = slice(300, test * 4 // 5), slice(test * 4 // 5, test)
    cost = bars["spread"].to_numpy() * 1e-5 / 2 / size
    gram, scores = lags[fitted].T @ lags[fitted], moves[fitted] @ lags[fitted]
    choices = []
    for penalty in (1e3, 1e4, 1e5):
        aim = lags @ np.linalg.solve(gram + penalty * np.eye(256), scores)
        aim /= aim[fitted].std()
        choices += [hold_in_band(aim, np.full_like(aim, b), 3.0) for b in (0, 0.1, 0.3, 0.6, 1)]

    def record(held: np.ndarray) -> float:
        gains = net_gains(held, moves, cost)[chosen]
        return gains.mean() / gains.std()

    lots = np.round(max(choices, key=record) * 2e-4 / size, 2)
    return pd.DataFrame({"lots": lots}, bars.index).iloc[test:]


PEERS = {"ppo": ppo, "double-dqn": double_dqn, "banded-ridge": banded_ridge}
