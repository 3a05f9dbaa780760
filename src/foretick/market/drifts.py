"""Kinds of planted drift. Each maps the closed bars to a signal of about unit size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

# The longest look-back of any kind; the generator plants no drift before it.
MEMORY = 128


@dataclass(slots=True)
class Past:
    """The closed bars, newest last. Prices are logarithms."""

    close: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    # Log volume less its long-run mean, in standard deviations.
    volume: list[float] = field(default_factory=list)
    # The hour of the bar about to open.
    hour: int = 0
    # Recent and long-run mean sizes of a bar's move.
    recent_size: float = 1.0
    usual_size: float = 1.0
    # The signal for the previous bar.
    signal: float = 0.0

    def move(self, bars: int, ago: int = 0) -> float:
        """The move over `bars` bars that ended `ago` bars ago, in standard deviations."""
        change = self.close[-1 - ago] - self.close[-1 - ago - bars]
        return change / (1.25 * self.recent_size * math.sqrt(bars))

    def mean_close(self, bars: int) -> float:
        return sum(self.close[-bars:]) / bars


def _momentum(past: Past) -> float:
    return math.tanh(past.move(70))


def _reversal(past: Past) -> float:
    return -past.move(3)


def _echo(past: Past) -> float:
    return past.move(5, ago=29) - 0.6 * past.move(2, ago=10)


def _crossover(past: Past) -> float:
    return math.copysign(1.0, past.mean_close(9) - past.mean_close(35))


def _stretch(past: Past) -> float:
    distance = (past.close[-1] - past.mean_close(45)) / (4 * past.recent_size)
    return -math.copysign(max(abs(distance) - 0.8, 0.0), distance) * 2


def _agreement(past: Past) -> float:
    return math.tanh(2 * past.move(7)) * math.tanh(2 * past.move(50, ago=7))


def _session(past: Past) -> float:
    return 1.0 if 3 <= past.hour < 10 else -1.4 if 15 <= past.hour < 20 else 0.0


def _regime(past: Past) -> float:
    is_calm = past.recent_size < past.usual_size
    return math.tanh(past.move(14)) * (1.5 if is_calm else -1.5)


def _volume(past: Past) -> float:
    return math.tanh(past.move(5)) * sum(past.volume[-3:]) / 2


def _breakout(past: Past) -> float:
    if past.close[-1] > max(past.high[-41:-1]):
        return 2.0
    if past.close[-1] < min(past.low[-41:-1]):
        return -2.0
    return 0.88 * past.signal


def _night_fade(past: Past) -> float:
    if not 9 <= past.hour < 18:
        return 0.0
    return -2 * math.tanh(past.move(8, ago=past.hour - 9))


def _calming(past: Past) -> float:
    ranges = [high - low for high, low in zip(past.high[-30:], past.low[-30:], strict=True)]
    return math.tanh(3 * math.log(sum(ranges[:20]) / (2 * sum(ranges[20:]))))


Drift = Callable[[Past], float]

TUNING_KINDS: dict[str, Drift] = {
    "momentum": _momentum,
    "reversal": _reversal,
    "echo": _echo,
    "crossover": _crossover,
    "stretch": _stretch,
    "agreement": _agreement,
    "session": _session,
    "regime": _regime,
    "volume": _volume,
}
# No default may be chosen on these: they measure what the learner does with a stranger.
SET_ASIDE_KINDS: dict[str, Drift] = {
    "breakout": _breakout,
    "night-fade": _night_fade,
    "calming": _calming,
}
KINDS: dict[str, Drift] = {**TUNING_KINDS, **SET_ASIDE_KINDS, "random-walk": lambda past: 0.0}
