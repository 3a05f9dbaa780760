"""Steps a second of `foretick/Trading-v0`, beside gym-trading-env and gym-anytrading.

    python -m benchmarks.environment

Each is made by `gymnasium.make`, shows a window of 8 bars and takes random actions.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import gymnasium
import numpy as np
import pandas as pd

from benchmarks.backtest import minute_bars
from benchmarks.timing import markdown_table, median_seconds

SIZES = (5_000, 200_000)
WINDOW = 8
STEPS = 20_000
VECTOR_SIZES = (64, 1024)
VECTOR_STEPS = 1_000


def step_one(env: gymnasium.Env, actions: list[int]) -> None:
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def step_many(envs: gymnasium.vector.VectorEnv, actions: np.ndarray) -> None:
    envs.reset(seed=0)
    for row in actions:
        envs.step(row)


def single_environments(bars: pd.DataFrame) -> Iterator[tuple[str, gymnasium.Env]]:
    # Importing these registers them, and the second also turns every warning into an error.
    with warnings.catch_warnings():
        import gym_anytrading  # noqa: F401
        import gym_trading_env.environments  # noqa: F401

    changes = {f"feature_{lag}": bars["close"].pct_change(lag).fillna(0) for lag in range(1, 10)}
    table = bars.assign(**changes)
    yield (
        "gym-trading-env",
        gymnasium.make("TradingEnv", df=table, positions=[-1, 0, 1], windows=WINDOW, verbose=0),
    )
    table = bars.rename(columns=str.title)
    yield (
        "gym-anytrading",
        gymnasium.make("forex-v0", df=table, window_size=WINDOW, frame_bound=(WINDOW, len(bars))),
    )
    yield "foretick", gymnasium.make("foretick/Trading-v0", bars=bars, symbol="EURUSD", lots=0.01)


def rates(count: int) -> dict[str, float]:
    bars, random, found = minute_bars(count), np.random.default_rng(0), {}
    for name, env in single_environments(bars):
        actions = random.integers(0, env.action_space.n, STEPS).tolist()
        found[name] = STEPS / median_seconds(partial(step_one, env, actions))
    for size in VECTOR_SIZES:
        envs = gymnasium.make_vec(
            "foretick/Trading-v0", size, bars=bars, symbol="EURUSD", lots=0.01, episode_bars=500
        )
        rows = random.integers(0, 3, (VECTOR_STEPS, size))
        seconds = median_seconds(partial(step_many, envs, rows))
        found[f"foretick, {size} at once"] = rows.size / seconds
    return found


def main() -> None:
    rows = [
        [f"{count:,}", name, f"{rate:,.0f}"]
        + [f"{rate / found[peer]:.1f}x" for peer in ("gym-trading-env", "gym-anytrading")]
        for count, found in zip(SIZES, map(rates, SIZES), strict=True)
        for name, rate in found.items()
    ]
    header = ["Bars", "Environment", "Steps a second", "To gym-trading-env", "To gym-anytrading"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
