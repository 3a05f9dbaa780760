"""Hourly markets with fat tails, changing volatility, a spread and a known drift."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from foretick.errors import unknown_name
from foretick.market.band import Floats, hold_in_band, net_gains
from foretick.market.drifts import KINDS, MEMORY, Past

BARS_A_YEAR = 24 * 260
FIRST_BAR = "2018-01-01"
FIRST_PRICE = 1.2
DIGITS = 5
SPREAD_POINTS = 10
TYPICAL_VOLATILITY = 1e-3
TAIL_DEGREES = 5
# Strengths are set on a market of their own, so that a seed's luck is not tuned away.
_CALIBRATION_BARS = 4 * BARS_A_YEAR
_CALIBRATION_SEED = 2**31


@dataclass(frozen=True)
class SyntheticMarket:
    bars: pd.DataFrame
    # Mean and standard deviation of each bar's log return, known at its open.
    drift: Floats
    volatility: Floats

    def oracle(self) -> Floats:
        """Positions of a trader who knows drift and variance, within their best no-trade band."""
        aim = self.drift / self.volatility**2
        widths = aim.std() * np.linspace(0, 1.5, 16)
        choices = [hold_in_band(aim, np.full_like(aim, width), np.inf) for width in widths]
        return max(choices, key=self.expected_sharpe)

    def expected_sharpe(self, held: Floats) -> float:
        """The yearly Sharpe ratio of `held` after costs, with luck left out."""
        risk = math.sqrt(np.mean((held * self.volatility) ** 2))
        gain = net_gains(held, self.drift, self._cost()).mean()
        return float(gain / risk * math.sqrt(BARS_A_YEAR)) if risk else 0.0

    def gains(self, held: Floats) -> pd.Series:
        """What `held` earned on each bar, after costs."""
        moves = np.log(self.bars["close"] / self.bars["open"]).to_numpy()
        return pd.Series(net_gains(held, moves, self._cost()), self.bars.index)

    def _cost(self) -> Floats:
        return SPREAD_POINTS * 10.0**-DIGITS / 2 / self.bars["open"].to_numpy()


def synthetic_market(
    kind: str = "momentum", bars: int = BARS_A_YEAR, sharpe: float = 10, seed: int = 0
) -> SyntheticMarket:
    """A market whose oracle has a net yearly Sharpe ratio near `sharpe`."""
    if kind not in KINDS:
        raise unknown_name("kind of market", kind, KINDS)
    return _generate(kind, bars, 0.0 if kind == "random-walk" else _strength(kind, sharpe), seed)


@cache
def _strength(kind: str, sharpe: float) -> float:
    strength = 0.02 * sharpe
    for _ in range(6):
        market = _generate(kind, _CALIBRATION_BARS, strength, _CALIBRATION_SEED)
        shortfall = sharpe / max(market.expected_sharpe(market.oracle()), sharpe / 4)
        if abs(shortfall - 1) < 0.02:
            break
        # Costs make the Sharpe ratio grow faster than the strength.
        strength *= shortfall**0.75
    return strength


def _wander(rng: np.random.Generator, bars: int, persistence: float) -> Floats:
    """A mean-reverting series of unit variance."""
    return lfilter([math.sqrt(1 - persistence**2)], [1, -persistence], rng.standard_normal(bars))


def _generate(kind: str, bars: int, strength: float, seed: int) -> SyntheticMarket:
    rng = np.random.default_rng(seed)
    hours = pd.date_range(FIRST_BAR, periods=bars * 7 // 5 + 168, freq="h", name="time")
    times = hours[hours.day_of_week < 5][:bars]
    busy = -np.cos(2 * np.pi * (times.hour.to_numpy() - 2) / 24)
    agitation = 0.25 * _wander(rng, bars, 0.99) + 0.15 * _wander(rng, bars, 0.999) + 0.2 * busy
    volatility = TYPICAL_VOLATILITY * np.exp(agitation)
    shocks = rng.standard_t(TAIL_DEGREES, bars) * math.sqrt(1 - 2 / TAIL_DEGREES) * volatility
    volume = 1.2 * agitation + 0.9 * _wander(rng, bars, 0.8)
    # With these, a bar's high and low are those of a Brownian bridge from open to close.
    reaches = 2 * volatility**2 * rng.exponential(size=(2, bars))

    signal_of = KINDS[kind]
    past = Past(recent_size=TYPICAL_VOLATILITY, usual_size=TYPICAL_VOLATILITY)
    drift: list[float] = []
    price = math.log(FIRST_PRICE)
    columns = (times.hour, volatility, shocks, volume, *reaches)
    for hour, deviation, shock, traded, up, down in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        past.hour = hour
        past.signal = signal_of(past) if len(drift) >= MEMORY else 0.0
        drift.append(strength * past.signal * deviation)
        move = drift[-1] + shock
        past.high.append(price + (move + math.sqrt(move * move + up)) / 2)
        past.low.append(price + (move - math.sqrt(move * move + down)) / 2)
        price += move
        past.close.append(price)
        past.volume.append(traded)
        past.recent_size += (abs(move) - past.recent_size) / 24
        past.usual_size += (abs(move) - past.usual_size) / 200

    opens = [math.log(FIRST_PRICE), *past.close[:-1]]
    prices = {"open": opens, "high": past.high, "low": past.low, "close": past.close}
    frame = np.exp(pd.DataFrame(prices, index=times)).round(DIGITS)
    frame["tick_volume"] = np.round(1000 * np.exp(0.4 * volume))
    frame["spread"] = float(SPREAD_POINTS)
    frame.attrs = {"source": f"SYNTHETIC_{kind}", "notes": [], "synthetic": True}
    return SyntheticMarket(frame, np.array(drift), volatility)
