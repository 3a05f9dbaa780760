"""Users' own inputs: torch functions that give one number for each closed bar."""

from collections.abc import Callable, Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from foretick.errors import SettingsError

Input = Callable[[Float[Tensor, "bars 5"]], Float[Tensor, " bars"]]
Inputs = Mapping[str, Input]

_CHECKS = 24


def input_values(inputs: Inputs, bars: Tensor, rows: int) -> list[Float[Tensor, "rows 1"]]:
    return [function(bars)[-rows:, None].float() for function in inputs.values()]


def check_inputs(inputs: Inputs, bars: Float[Tensor, "bars 5"], history: int) -> list[float]:
    """Refuse an input that reads later bars, or bars further back than a decision can see.

    Returns each input's mean size, by which a stored run recognises its functions.
    """
    sizes = []
    for name, function in inputs.items():
        whole = function(bars)
        if not isinstance(whole, Tensor) or whole.shape != bars.shape[:1]:
            raise SettingsError(f"The input {name!r} must return a tensor of one value per bar.")
        used = whole[history - 1 :].double()
        if not used.isfinite().all():
            raise SettingsError(f"The input {name!r} gives values that are not finite numbers.")
        tolerance = 1e-4 * used.std()
        for stop in torch.linspace(history, len(bars) - 1, _CHECKS).long().tolist():
            cuts = {
                "looks ahead: cutting off later bars changes it": bars[:stop],
                f"needs more than the last {history} bars": bars[stop - history : stop],
            }
            for fault, cut in cuts.items():
                if not (function(cut)[-1] - whole[stop - 1]).abs() <= tolerance:
                    raise SettingsError(f"The input {name!r} {fault} (at bar {stop - 1}).")
        sizes.append(float(used.abs().mean()))
    return sizes
