"""Train Stable-Baselines3's PPO on foretick's environment, and judge it on later bars.

python examples/stable_baselines.py                 a synthetic market with a planted drift
python examples/stable_baselines.py EURUSD_H1.csv   your own bars
"""

import argparse

import gymnasium
from stable_baselines3 import PPO

import foretick
from foretick.market.synthetic import synthetic_market


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bars", nargs="?", help="a file of bars (default: a synthetic market)")
    parser.add_argument("--steps", type=int, default=50_000, help="steps of training")
    parser.add_argument("--out", help="a folder for the report")
    flags = parser.parse_args()

    bars = foretick.read_bars(flags.bars) if flags.bars else synthetic_market(bars=20_000).bars
    test_from = bars.index[len(bars) * 4 // 5]

    training = gymnasium.make(
        "foretick/Trading-v0", bars=bars, trade_to=test_from, episode_bars=500
    )
    model = PPO("MlpPolicy", training, gamma=0.9, batch_size=256, seed=0, device="cpu")
    model.learn(flags.steps)

    test = gymnasium.make("foretick/Trading-v0", bars=bars, trade_from=test_from)
    observation, _ = test.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        action, _ = model.predict(observation, deterministic=True)
        observation, _, terminated, truncated, _ = test.step(action)

    result = foretick.backtest(bars, test.unwrapped.decisions, test_from=test_from, out=flags.out)
    if result.summary["synthetic"]:
        print("Synthetic market: this says nothing about any real one.")
    print(result.verdict.sentence)


if __name__ == "__main__":
    main()
