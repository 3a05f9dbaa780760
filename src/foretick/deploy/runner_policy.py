"""A run's decider, as a function of plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from foretick.market.symbols import Symbol
from foretick.trading.terms import Floats, Integers

if TYPE_CHECKING:
    from foretick.pipeline.folder import Run

BAR_FIELDS = ("open", "high", "low", "close", "tick_volume")


class Policy(NamedTuple):
    decide: Callable[[Integers, Floats, Floats], Sequence[float]]
    """From the closed bars' server seconds and `BAR_FIELDS`, and the `ACCOUNT_FIELDS`."""
    history: int


def policy_of(run: "Run", symbol: Symbol) -> Policy:
    """It sizes in the lot steps of `symbol`."""
    import torch

    from foretick.agent.sizing import terms_of

    decider = run.decider(terms_of(replace(run.venue, symbol=symbol), run.settings.limits))

    @torch.inference_mode()
    def decide(times: Integers, bars: Floats, fields: Floats) -> list[float]:
        return decider(*map(torch.tensor, (times, bars, fields))).tolist()

    return Policy(decide, decider.history)
