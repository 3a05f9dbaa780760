"""The page of a forecast: each column's history and interval, and what its forecast is made of."""

from collections.abc import Mapping, Sequence

import pandas as pd

from foretick.report.content import Banner, Chart, Section
from foretick.report.page import render

MOST_COLUMNS = 24
FEWEST_HISTORY_ROWS = 60
HISTORY_HORIZONS = 5


def forecast_page(
    banner: Banner,
    history: Mapping[str, pd.Series],
    forecast: pd.DataFrame,
    components: Mapping[str, pd.DataFrame],
    shares: Mapping[str, pd.Series],
    notes: Sequence[str],
) -> str:
    names = list(components)
    sections = [
        _column(name, history[name], forecast, components[name], shares[name])
        for name in names[:MOST_COLUMNS]
    ]
    if len(names) > MOST_COLUMNS:
        notes = [*notes, f"The first {MOST_COLUMNS} of {len(names):,} columns are drawn."]
    if notes:
        sections.append(Section("Notes on the table", notes=notes))
    return render("Forecast", banner, sections)


def _column(
    name: str, history: pd.Series, forecast: pd.DataFrame, parts: pd.DataFrame, shares: pd.Series
) -> Section:
    ahead = forecast[[name, f"{name}_low", f"{name}_high"]].dropna()
    ahead = ahead.set_axis(["Forecast", "Forecast_low", "Forecast_high"], axis=1)
    recent = history.tail(max(HISTORY_HORIZONS * len(ahead), FEWEST_HISTORY_ROWS))
    lines = pd.concat([ahead, recent.rename("History")], axis=1, sort=True)
    return Section(
        name,
        facts={f"Share of the {part}": f"{share:.0%}" for part, share in shares.items()},
        charts=[
            Chart("History, forecast and interval", "line", lines, wide=True),
            Chart("Trend", "line", parts[["trend"]]),
            Chart("Season and residual", "line", parts[["season", "residual"]]),
        ],
    )
