"""The main job on a synthetic market with a planted drift."""

from typing import Any

from foretick.market.synthetic import BARS_A_YEAR, synthetic_market
from foretick.pipeline.result import Result
from foretick.pipeline.run import run


def demo(**flags: Any) -> Result:
    return run(synthetic_market("momentum", bars=3 * BARS_A_YEAR, sharpe=10).bars, **flags)
