"""The recent past in a few dozen numbers: moves, market state and the clock, at many scales."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from foretick.agent.features import Features, true_range
from foretick.agent.filters import ages, windows

LAGS = 256
_SIZE_BARS = 128
# Closed bars behind one row of summaries.
SUMMARY_BARS = LAGS + _SIZE_BARS + 1

_SPANS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_CHANNELS = (6, 12, 24, 48, 96, 192)
_SHORT_LAGS = 4
_OSCILLATORS = [4, 5, 7]
HOUR, DAY = 3600, 86400


class Summaries(NamedTuple):
    """Row i belongs to bar i + SUMMARY_BARS - 1, once it has closed."""

    # The usual range of a recent bar, in price.
    size: Float[Tensor, " rows"]
    # Each of the last changes of the close over the size before it, oldest first.
    lags: Float[Tensor, "rows lags"]
    # These change sign when the chart is turned upside down.
    moves: Float[Tensor, "rows moves"]
    # These do not.
    states: Float[Tensor, "rows states"]
    # When the next bar opens, if no gap comes first, in hours since Monday 00:00.
    week_hour: Float[Tensor, " rows"]


def _box(span: int) -> Tensor:
    return (ages(LAGS) < span).double() / span


def _decay(span: float, length: int = LAGS) -> Tensor:
    weights = (1 - 2 / (span + 1)) ** ages(length)
    return weights / weights.sum()


def _ramp(span: int) -> Tensor:
    """On changes of the close, this gives the close's distance from its mean of `span` bars."""
    return (span - 1 - ages(LAGS)).clamp_min(0) / span


def _stack(kernels: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(kernels.values()), dim=1).float()


_SIZE = _decay(48, _SIZE_BARS).float()
_ON_CHANGES = {f"move over {span} bars": _box(span) for span in _SPANS} | {
    f"distance from the {span}-bar mean": _ramp(span) for span in _SPANS[4::2]
}
_ON_LAGS = {f"momentum over {span} bars": _decay(span) for span in _SPANS[:-2]}
_ON_FLOW = {f"signed volume over {span} bars": _decay(span) for span in (1, 4, 16)}
_LEVELS = {str(span): _decay(span) for span in (1, 3, 8, 24, 72)} | {"usual": _box(LAGS)}
_CHANGE_KERNELS, _LAG_KERNELS, _FLOW_KERNELS, _LEVEL_KERNELS = map(
    _stack, (_ON_CHANGES, _ON_LAGS, _ON_FLOW, _LEVELS)
)


def _level_names(what: str) -> list[str]:
    spans = list(_LEVELS)[:-1]
    return [f"{what} over {span} bars against {base}" for base in ("usual", "72") for span in spans]


MOVE_NAMES = (
    *(f"move {ago} bars ago" for ago in range(_SHORT_LAGS, 0, -1)),
    *_ON_CHANGES,
    *_ON_LAGS,
    *_ON_FLOW,
    *(f"place in the {span}-bar channel" for span in _CHANNELS),
    "move since the day's open",
    "close within the bar",
    "wicks",
    "gap",
    "RSI",
    "CCI",
    "MACD",
    "MACD less its signal",
)
STATE_NAMES = (
    *_level_names("range")[:-1],
    *_level_names("volume")[:-1],
    *_level_names("size of moves")[2:5],
    "volatility",
)


def summarise(
    times: Int[Tensor, " bars"], bars: Float[Tensor, "bars 5"], features: Features, bar_seconds: int
) -> Summaries:
    """`times` is on the server's clock; `features` are those of `bars`."""
    rows = bars.shape[0] - SUMMARY_BARS + 1
    opens, highs, lows, closes, volumes = bars.unbind(1)
    changes = (closes[1:] - closes[:-1]).float()
    ranges = true_range(bars).float()
    sizes = torch.maximum(windows(ranges, _SIZE_BARS) @ _SIZE, closes[_SIZE_BARS:].float() * 1e-7)
    size = sizes[-rows:, None]

    def recent(series: Tensor) -> Tensor:
        return windows(series[-(rows + LAGS - 1) :], LAGS)

    scaled = (changes[_SIZE_BARS:] / sizes[:-1]).clamp(-6, 6)
    lags = recent(scaled)
    volume_levels = recent(volumes.float() + 1) @ _LEVEL_KERNELS
    range_levels = recent(ranges) @ _LEVEL_KERNELS + size / 20
    move_levels = recent(changes.abs()) @ _LEVEL_KERNELS + size / 20
    flow = recent(scaled.sign() * (volumes[-scaled.shape[0] :].float() + 1)) @ _FLOW_KERNELS

    next_open = times[-rows:] + bar_seconds
    day_open = next_open - next_open % DAY
    today = (recent(changes) * (recent(times) >= day_open[:, None]).float()).sum(1, keepdim=True)
    candle = torch.stack(
        [
            (2 * closes - highs - lows)[-rows:],
            (highs + lows - opens - closes)[-rows:],
            (opens[1:] - closes[:-1])[-rows:],
        ],
        dim=1,
    )
    shown = features.values[-rows:]
    moves = [
        lags[:, -_SHORT_LAGS:],
        recent(changes) @ _CHANGE_KERNELS / size,
        lags @ _LAG_KERNELS,
        flow / volume_levels[:, -1:],
        _channel_places(recent(highs), recent(lows), closes[-rows:], size),
        today / size,
        candle.float() / size,
        shown[:, _OSCILLATORS],
        shown[:, 7:8] - shown[:, 8:9],
    ]
    states = [
        _against_slower(range_levels),
        _against_slower(volume_levels),
        _against_slower(move_levels)[:, 2:5],
        (size / closes[-rows:, None].float()).log(),
    ]
    # 1970 began on a Thursday.
    week_hour = ((next_open + 3 * DAY) % (7 * DAY)).float() / HOUR
    return Summaries(size[:, 0], lags, torch.cat(moves, 1), torch.cat(states, 1), week_hour)


def _channel_places(highs: Tensor, lows: Tensor, close: Tensor, size: Tensor) -> Tensor:
    """-1 at the lowest low of the last bars, 1 at their highest high."""
    longest = _CHANNELS[-1]
    above = (highs[:, -longest:] - close[:, None]).float()
    below = (close[:, None] - lows[:, -longest:]).float()
    up = torch.stack([above[:, -span:].amax(1) for span in _CHANNELS], dim=1)
    down = torch.stack([below[:, -span:].amax(1) for span in _CHANNELS], dim=1)
    return (down - up) / (down + up + size / 20)


def _against_slower(levels: Tensor) -> Tensor:
    """Log ratios of each level to the usual one, then of the faster ones to the slowest."""
    logs = levels.log()
    return torch.cat([logs[:, :-1] - logs[:, -1:], logs[:, :-2] - logs[:, -2:-1]], dim=1)


def clock_waves(week_hour: Float[Tensor, " rows"]) -> Float[Tensor, "rows 8"]:
    """Sines and cosines of the day, its halves and thirds, and the week."""
    turns = torch.stack([week_hour / period for period in (24, 12, 8, 168)], dim=1)
    angles = 2 * math.pi * turns
    return torch.cat([angles.sin(), angles.cos()], dim=1)
