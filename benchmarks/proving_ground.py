"""How much of the oracle's Sharpe ratio a learner reaches on synthetic markets.

Each market gives four years of hourly bars to train on and two to test. A learner is a model's
name (or `none`) for foretick's own agent, or one of the peers.

    python -m benchmarks.proving_ground --learners psformer ppo --levels 10 5 --workers 2
    python -m benchmarks.proving_ground --table
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import foretick
from benchmarks.peer_learners import PEERS
from benchmarks.records import RESULTS, Record, read_records, run_missing
from benchmarks.timing import markdown_table
from foretick.evidence.performance import daily_changes, sharpe
from foretick.market.drifts import SET_ASIDE_KINDS
from foretick.market.synthetic import BARS_A_YEAR, synthetic_market

TEST = 4 * BARS_A_YEAR


def measure(learner: str, kind: str, level: float, seed: int, config: str | None = None) -> Record:
    market = synthetic_market(kind, 6 * BARS_A_YEAR, level, seed)
    bars, start = market.bars, time.process_time()
    if learner in PEERS:
        result = foretick.backtest(
            bars, PEERS[learner](bars, TEST, seed), test_from=bars.index[TEST]
        )
    else:
        result = foretick.run(bars, test_from=bars.index[TEST], model=learner, config=config)
    summary, tested = result.summary, bars.iloc[TEST:]
    oracle = market.gains(market.oracle()).iloc[TEST:]
    decisions = result.decisions.reindex(tested.index)
    at_risk = (decisions["lots"] * (tested["open"] - decisions["stop_loss"])).abs() * 100_000
    budget_used = (at_risk / result.equity["equity"].shift() / 0.01).median()
    daily = daily_changes(result.outcome)
    return {
        "sharpe": round(sharpe(daily), 3),
        # The oracle's stake is fixed; a policy's grows with its equity, and so do its swings.
        "sharpe_of_returns": round(
            sharpe(daily / (summary["deposit"] + daily.cumsum() - daily)), 3
        ),
        "oracle": round(sharpe(oracle.groupby(oracle.index.normalize()).sum()), 3),
        "verdict": summary["verdict"],
        "trades": summary["trades"],
        "budget_used": None if np.isnan(budget_used) else round(budget_used, 3),
        "lowest_return": round(result.equity["equity"].min() / summary["deposit"] - 1, 4),
        "cpu_seconds": round(time.process_time() - start, 1),
    }


def tables(records: list[Record]) -> str:
    frame = pd.DataFrame(records)
    walks, frame = frame[frame["kind"] == "random-walk"], frame[frame["kind"] != "random-walk"]
    kinds, rows = list(frame["kind"].unique()), []
    for (level, learner), group in frame.groupby(["level", "learner"]):
        sums = group.groupby("kind")[["sharpe", "sharpe_of_returns", "oracle"]].sum(min_count=1)
        shares = (sums["sharpe"] / sums["oracle"]).reindex(kinds)
        by_returns = (sums["sharpe_of_returns"] / sums["oracle"]).mean()
        used = group["budget_used"].astype(float).median()
        edges = f"{(group['verdict'] == 'edge').sum()} of {len(group)}"
        figures = *shares, shares.mean(), by_returns, used
        cells = ["" if np.isnan(share) else f"{share:.0%}" for share in figures]
        rows.append([f"{level:g}", learner, *cells, edges, f"{group['cpu_seconds'].median():.0f}"])
    header = ["Level", "Learner", *kinds, "Mean", "By returns", "Budget used", "`edge`", "CPU s"]
    text = markdown_table(header, rows[::-1])
    if len(walks):
        text += (
            f"\n\n{len(walks)} random walks: {walks['verdict'].value_counts().to_dict()}, "
            f"lowest equity {walks['lowest_return'].min():+.1%}, "
            f"{walks['trades'].min()} to {walks['trades'].max()} trades"
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--learners", nargs="+", default=["psformer"])
    parser.add_argument("--kinds", nargs="+", default=list(SET_ASIDE_KINDS))
    parser.add_argument("--levels", nargs="+", type=float, default=[10, 5, 2])
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--config", help="a TOML file of settings for foretick's agent")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS / "proving_ground.jsonl")
    parser.add_argument("--table", action="store_true", help="only print what is recorded")
    flags = parser.parse_args()
    jobs = [
        {"learner": learner, "kind": kind, "level": level, "seed": seed}
        | ({"config": flags.config} if flags.config else {})
        for learner in flags.learners
        for level in flags.levels
        for kind in flags.kinds
        for seed in flags.seeds
    ]
    if not flags.table:
        run_missing(measure, jobs, flags.results, flags.workers)
    print(tables(read_records(flags.results)))


if __name__ == "__main__":
    main()
