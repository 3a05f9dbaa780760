"""Give the policy an input of your own, and export it with the rest.

python examples/own_inputs.py --out runs/own                 a synthetic market
python examples/own_inputs.py EURUSD_H1.csv --out runs/own   your own bars
"""

import argparse
from pathlib import Path

import torch

import foretick
from foretick.market.synthetic import synthetic_market


def weekly_stretch(bars: torch.Tensor) -> torch.Tensor:
    """How far the close is from the close 120 bars before it, in percent.

    `bars` has a row for each closed bar: open, high, low, close, tick volume. Each value that you
    return may use its own row and earlier ones; foretick refuses a function that looks ahead.
    """
    close = bars[:, 3]
    earlier = torch.cat([close[:120], close[:-120]])
    return 100 * (close / earlier - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bars", nargs="?", help="a file of bars (default: a synthetic market)")
    parser.add_argument("--steps", type=int, help="a cap on the steps of each stage")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the results")
    flags = parser.parse_args()

    bars, inputs = flags.bars or synthetic_market().bars, {"weekly stretch": weekly_stretch}
    result = foretick.run(bars, inputs=inputs, steps=flags.steps, out=flags.out / "run")
    # A run stores no code, so whatever opens it needs the functions again.
    foretick.export(flags.out / "run", flags.out / "advisor", inputs=inputs)
    if result.summary["synthetic"]:
        print("Synthetic market: this says nothing about any real one.")
    print(result.verdict.sentence)


if __name__ == "__main__":
    main()
