"""Bayesian regression as a sum of effects, each of which may well be absent.

An effect is either one direction out of many candidates (the "sum of single effects" of Wang,
Sarkar, Carbonetto and Stephens, 2020) or a whole group under one ridge penalty. Averaging over
what each could be, nothing included, leaves no penalty to tune and shrinks noise towards zero.
Everything here works on X'X and X'y, for a y of unit noise variance.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

# What an effect that is present explains, in squared standard errors.
_STRENGTHS = torch.tensor([8.0, 30.0, 120.0, 500.0], dtype=torch.float64)


def single_effect(
    scores: Float[Tensor, " candidates"],
    norms: Float[Tensor, " candidates"],
    log_prior: Float[Tensor, " candidates"],
) -> tuple[Tensor, Tensor]:
    """Each candidate's posterior mean weight and its chance, from its x'r and x'x."""
    norms = norms.clamp_min(1e-9)
    shrink = (_STRENGTHS / (1 + _STRENGTHS))[:, None]
    log_odds = 0.5 * (scores.square() / norms * shrink - _STRENGTHS.log1p()[:, None])
    log_odds = log_odds + log_prior - math.log(len(_STRENGTHS))
    chance = _against_absence(log_odds)
    return (chance * shrink).sum(0) * scores / norms, chance.sum(0)


class Group:
    """Weights `directions @ w`, where w is small everywhere by an unknown amount."""

    def __init__(self, directions: Float[Tensor, "columns members"], gram: Tensor) -> None:
        values, vectors = torch.linalg.eigh(directions.T @ gram @ directions)
        self.values = values.clamp_min(0)
        self.directions = directions @ vectors
        self.variances = _STRENGTHS[:, None] / self.values.sum().clamp_min(1e-9)

    def effect(self, scores: Float[Tensor, " columns"]) -> Float[Tensor, " columns"]:
        """The posterior mean weights, from X'r."""
        along = scores @ self.directions
        gain = self.variances / (1 + self.variances * self.values)
        log_odds = 0.5 * (gain * along.square() - (self.variances * self.values).log1p()).sum(1)
        chance = _against_absence(log_odds - math.log(2 * len(_STRENGTHS)))
        return self.directions @ (chance @ gain * along)


def _against_absence(log_odds: Tensor) -> Tensor:
    total = torch.logaddexp(log_odds.flatten().logsumexp(0), log_odds.new_zeros(()))
    return (log_odds - total).exp()
