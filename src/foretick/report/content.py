"""What a report is made of. All text is shown as text, whoever wrote it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Integral, Real
from typing import Literal

import pandas as pd

from foretick.storage import TIME_FORMAT

NOT_DEFINED = "n/a"


@dataclass(frozen=True)
class Chart:
    """One line or set of bars per column of `data`, over its index. The first stands out.

    In a line chart, columns `NAME_low` and `NAME_high` are drawn as one shaded band.
    """

    title: str
    kind: Literal["line", "bar"]
    data: pd.DataFrame
    x_label: str = ""
    y_label: str = ""
    wide: bool = False  # Takes a row of its own.
    signed: bool = False  # Bars are green above zero and red below.


@dataclass(frozen=True)
class Candles:
    """Bars, and the trades (as in trades.csv) to draw on them."""

    title: str
    bars: pd.DataFrame
    trades: pd.DataFrame


@dataclass(frozen=True)
class Section:
    """A blank line in `text` starts a paragraph. A table's index shows unless it counts rows."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    charts: Sequence[Chart | Candles] = ()
    facts: Mapping[str, object] = field(default_factory=dict)  # Labels and their values.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Banner:
    """The top of a page: its finding in one sentence, and the figures that matter most."""

    sentence: str
    label: str = ""  # A verdict's label sets the colour.
    figures: Mapping[str, object] = field(default_factory=dict)
    subtitle: str = ""
    synthetic: bool = False
    warning: str = ""


def shown(value: object) -> str:
    """A table's cell as text."""
    if value is None or value is pd.NaT or value is pd.NA:
        return NOT_DEFINED
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}" if abs(int(value)) >= 10_000 else str(value)
    if isinstance(value, Real):
        number = float(value)
        if math.isnan(number):
            return NOT_DEFINED
        is_plain = abs(number) >= 10 or round(number, 2) == number
        return f"{number:,.2f}" if is_plain else f"{number:.4g}"
    if isinstance(value, datetime):
        return value.strftime(TIME_FORMAT)
    return str(value)
