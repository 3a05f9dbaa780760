"""Fits the heads and the banded rule, and gives forecasts that never saw their own bars."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from foretick import progress
from foretick.agent.drift_search import Block, Drift, mean_drift, search_drift
from foretick.agent.effects import single_effect
from foretick.agent.encoder import NEXT_MOVE
from foretick.agent.heads import CHUNK, FOLDS, Heads, Reading, dearness
from foretick.agent.periods import Span
from foretick.agent.sizing import ENTRY
from foretick.market.band import hold_in_band, net_gains
from foretick.trading.venue import Venue

# Moves are squashed at this many deviations, which learns faster under fat tails.
_SQUASH = 1.5
# The share of bars on which the rule aims at less than its full position.
_UNSATURATED = 0.92
_BANDS = (0, 0.02, 0.05, 0.08, 0.12, 0.17, 0.23, 0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2)
# A wider band can look good by entering a trend once, but a stop would leave it flat for good.
_WIDE = 0.8
# A band is trusted once it has earned this many standard errors.
_PROOF = 2.0
# Without proof, the rule takes the narrowest band that enters at most once in so many bars.
_SPARING_BARS = 60
_LEAST_PAYOFF = 0.01


class Truth(NamedTuple):
    """What followed each open, in price."""

    move: Float[Tensor, " rows"]
    # Of buying or selling one unit.
    cost: Float[Tensor, " rows"]
    # False where the spread is wide: the bid then moves with the spread, and nobody earns that.
    is_clean: Bool[Tensor, " rows"]


def truth_of(venue: Venue, span: Span) -> Truth:
    reach = slice(span.start, span.stop + 1)
    spread = venue.costs.quoted[reach]
    middle = venue.bars["open"].to_numpy()[reach] + spread / 2
    cost = spread[:-1] / 2 + venue.costs.commission / venue.price_value[span.rows]
    is_steady = np.maximum(spread[1:], spread[:-1]) < 1.4 * np.minimum(spread[1:], spread[:-1])
    is_steady |= np.abs(np.diff(spread)) <= 0.2 * np.abs(np.diff(middle)).mean()
    return Truth(*map(torch.tensor, (np.diff(middle), cost, is_steady)))


@torch.no_grad()
def fit_heads(heads: Heads, reading: Reading, truth: Truth, unseen_from: int) -> Tensor:
    """Returns each row's aim from the fit that left its stretch out.

    The encoder was fitted to the rows before `unseen_from`, so only later ones may vouch for it.
    """
    heads.basis.fit(reading.inputs)
    heads.forecast_centre.copy_(reading.forecasts.mean(0))
    spread = reading.forecasts.std(0)
    heads.forecast_scale.copy_(torch.where(spread > 1e-6, 1 / spread, 0))
    # Half precision is ample for a fit, and a year of minute bars then needs half the memory.
    columns = torch.empty(len(truth.move), heads.basis.width, dtype=torch.float16)
    for part, rows in zip(reading.chunks(), columns.split(CHUNK), strict=True):
        rows.copy_(heads.basis(part.inputs, part.week_hour))

    narrow = columns[:, : heads.basis.hours.stop].float()
    _fit_volatility(heads, heads.volatility_inputs(reading, narrow), truth.move / reading.size)
    volatility = heads.volatility(reading, narrow)
    move = (truth.move / reading.atr).float()
    target = torch.tanh(move / volatility / _SQUASH) * truth.is_clean
    target /= target[truth.is_clean].std().clamp_min(1e-6)

    edges = torch.linspace(0, len(target), FOLDS + 1).long().tolist()
    folds = [slice(*pair) for pair in pairwise(edges)]
    weight = truth.is_clean.float()
    blocks = [Block(columns[f], reading.lags[f], weight[f], target[f]) for f in folds]
    drifts = _cross_fit(blocks, heads)
    by_fold = torch.stack([torch.cat([b.forecast(drift) for b in blocks]) for drift in drifts])

    def own(rows: Tensor) -> Tensor:
        return torch.cat([row[fold] for row, fold in zip(rows, folds, strict=True)])

    encoded = heads.from_encoder(reading)[:, NEXT_MOVE]
    later = slice(unseen_from, None)
    _fit_encoder_weight(heads, (encoded * weight)[later], (target - own(by_fold))[later])
    by_fold = (by_fold + heads.encoder_weight * encoded) / volatility
    heads.full_aim.copy_(_full_aim(by_fold.mean(0)))
    aim = own(by_fold / torch.stack([_full_aim(row) for row in by_fold])[:, None])

    leans_on_encoder = heads.encoder_weight > (by_fold.mean(0) * volatility).std() / 2
    trusted = later if leans_on_encoder else slice(None)
    cost = (truth.cost / reading.atr).float()
    heads.usual_cost.copy_(cost.median())
    payoff = (aim * move * weight)[trusted].sum() / (aim * volatility)[trusted].square().sum()
    heads.payoff.copy_(payoff.nan_to_num().clamp_min(_LEAST_PAYOFF))
    width = dearness(cost, heads.usual_cost)
    sparing = _sparing_band(by_fold.mean(0) / heads.full_aim, width)
    band = _proven_band(max(sparing, _WIDE), *(each[trusted] for each in (aim, width, move, cost)))
    heads.band.fill_(sparing if band is None else band)
    return aim


def _fit_volatility(heads: Heads, inputs: Tensor, move: Tensor) -> None:
    """A ridge regression of the move's size with a log link, by Fisher scoring."""
    # For tails like a market's, the standard deviation is about 1.35 mean sizes.
    size, ridge = 1.35 * move.abs().float(), 100.0
    information = inputs.T @ inputs + ridge * torch.eye(inputs.shape[1])
    weights = heads.volatility_weights.zero_()
    for _ in range(10):
        surprise = (size / (inputs @ weights).exp()).clamp_max(8) - 1
        weights += torch.linalg.solve(information, surprise @ inputs - ridge * weights)


def _cross_fit(blocks: list[Block], heads: Heads) -> list[Drift]:
    """One drift without each block. The heads keep their mean."""
    drifts = []
    with progress.task("Forecast heads", len(blocks)) as advance:
        for left_out in blocks:
            drifts.append(search_drift([b for b in blocks if b is not left_out], heads.basis))
            advance(1)
    for kept, found in zip(heads.drift, mean_drift(drifts), strict=True):
        kept.copy_(found)
    return drifts


def _fit_encoder_weight(heads: Heads, encoded: Tensor, unexplained: Tensor) -> None:
    score, norm = (encoded @ unexplained).clamp_min(0), encoded @ encoded
    weight, _ = single_effect(score[None].double(), norm[None].double(), torch.tensor([-1.0]))
    heads.encoder_weight.copy_(weight[0])


def _full_aim(forecast: Tensor) -> Tensor:
    sizes = forecast.abs()
    # A forecast that is rarely large is sized by those rare times.
    weighted = (sizes.double().pow(4).sum() / sizes.double().square().sum().clamp_min(1e-60)).sqrt()
    usual = sizes.kthvalue(math.ceil(_UNSATURATED * len(sizes))).values
    return torch.maximum(usual, 0.6 * weighted.float()).clamp_min(1e-20)


def _proven_band(widest: float, *series: Tensor) -> float | None:
    """The band with the best record after costs, if that record is more than luck."""
    aim, width, move, cost = (each.double().numpy() for each in series)

    def record(band: float) -> float:
        return t_statistic(net_gains(hold_in_band(aim, band * width, 1.0), move, cost))

    best = max((band for band in _BANDS if band <= widest), key=record)
    return best if record(best) > _PROOF else None


def _sparing_band(aim: Tensor, width: Tensor) -> float:
    def entries(band: float) -> int:
        """Of the minimum lot, which an aim beyond the band's far side closes again."""
        beyond = aim.abs() - band * width
        is_felt = beyond > -ENTRY
        side = aim[is_felt].sign()
        stretch = (side.diff(prepend=side[:1]) != 0).cumsum(0)
        return len(stretch[beyond[is_felt] > ENTRY].unique())

    # A band under ENTRY would close the position whenever the aim is near zero.
    sparing = (b for b in _BANDS if b > ENTRY and entries(b) * _SPARING_BARS <= len(aim))
    return next(sparing, _BANDS[-1])


def t_statistic(gains: np.ndarray) -> float:
    """The mean in standard errors; 0 where nothing varied."""
    deviation = gains.std()
    return float(gains.mean() / deviation * math.sqrt(len(gains))) if deviation else 0.0
