"""A run's decision for the bar after a file's last."""

import math
from typing import Any

import numpy as np
import pandas as pd

from foretick.agent.inputs import Inputs
from foretick.deploy.identity import standing
from foretick.deploy.runner_policy import BAR_FIELDS, policy_of
from foretick.errors import DataError, SettingsError
from foretick.market.bars import READING_KEYS, as_bars, bar_seconds
from foretick.pipeline.backtest import Table
from foretick.pipeline.folder import Run
from foretick.pipeline.testing import other_venue
from foretick.settings import NonNegative, Positive, Settings, build
from foretick.storage import TIME_FORMAT, PathLike
from foretick.trading.money import in_cents, profit_of
from foretick.trading.planner import Guard, Position, Quote, plan_order
from foretick.trading.terms import Event, caps_of

_WEEKS_LOOKED_BACK = 4


class Holding(Settings, frozen=True):
    """The account, the position and the spread at the coming open."""

    lots: float = 0.0
    entry: Positive | None = None
    """None: the position has neither gained nor lost."""
    stop_loss: NonNegative = 0.0
    take_profit: NonNegative = 0.0
    age_hours: NonNegative = 0.0
    equity: Positive | None = None
    """None: the run's deposit."""
    spread: NonNegative | None = None
    """Points. None: the run's costs."""


def decide(
    folder: PathLike,
    bars: Table,
    *,
    convert: Table | None = None,
    inputs: Inputs | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """The order for the next open. `flags` are the fields of `Holding`, and those for reading.

    Every bar counts as closed, and the last close stands in for the open.
    """
    reading = {key: flags.pop(key) for key in READING_KEYS if key in flags}
    holding, run = build(Holding, flags), Run.open(folder, inputs)
    if not holding.lots and (holding.entry or holding.stop_loss or holding.take_profit):
        raise SettingsError("An entry price and levels belong to a position: give --lots too.")
    policy, frame = policy_of(run, run.symbol), as_bars(bars, **reading)
    if len(frame) < policy.history:
        raise DataError(
            f"A decision reads the last {policy.history} bars, and "
            f"{frame.attrs.get('source', 'the table')} has {len(frame)}. Export more history."
        )
    venue = other_venue(run, _with_next_open(frame), convert)
    bid, value = float(frame["close"].iloc[-1]), float(venue.price_value[-1])
    stated = None if holding.spread is None else holding.spread * run.symbol.point
    spread = float(venue.costs.quoted[-1]) if stated is None else stated
    price = bid + spread * (holding.lots < 0)
    held = Position(holding.lots, holding.entry or price, holding.stop_loss, holding.take_profit)
    profit = in_cents(profit_of(held.lots, held.entry, price, value, venue.broker), venue.broker)
    equity = holding.equity or venue.deposit
    money = equity - profit, equity
    fields = np.array([held.lots, *money, profit, holding.age_hours, *money, value, spread])

    closed = frame[list(BAR_FIELDS)].to_numpy()[-policy.history :]
    lots, stop, take = policy.decide(venue.server_seconds[-policy.history - 1 : -1], closed, fields)
    caps, quote = (
        caps_of(run.settings.limits, venue.contract),
        Quote(bid, bid + spread, value, equity),
    )
    order = plan_order((lots, stop, take), held, quote, venue.contract, caps, Guard())
    anchor = quote.bid if order.lots > 0 else quote.ask
    record = standing(run)

    def distance(level: float) -> float | None:
        return round(abs(level - anchor), run.symbol.digits) if level else None

    return {
        "last_bar": frame.index[-1].strftime(TIME_FORMAT),
        "last_close": bid,
        "lots": None if math.isnan(order.lots) else order.lots,
        "stop_distance": distance(order.stop),
        "take_distance": distance(order.take),
        "stop_loss": order.stop or None,
        "take_profit": order.take or None,
        "limited_by": None if order.event == Event.NONE else order.event.name.lower(),
        "spread_points": round(spread / run.symbol.point, 2),
        "equity": equity,
        "currency": venue.currency,
        "verdict": record.verdict,
        "synthetic": record.synthetic,
    }


def _with_next_open(bars: pd.DataFrame) -> pd.DataFrame:
    """One more bar, for its costs. Recent weeks show whether a weekend or a night comes first."""
    stamps = bars.index
    earlier = stamps[-1] - pd.to_timedelta(np.arange(1, _WEEKS_LOOKED_BACK + 1), unit="W")
    places = stamps.get_indexer(earlier)
    steps = [stamps[place + 1] - stamps[place] for place in places[places >= 0]]
    step = min(steps, default=pd.Timedelta(seconds=bar_seconds(bars)))
    coming = bars.iloc[-1:].set_axis(stamps[-1:] + step)
    coming[["open", "high", "low"]] = bars["close"].iloc[-1]
    return pd.concat([bars, coming])
