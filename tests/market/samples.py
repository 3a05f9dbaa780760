"""Small made-up markets, and ways of writing them down."""

import numpy as np
import pandas as pd

PRICES = ["open", "high", "low", "close"]


def make_bars(count=400, freq="h", price=1.1, digits=5, spread=7, source="EURUSD_H1.csv"):
    """A seeded random walk on a broker's clock, closed at weekends."""
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-08", periods=count * 2 + 3000, freq=freq, name="time")
    path = price * np.exp(np.cumsum(random.normal(0, 1e-3, count + 1)))
    opens, closes = path[:-1], path[1:]
    wicks = price * random.uniform(1e-4, 1e-3, (2, count))
    prices = [
        opens,
        np.maximum(opens, closes) + wicks[0],
        np.minimum(opens, closes) - wicks[1],
        closes,
    ]
    bars = pd.DataFrame(
        dict(zip(PRICES, prices, strict=True)), times[times.day_of_week < 5][:count]
    )
    bars = bars.round(digits)
    bars["tick_volume"] = random.integers(50, 5000, count).astype(float)
    bars["spread"] = float(spread)
    bars.attrs = {"source": source}
    return bars


def export_text(bars, digits=5):
    """The bars as MetaTrader 5 exports them."""
    lines = ["<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"]
    for time, *prices, ticks, spread in bars.itertuples():
        cells = [f"{price:.{digits}f}" for price in prices]
        lines.append(
            "\t".join(
                [time.strftime("%Y.%m.%d\t%H:%M:%S"), *cells, f"{ticks:.0f}\t0\t{spread:.0f}"]
            )
        )
    return "\r\n".join(lines) + "\r\n"


def assert_same_bars(found, expected, columns=None):
    columns = columns or list(expected.columns)
    np.testing.assert_array_equal(found.index, expected.index)
    np.testing.assert_allclose(found[columns], expected[columns], rtol=1e-12)


def on_zone(bars, zone):
    """Bars on a broker's clock, seven hours ahead of New York, restamped in `zone`."""
    moments = (bars.index - pd.Timedelta(hours=7)).tz_localize("America/New_York")
    return bars.set_axis(moments.tz_convert(zone).tz_localize(None))
