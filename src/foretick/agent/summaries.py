"""The recent past in a few dozen numbers: moves, market state and the clock, at many scales."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from foretick.agent.features import Features, true_range
from foretick.agent.filters import ages, filtered, windows

LAGS = 256
_SIZE_BARS = 128
# Closed bars behind one row of summaries.
SUMMARY_BARS = LAGS + _SIZE_BARS + 1

_SPANS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
# A plain move forgets at once, so near spans differ more; these include traders' round numbers.
_MOVE_SPANS = (*range(2, 11), 12, 14, 17, 20, 24, 30, 36, 48, 60, 72, 96, 120, 160, 200, 256)
_CHANNELS = (6, 12, 24, 48, 96, 192)
_CROSSINGS = ((5, 20), (10, 50), (25, 100), (50, 200))
_EARLIER = ((6, 6), (24, 6), (48, 6), (24, 24), (96, 24))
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


def _box(span: int, ago: int = 0) -> Tensor:
    return ((ages(LAGS) >= ago) & (ages(LAGS) < ago + span)).double() / span


def _decay(span: float, length: int = LAGS) -> Tensor:
    weights = (1 - 2 / (span + 1)) ** ages(length)
    return weights / weights.sum()


def _ramp(span: int) -> Tensor:
    """On changes of the close, this gives the close's distance from its mean of `span` bars."""
    return (span - 1 - ages(LAGS)).clamp_min(0) / span


def _stack(kernels: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(kernels.values()), dim=1).float()


_SIZE = _decay(48, _SIZE_BARS).float()
_ON_CHANGES = {
    **{f"move over {span} bars": _box(span) for span in _MOVE_SPANS},
    **{f"distance from the {span}-bar mean": _ramp(span) for span in _SPANS[4::2]},
    **{f"mean of {a} bars less mean of {b}": _ramp(b) - _ramp(a) for a, b in _CROSSINGS},
    **{f"move over {span} bars, until {ago} before": _box(span, ago) for span, ago in _EARLIER},
}
_ON_LAGS = {f"momentum over {span} bars": _decay(span) for span in _SPANS[:-2]}
# What a single bar can show; each is remembered for several lengths of time.
_EVENTS = (
    "signed volume",
    "signed volume spikes",
    "moves by excess volume",
    "large moves",
    "rises",
    "closes within the bar",
)
_MEMORIES = {str(span): _decay(span) for span in (1, 4, 12)}
_LEVELS = {str(span): _decay(span) for span in (1, 3, 8, 20, 48)}
_LEVELS |= {"100": _box(100), "usual": _decay(400)}
# Each state is the logarithm of one of those levels over a slower one.
_RATIOS = {
    "range": [
        ("1", "20"),
        ("1", "usual"),
        ("3", "48"),
        ("8", "100"),
        ("20", "usual"),
        ("48", "usual"),
    ],
    "volume": [
        ("1", "20"),
        ("1", "usual"),
        ("3", "48"),
        ("3", "usual"),
        ("8", "100"),
        ("20", "usual"),
    ],
    "variance": [("3", "48"), ("8", "48"), ("20", "100"), ("20", "usual"), ("48", "usual")],
    "volume by range": [("1", "100"), ("8", "100")],
}
_CHANGE_KERNELS, _LAG_KERNELS, _MEMORY_KERNELS, _LEVEL_KERNELS = map(
    _stack, (_ON_CHANGES, _ON_LAGS, _MEMORIES, _LEVELS)
)


def _contrasts(pairs: list[tuple[str, str]]) -> Tensor:
    level = dict(zip(_LEVELS, torch.eye(len(_LEVELS)), strict=True))
    return torch.stack([level[fast] - level[slow] for fast, slow in pairs], dim=1)


_CONTRASTS = torch.block_diag(*map(_contrasts, _RATIOS.values()))

MOVE_NAMES = (
    *(f"move {ago} bars ago" for ago in range(_SHORT_LAGS, 0, -1)),
    *_ON_CHANGES,
    *_ON_LAGS,
    *(f"{event} over {span} bars" for event in _EVENTS for span in _MEMORIES),
    *(f"place in the {span}-bar channel" for span in _CHANNELS),
    "move since the day's open",
    "wicks",
    "gap",
    "RSI",
    "CCI",
    "MACD",
    "MACD less its signal",
)
STATE_NAMES = (
    *(f"{what}, {a} against {b}" for what, pairs in _RATIOS.items() for a, b in pairs),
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
    sizes = torch.maximum(filtered(ranges, _SIZE), closes[_SIZE_BARS:].float() * 1e-7)
    size = sizes[-rows:, None]

    def recent(series: Tensor) -> Tensor:
        return windows(series[-(rows + LAGS - 1) :], LAGS)

    scaled = (changes[_SIZE_BARS:] / sizes[:-1]).clamp(-6, 6)
    lags = recent(scaled)
    events = _events(bars, scaled)
    range_levels = recent(ranges) @ _LEVEL_KERNELS / size + 0.05
    volume_levels = recent(volumes.float() + 1) @ _LEVEL_KERNELS
    variances = recent(changes.square()) @ _LEVEL_KERNELS / size.square() + 0.01
    levels = [range_levels, volume_levels, variances, volume_levels / range_levels]

    next_open = times[-rows:] + bar_seconds
    day_open = next_open - next_open % DAY
    today = (recent(changes) * (recent(times) >= day_open[:, None]).float()).sum(1, keepdim=True)
    candle = torch.stack(
        [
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
        *(recent(event) @ _MEMORY_KERNELS for event in events),
        _channel_places(recent(highs), recent(lows), closes[-rows:], size),
        today / size,
        candle.float() / size,
        shown[:, _OSCILLATORS],
        shown[:, 7:8] - shown[:, 8:9],
    ]
    states = [torch.cat(levels, 1).log() @ _CONTRASTS, (size / closes[-rows:, None].float()).log()]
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


def _events(bars: Tensor, scaled: Tensor) -> list[Tensor]:
    """`_EVENTS` for each of the last bars, whose changes in usual ranges are `scaled`."""
    count = scaled.shape[0]
    _, highs, lows, closes, volumes = bars[-count:].unbind(1)
    usual_volume = filtered(bars[-count - _SIZE_BARS : -1, 4].float() + 1, _SIZE)
    surge = ((volumes.float() + 1) / usual_volume).clamp_max(8)
    span = (highs - lows).float()
    return [
        scaled.sign() * surge,
        scaled.sign() * (surge - 1.4).clamp(0, 0.6),
        scaled * (surge.clamp_min(0.1).log() + 0.08),
        scaled * (scaled.abs() - 0.9).clamp(0, 0.4),
        scaled.sign(),
        (2 * closes - highs - lows).float() / span.clamp_min(1e-30),
    ]


def clock_waves(week_hour: Float[Tensor, " rows"]) -> Float[Tensor, "rows 8"]:
    """Sines and cosines of the day, its halves and thirds, and the week."""
    turns = torch.stack([week_hour / period for period in (24, 12, 8, 168)], dim=1)
    angles = 2 * math.pi * turns
    return torch.cat([angles.sin(), angles.cos()], dim=1)
