"""Finds a drift among the basis columns, their pairwise products and the lagged moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from foretick.agent.basis import Basis
from foretick.agent.effects import Group, single_effect
from foretick.agent.filters import ages
from foretick.agent.summaries import LAGS

_EFFECTS = 6
_SEARCHES = 3
_SWEEPS = 4
_NEW_PAIRS = 120
_KEPT_PAIRS = 120
PAIRS = _KEPT_PAIRS + _NEW_PAIRS
_CHUNK = 2048


class Drift(NamedTuple):
    """A weighted sum of the basis columns, the lags, and the products of some pairs of columns."""

    column_weights: Float[Tensor, " width"]
    lag_weights: Float[Tensor, " lags"]
    pair_weights: Float[Tensor, " pairs"]
    pairs: Int[Tensor, "2 pairs"]

    def __call__(self, columns: Tensor, lags: Tensor) -> Float[Tensor, " rows"]:
        singles = columns @ self.column_weights + lags @ self.lag_weights
        return singles + _products(columns, self.pairs) @ self.pair_weights


def mean_drift(drifts: list[Drift]) -> Drift:
    by_column, by_lag, by_pair, pairs = zip(*drifts, strict=True)
    columns, lags = (torch.stack(each).mean(0) for each in (by_column, by_lag))
    return Drift(columns, lags, torch.cat(by_pair) / len(drifts), torch.cat(pairs, 1))


def _products(columns: Tensor, pairs: Tensor) -> Float[Tensor, "rows pairs"]:
    return columns.index_select(1, pairs[0]) * columns.index_select(1, pairs[1])


@dataclass
class Block:
    """A stretch of rows with its sums, which every fit that includes it shares."""

    columns: Float[Tensor, "rows width"]
    lags: Float[Tensor, "rows lags"]
    # Rows of weight 0 are left out.
    weight: Float[Tensor, " rows"]
    target: Float[Tensor, " rows"]

    def __post_init__(self) -> None:
        self.gram = self.scores = self.pair_norms = torch.zeros((), dtype=torch.float64)
        for columns, lags, weight, target in self.chunks():
            singles = torch.cat([columns, lags], 1) * weight
            squares = columns.square()
            self.gram = self.gram + (singles.T @ singles).double()
            self.scores = self.scores + (target @ singles).double()
            self.pair_norms = self.pair_norms + ((squares * weight).T @ squares).double()

    def chunks(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        parts = (self.columns, self.lags, self.weight[:, None], self.target)
        for columns, lags, weight, target in zip(*(p.split(_CHUNK) for p in parts), strict=True):
            yield columns.float(), lags.float(), weight, target

    def forecast(self, drift: Drift) -> Float[Tensor, " rows"]:
        return torch.cat([drift(columns, lags) for columns, lags, _, _ in self.chunks()])


def search_drift(blocks: list[Block], basis: Basis) -> Drift:
    return _Search(blocks, basis).run()


class _Search:
    """Weights are laid out as the basis columns, the lags, then the pairs under study."""

    def __init__(self, blocks: list[Block], basis: Basis) -> None:
        self.blocks, self.basis = blocks, basis
        self.width = basis.width
        self.singles = basis.width + LAGS
        self.single_gram = torch.stack([block.gram for block in blocks]).sum(0)
        self.single_scores = torch.stack([block.scores for block in blocks]).sum(0)
        self.pair_norms = torch.stack([block.pair_norms for block in blocks]).sum(0)
        self.groups = [Group(members, self.single_gram) for members in _groups(basis)]
        self.shapes = torch.cat([_lag_boxes(), _lag_waves()], dim=1)
        lag_gram = self.single_gram[self.width :, self.width :]
        self.shape_norms = (lag_gram @ self.shapes * self.shapes).sum(0)

        self.pairs = torch.zeros(2, 0, dtype=torch.int64)
        self.weights = torch.zeros(_EFFECTS + len(self.groups), self.singles, dtype=torch.float64)
        # How much each single effect uses each column.
        self.usage = torch.zeros(_EFFECTS, self.width, dtype=torch.float64)

    def run(self) -> Drift:
        for _ in range(_SEARCHES):
            self._renew_pairs()
            gram, scores = self._sums()
            for _ in range(_SWEEPS):
                self._sweep(gram, scores)
        return self._drift()

    def _drift(self) -> Drift:
        columns, lags, pairs = self.weights.sum(0).float().tensor_split([self.width, self.singles])
        return Drift(columns, lags, pairs, self.pairs)

    def _renew_pairs(self) -> None:
        """Keep the pairs that matter, and add those that best match what is left unexplained."""
        norms = self.pair_norms[self.pairs[0], self.pairs[1]]
        matter = self.weights[:, self.singles :].abs().sum(0) * norms.sqrt()
        kept = matter.topk(min(_KEPT_PAIRS, len(matter))).indices
        self.pairs = self.pairs[:, kept]
        self.weights = torch.cat(
            [self.weights[:, : self.singles], self.weights[:, self.singles + kept]], 1
        )

        drift, scores = self._drift(), torch.zeros(self.width, self.width)
        for block in self.blocks:
            for columns, lags, weight, target in block.chunks():
                left = (target - drift(columns, lags))[:, None] * weight
                scores.addmm_((columns * left).T, columns)
        prior = self._column_log_prior(self.usage.sum(0))
        promise = scores.square() / self.pair_norms.clamp_min(1e-9) / 2 + prior + prior[:, None]
        is_new = torch.ones_like(promise, dtype=torch.bool).triu()
        is_new[0] = is_new[self.pairs[0], self.pairs[1]] = False
        best = promise.masked_fill(~is_new, -torch.inf).flatten().topk(_NEW_PAIRS).indices
        self.pairs = torch.cat(
            [self.pairs, torch.stack([best // self.width, best % self.width])], 1
        )
        self.weights = torch.nn.functional.pad(self.weights, (0, _NEW_PAIRS))

    def _sums(self) -> tuple[Tensor, Tensor]:
        """X'X and X'y, for the single columns and the pairs under study."""
        sums = torch.zeros(self.pairs.shape[1], self.weights.shape[1] + 1, dtype=torch.float64)
        for block in self.blocks:
            for columns, lags, weight, target in block.chunks():
                products = _products(columns, self.pairs) * weight
                parts = (columns, lags, products, target[:, None])
                sums += torch.cat([products.T @ part for part in parts], 1)
        top = torch.cat([self.single_gram, sums[:, : self.singles].T], 1)
        return torch.cat([top, sums[:, :-1]]), torch.cat([self.single_scores, sums[:, -1]])

    def _column_log_prior(self, usage: Tensor) -> Tensor:
        """A column is likelier once another effect uses it, or a bend of the same input."""
        sources = self.basis.sources
        siblings = sources.bincount()[sources]
        even = siblings.double() ** -0.5
        related = sources.bincount(usage)[sources] / siblings
        prior = even / even.sum() + (usage + related) / 4
        return (prior / prior.sum()).log()

    def _sweep(self, gram: Tensor, scores: Tensor) -> None:
        """Refit each effect in turn to what the others leave."""
        width, singles, shapes = self.width, self.singles, self.shapes.shape[1]
        diagonal = gram.diagonal()
        norms = torch.cat([diagonal[:width], self.shape_norms, diagonal[singles:]])
        for index, weights in enumerate(self.weights):
            weights.zero_()
            left = scores - gram @ self.weights.sum(0)
            if index >= _EFFECTS:
                weights[:singles] = self.groups[index - _EFFECTS].effect(left[:singles])
                continue
            self.usage[index] = 0
            prior = self._column_log_prior(self.usage.sum(0))
            log_priors = [
                prior - 1.0,
                torch.full((shapes,), 0.15 / shapes, dtype=torch.float64).log(),
                prior[self.pairs].sum(0),
            ]
            along = torch.cat([left[:width], left[width:singles] @ self.shapes, left[singles:]])
            found, chance = single_effect(along, norms, torch.cat(log_priors))
            on_columns, on_shapes, on_pairs = found.split([width, shapes, self.pairs.shape[1]])
            weights.copy_(torch.cat([on_columns, self.shapes @ on_shapes, on_pairs]))
            self.usage[index] = chance[:width]
            self.usage[index].index_add_(
                0, self.pairs.flatten(), chance[width + shapes :].repeat(2)
            )


def _lag_boxes() -> Float[Tensor, "lags boxes"]:
    """Sums over stretches of past moves; longer ones reach further back."""
    age = ages(LAGS)
    boxes = [
        (age >= start) & (age < start + length)
        for length in (1, 2, 4, 6, 8, 16, 32)
        for start in range(0, min(LAGS - length + 1, 128 * length), max(1, length // 4))
    ]
    return torch.stack(boxes, dim=1).double()


def _lag_waves() -> Float[Tensor, "lags waves"]:
    """Each carries a cycle of 4 bars or more on to the next bar, with a long or a short memory."""
    distance = ages(LAGS)[:, None] + 1
    waves = torch.cos(torch.pi * distance * torch.arange(2, LAGS // 2 + 1) / LAGS)
    return torch.cat([waves, (waves * torch.exp(-distance / 80))[:, ::2]], dim=1)


def _groups(basis: Basis) -> list[Tensor]:
    """Sets of directions that may each carry a little: hours, moves, lags."""
    identity = torch.eye(basis.width + LAGS, dtype=torch.float64)
    lags, age = identity[:, basis.width :], ages(LAGS)
    smooth = torch.exp(-(((age + 4).log()[:, None] - torch.linspace(1.4, 5.5, 20)) ** 2) * 12)
    return [
        identity[:, basis.hours],
        identity[:, 1 : 1 + basis.moves],
        lags[:, -64:] * (age[-64:] + 4) ** -0.5,
        lags @ (smooth / smooth.norm(dim=0)),
    ]
