"""Train the actor and the critic on a reward of your own.

python examples/own_reward.py                 a synthetic market with a planted drift
python examples/own_reward.py EURUSD_H1.csv   your own bars
"""

import argparse

import torch

import foretick
from foretick.agent.protocol import Experience
from foretick.market.synthetic import synthetic_market


def loss_averse(step: Experience) -> torch.Tensor:
    """The return of each step, where a loss counts a fifth more than a gain."""
    gain = step.change / step.before.equity
    return torch.where(gain < 0, 1.2 * gain, gain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bars", nargs="?", help="a file of bars (default: a synthetic market)")
    parser.add_argument("--steps", type=int, help="a cap on the steps of each stage")
    parser.add_argument("--out", help="a folder for the results")
    flags = parser.parse_args()

    bars = flags.bars or synthetic_market().bars
    result = foretick.run(bars, reward=loss_averse, steps=flags.steps, out=flags.out)
    if result.summary["synthetic"]:
        print("Synthetic market: this says nothing about any real one.")
    print(result.verdict.sentence)


if __name__ == "__main__":
    main()
