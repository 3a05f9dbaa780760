"""Charts as Plotly's JSON, thinned so that a page stays small however long the history is."""

from html import escape
from itertools import chain, cycle, repeat
from typing import Any

import numpy as np
import pandas as pd

from foretick.report.content import Candles, Chart, shown
from foretick.storage import TIME_FORMAT

Figure = dict[str, Any]

LINE_BUCKETS = 700
CANDLES_IN_VIEW = 200
FEW_POINTS = 8

COLOURS = ("#1f5fbf", "#d9822b", "#8a63c9", "#1b9aaa", "#b5527d", "#6b7685", "#7a9a01")
GAIN, LOSS, CANDLE = "#1a8a5a", "#cf3f3f", "#7c8794"
BAND_OPACITY = "26"


def figure_of(chart: Chart | Candles) -> Figure:
    if isinstance(chart, Candles):
        return _candles(chart)
    data = chart.data.rename(columns=_text)
    traces = _lines(thin(data)) if chart.kind == "line" else _bars(data, chart.signed)
    x_axis: Figure = {"title": {"text": _text(chart.x_label)}}
    if pd.api.types.is_string_dtype(data.index):
        x_axis["type"] = "category"
    elif chart.kind == "bar" and _is_monthly(data.index):
        x_axis |= {
            "tickformat": "%b %Y",
            "dtick": f"M{-(-len(data) // 5)}",
            "tick0": _labels(data.index[:1])[0],
        }
    layout = {
        "xaxis": x_axis,
        "yaxis": {"title": {"text": _text(chart.y_label)}},
        "showlegend": len(data.columns) > 1,
        "hovermode": "x unified",
    }
    return {"data": traces, "layout": layout}


def thin(data: pd.DataFrame, buckets: int = LINE_BUCKETS) -> pd.DataFrame:
    """The rows that hold each column's lowest and highest value in each of `buckets` stretches."""
    if len(data) <= 4 * buckets:
        return data
    size = -(-len(data) // buckets)
    starts = np.arange(0, len(data), size)
    kept = [np.array([0, len(data) - 1])]
    for _, column in data.items():
        known = column.notna().to_numpy()
        edges = np.flatnonzero(known[1:] != known[:-1])
        kept += [edges, edges + 1]
        for sign in (1, -1):
            padded = np.full(len(starts) * size, -np.inf)
            np.multiply(column.to_numpy(float), sign, out=padded[: len(data)], where=known)
            kept.append(starts + padded.reshape(-1, size).argmax(axis=1))
    return data.iloc[np.unique(np.concatenate(kept))]


def _is_monthly(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex) and len(index) > 0 and index.is_month_start.all()


def _lines(data: pd.DataFrame) -> list[Figure]:
    stems = [name.removesuffix("_low") for name in data if name.endswith("_low")]
    bands = [stem for stem in stems if f"{stem}_high" in data]
    edges = {f"{stem}_{edge}" for stem in bands for edge in ("low", "high")}
    lines = [name for name in data if name not in edges]
    colours = {
        name: COLOURS[place % len(COLOURS)]
        for place, name in enumerate(dict.fromkeys(lines + bands))
    }
    traces = []
    for stem in bands:
        edge = {"line": {"width": 0, "color": colours[stem]}, "mode": "lines", "legendgroup": stem}
        shade = {"fill": "tonexty", "fillcolor": colours[stem] + BAND_OPACITY}
        low = {"name": f"{stem}, low", "showlegend": False}
        high = {"name": stem, "showlegend": stem not in lines, "legendrank": 2000}
        traces.append(_points(data[f"{stem}_low"]) | edge | low)
        traces.append(_points(data[f"{stem}_high"]) | edge | high | shade)
    for place, name in reversed(list(enumerate(lines))):
        trace = _points(data[name]) | {"name": name, "legendgroup": name, "legendrank": place}
        trace["mode"] = "lines" if len(trace["x"]) > FEW_POINTS else "lines+markers"
        trace["line"] = {"color": colours[name], "width": 1.2 if place else 2}
        traces.append(trace)
    return traces


def _bars(data: pd.DataFrame, signed: bool) -> list[Figure]:
    traces = []
    for (name, column), colour in zip(data.items(), cycle(COLOURS)):
        trace: Figure = _points(column) | {"type": "bar", "name": name, "marker": {"color": colour}}
        if signed:
            trace["marker"]["color"] = [GAIN if value >= 0 else LOSS for value in trace["y"]]
        if data.size <= FEW_POINTS:
            trace |= {"text": [*map(shown, trace["y"])], "textposition": "auto", "textangle": 0}
        traces.append(trace)
    return traces


def _candles(chart: Candles) -> Figure:
    bars, trades = chart.bars, chart.trades
    outline = {"color": CANDLE, "width": 1}
    candles = {
        "type": "candlestick",
        "name": "Bid",
        "x": _labels(bars.index),
        **{name: _numbers(bars[name]) for name in ("open", "high", "low", "close")},
        "increasing": {"line": outline, "fillcolor": "#fff"},
        "decreasing": {"line": outline, "fillcolor": CANDLE},
        "showlegend": False,
    }
    entered = trades[trades["open_time"] >= bars.index[0]]
    won = trades["profit"] + trades["commission"] + trades["swap"] >= 0
    traces = [
        candles,
        _links(entered),
        _marks(entered[entered["side"] == "buy"], "open", "Buy", "triangle-up", COLOURS[0]),
        _marks(entered[entered["side"] == "sell"], "open", "Sell", "triangle-down", COLOURS[1]),
        _marks(trades[won], "close", "Won", "circle", GAIN),
        _marks(trades[~won], "close", "Lost", "x", LOSS),
    ]
    x_axis = {
        "type": "category",  # Leaves no holes at weekends.
        "range": [max(len(bars) - CANDLES_IN_VIEW, 0) - 0.5, len(bars) - 0.5],
        "nticks": 4,
        "tickangle": 0,
        "rangeslider": {"visible": False},
    }
    return {"data": traces, "layout": {"xaxis": x_axis, "dragmode": "pan", "hovermode": "closest"}}


def _links(trades: pd.DataFrame) -> Figure:
    """A dotted line from each entry to its exit."""
    entries, exits = _ends(trades, "open"), _ends(trades, "close")
    line = {"mode": "lines", "line": {"color": CANDLE, "width": 1, "dash": "dot"}}
    points = {axis: [*chain(*zip(entries[axis], exits[axis], repeat(None)))] for axis in "xy"}
    return points | line | {"showlegend": False, "hoverinfo": "skip"}


def _ends(trades: pd.DataFrame, end: str) -> Figure:
    return {"x": _labels(pd.Index(trades[f"{end}_time"])), "y": _numbers(trades[f"{end}_price"])}


def _marks(trades: pd.DataFrame, end: str, name: str, shape: str, colour: str) -> Figure:
    size = 16 if end == "open" else 8  # A reversal puts both on one spot.
    notes = [
        _text(f"{trade.side} {trade.lots:g} lots, profit {trade.profit:,.2f} ({trade.reason})")
        for trade in trades.itertuples()
    ]
    return {
        **_ends(trades, end),
        "text": notes,
        "name": name,
        "mode": "markers",
        "marker": {
            "symbol": shape,
            "color": colour,
            "size": size,
            "line": {"color": "#fff", "width": 1},
        },
    }


def _points(column: pd.Series) -> Figure:
    finite = column[np.isfinite(column.to_numpy(float))]
    return {"x": _labels(finite.index), "y": _numbers(finite)}


def _labels(index: pd.Index) -> list[Any]:
    if isinstance(index, pd.DatetimeIndex):
        return index.strftime(TIME_FORMAT).tolist()
    return _numbers(index) if pd.api.types.is_numeric_dtype(index) else [*map(_text, index)]


def _numbers(values: pd.Series | pd.Index) -> list[float]:
    return [float(f"{value:.9g}") for value in values.to_numpy(float).tolist()]


def _text(label: object) -> str:
    """Plotly would follow the tags in a label, links included."""
    return escape(str(label), quote=False)
