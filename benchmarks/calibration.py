"""How often the verdict says `edge` where there is none, and where there is one.

python -m benchmarks.calibration [MARKETS] [PART OF A POLICY'S NAME]
"""

import math
import sys
from collections import Counter

import numpy as np
import pandas as pd

import foretick
from benchmarks.timing import markdown_table
from foretick.market.synthetic import synthetic_market

BARS_A_YEAR = 6_240
POINT = 0.00001
LOTS = 0.1


def random_walk(seed, bars=BARS_A_YEAR // 2):
    """Hourly bars with fat tails and changing volatility."""
    return synthetic_market("random-walk", bars=bars, seed=seed).bars


def with_drift(bars, sides, sharpe):
    """`bars` on which holding `sides` has this true yearly Sharpe ratio."""
    step = (bars["close"] - bars["open"]).std() * sharpe / math.sqrt(BARS_A_YEAR)
    drift = step * sides / math.sqrt(np.mean(sides**2))
    before = np.cumsum(drift) - drift
    shifts = {
        "open": before,
        "close": before + drift,
        "high": before + np.maximum(drift, 0),
        "low": before + np.minimum(drift, 0),
    }
    return bars.assign(**{name: (bars[name] + shift).round(5) for name, shift in shifts.items()})


def rising(seed):
    bars = random_walk(seed)
    return with_drift(bars, np.ones(len(bars)), sharpe=3)


def random_sides(count, rng, choices=(-1, 0, 1), mean_bars=12):
    changes = np.cumsum(rng.random(count) < 1 / mean_bars)
    return rng.choice(choices, size=count + 1)[changes].astype(float)


def holding(bars, sides):
    return pd.DataFrame({"lots": LOTS * sides}, index=bars.index)


def long_with_levels(bars, take, stop=math.inf, may_enter=None):
    """Buy whenever flat (and allowed), with levels this many points away."""
    rows, levels = {}, None
    prices = bars[["open", "high", "low"]].to_numpy().tolist()
    for bar, (first, high, low) in enumerate(prices):
        if levels is None and (may_enter is None or may_enter[bar]):
            levels = max(round(first - stop * POINT, 5), 0), round(first + take * POINT, 5)
            rows[bar] = (LOTS, *levels)
        if levels and (low <= levels[0] or high >= levels[1]):
            levels = None
    columns = ["lots", "stop_loss", "take_profit"]
    return pd.DataFrame(rows.values(), index=bars.index[list(rows)], columns=columns)


def random_policy(seed, rng):
    bars = random_walk(seed)
    return bars, holding(bars, random_sides(len(bars), rng))


def long_with_wide_levels(seed, rng):
    bars = rising(seed)
    return bars, long_with_levels(bars, take=400, stop=400)


def long_but_for_an_hour_a_day(seed, rng):
    bars = rising(seed)
    return bars, holding(bars, (bars.index.hour != 0).astype(float))


def mostly_long(seed, rng):
    bars = rising(seed)
    return bars, holding(bars, random_sides(len(bars), rng, choices=(-1, 0, 1, 1, 1, 1)))


def tight_take_profit(seed, rng):
    bars = random_walk(seed)
    return bars, long_with_levels(bars, take=30, stop=1_000)


def tight_take_profit_without_stop(seed, rng):
    bars = random_walk(seed)
    return bars, long_with_levels(bars, take=30, may_enter=rng.random(len(bars)) < 1 / 12)


def tight_take_profit_while_rising(seed, rng):
    bars = rising(seed)
    return bars, long_with_levels(bars, take=30)


def knows_the_drift(seed, rng):
    sides = random_sides(2 * BARS_A_YEAR, rng)
    bars = with_drift(random_walk(seed, len(sides)), sides, sharpe=3)
    return bars, holding(bars, sides)


def knows_the_hours(seed, rng):
    bars = random_walk(seed, 2 * BARS_A_YEAR)
    sides = np.where(bars.index.hour < 12, 1.0, -1.0)
    bars = with_drift(bars, sides, sharpe=3)
    return bars, holding(bars, sides)


WITHOUT_EDGE = {
    "Random sides": random_policy,
    "Always long in a rising market, levels at 400 points": long_with_wide_levels,
    "Always long in a rising market, but for an hour a day": long_but_for_an_hour_a_day,
    "Mostly long at random in a rising market": mostly_long,
    "Take-profit at 30 points, stop at 1,000": tight_take_profit,
    "Take-profit at 30 points, no stop, random entries": tight_take_profit_without_stop,
    "Take-profit at 30 points, no stop, in a rising market": tight_take_profit_while_rising,
}
WITH_EDGE = {
    "True Sharpe ratio of 3 for two years, from a known drift": knows_the_drift,
    "True Sharpe ratio of 3 for two years, from the clock": knows_the_hours,
}


def verdicts(script, markets):
    """The count of each label over that many markets, traded without costs."""
    cases = (script(seed, np.random.default_rng([seed, 1])) for seed in range(markets))
    return Counter(foretick.backtest(*case, spread=0).verdict.label for case in cases)


def main(markets="1000", chosen=""):
    rows = []
    for policies, count in ((WITHOUT_EDGE, int(markets)), (WITH_EDGE, int(markets) // 10)):
        for name, script in policies.items():
            if chosen.lower() in name.lower():
                labels = verdicts(script, count)
                shares = (f"{labels[label] / count:.1%}" for label in ("edge", "loses"))
                rows.append([name, f"{count:,}", *shares])
    print(markdown_table(["Policy", "Markets", "`edge`", "`loses`"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
