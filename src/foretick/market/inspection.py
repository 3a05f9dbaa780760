"""The facts that `foretick inspect` shows about a frame of bars."""

from typing import Any, NamedTuple

import pandas as pd

from foretick.errors import DataError
from foretick.market.clock import find_clock
from foretick.market.gaps import find_gaps, longest_first
from foretick.market.symbols import check_tradable, resolve_symbol
from foretick.market.timeframes import bar_seconds, timeframe_name
from foretick.settings import to_dict
from foretick.storage import TIME_FORMAT, PathLike

_LISTED_GAPS = 5


class Inspection(NamedTuple):
    facts: dict[str, Any]  # Fit for JSON.
    rows: dict[str, Any]  # The same for people: labelled values, then sentences.
    lines: list[str]


def inspect_bars(
    bars: pd.DataFrame, symbol: PathLike | None = None, clock: str | None = None
) -> Inspection:
    specification = resolve_symbol(symbol, bars)
    found_clock = find_clock(bars, clock, specification)
    try:
        check_tradable(bars, specification)
        obstacle = None
    except DataError as error:
        obstacle = str(error)
    gaps = longest_first(find_gaps(bars))
    facts = {
        "bars": len(bars),
        "first": bars.index[0].strftime(TIME_FORMAT),
        "last": bars.index[-1].strftime(TIME_FORMAT),
        "last_close": float(f"{bars['close'].iloc[-1]:.15g}"),
        "timeframe": timeframe_name(bar_seconds(bars)),
        "gaps": len(gaps),
        "longest_gaps": [
            {name: moment.strftime(TIME_FORMAT) for name, moment in gap.items()}
            for gap in gaps[:_LISTED_GAPS].to_dict("records")
        ],
        "notes": bars.attrs["notes"],
        "symbol": specification.name,
        "specification": to_dict(specification),
        "clock": found_clock.name,
        "synthetic": bars.attrs["synthetic"],
        "tradable": obstacle is None,
        "obstacle": obstacle,
    }
    rows = {
        "Bars": f"{len(bars):,}",
        "Timeframe": facts["timeframe"],
        "First": facts["first"],
        "Last": facts["last"],
        "Last close": facts["last_close"],
        "Gaps": f"{len(gaps):,}",
        "Symbol": specification.describe(),
    }
    lines = [f"{found_clock.describe()}.", *facts["notes"]]
    return Inspection(facts, rows, lines + ([f"Not tradable yet: {obstacle}"] if obstacle else []))
