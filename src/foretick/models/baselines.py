"""Models that need no gradient: the last value, the last season, and linear filters."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import ClassVar, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from foretick.models.filters import Products, Ridge, classical_filters, window_products
from foretick.models.layers import RecentPool, full_precision
from foretick.models.mixing import HeldOut, choose_shares, error_products, judged_steps
from foretick.models.protocol import Model, Output, Preset, Shape
from foretick.settings import Count, Positive, Settings

Rows = Float[Tensor, "steps channels"]

# A regression on fewer windows than this is not tried.
FEWEST_WINDOWS = 8
PREPARE_WINDOWS = 2048
# What it takes to leave the naive forecast: about 2.5 standard errors, as there are many rivals.
EVIDENCE = 6.0


class NoConfig(Settings, frozen=True):
    pass


class Baseline(Model):
    """It has no inner state to show a policy, so its latent is the window, pooled."""

    def __init__(self, shape: Shape, config: Settings) -> None:
        super().__init__(shape)
        self.pool = RecentPool(shape.lookback)
        self.latent_shape = (self.pool.runs, shape.channels)


class SeasonalNaive(Baseline):
    """Repeats the last season, or the last value if the window is shorter than a season."""

    Config = NoConfig
    presets: ClassVar[Mapping[str, Preset]] = {"default": Preset(lookback=96)}
    sources: Tensor

    def __init__(self, shape: Shape, config: NoConfig) -> None:
        super().__init__(shape, config)
        cycle = self.cycle()
        sources = shape.lookback - cycle + torch.arange(shape.horizon) % cycle
        self.register_buffer("sources", sources, persistent=False)

    def cycle(self) -> int:
        return self.shape.season if self.shape.season <= self.shape.lookback else 1

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        return Output(window.index_select(1, self.sources), self.pool(window))


class Naive(SeasonalNaive):
    """Repeats the last value."""

    def cycle(self) -> int:
        return 1


class LinearConfig(Settings, frozen=True):
    # How many look-backs are tried, each half as long as the one before.
    lookbacks: Count = 5
    # As shares of the inputs' mean square.
    penalties: tuple[Positive, ...] = (1e-6, 1e-3, 0.01, 0.1, 0.4, 1.5, 10.0)


class Variant(NamedTuple):
    lookback: int
    # Fitted to all channels together, or to the one that it forecasts.
    pooled: bool
    from_last: bool


class Linear(Baseline):
    """One matrix per channel: a mixture of ridge regressions and classical rules."""

    Config = LinearConfig
    presets: ClassVar[Mapping[str, Preset]] = {"default": Preset(lookback=720)}
    weights: Tensor

    def __init__(self, shape: Shape, config: LinearConfig) -> None:
        super().__init__(shape, config)
        self.config = config
        self.register_buffer("weights", torch.zeros(shape.channels, shape.lookback, shape.horizon))
        self.variants: list[Variant] = []
        self.shares = torch.empty(0)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        last = window[:, -1:]
        with full_precision(window):
            change = (window - last).permute(2, 0, 1) @ self.weights
        return Output(last + change.permute(1, 2, 0), self.pool(window))

    def prepare(self, series: Rows) -> None:
        """Choose on the last fifth of `series`, then fit to all of it."""
        lookback, horizon = self.shape.lookback, self.shape.horizon
        series = series.cpu()
        split = max(len(series) * 4 // 5, lookback)
        if split + horizon > len(series):
            return
        held = series[split - lookback :].unfold(0, lookback + horizon, 1).mT
        held = held[:: 1 + len(held) // PREPARE_WINDOWS]
        windows, targets = held.split([lookback, horizon], dim=1)
        self.choose([series[:split]], HeldOut(windows, targets, len(series) - split))
        self.solve([series])

    def choose(self, training: Sequence[Rows], held_out: HeldOut) -> None:
        """Settle look-backs, anchors, penalties and their shares by the errors on `held_out`."""
        shape, steps = self.shape, judged_steps(self.shape.horizon)
        self.variants = self._variants(training)
        rules = [rule[:, steps] for rule in self._rules()]
        filters = [list(rules) for _ in range(shape.channels)]
        for _, channels, ridge in self._ridges(training, steps):
            solved = [self._lengthened(ridge.solve(each)) for each in self.config.penalties]
            for channel in channels:
                filters[channel] += solved
        products = []
        for channel, candidates in enumerate(filters):
            windows = held_out.windows[:, :, channel].cpu()
            last = windows[:, -1:]
            changes = (windows - last) @ torch.cat(candidates, dim=1).float()
            targets = held_out.targets[:, steps, channel].cpu() - last
            products.append(error_products(changes.unflatten(1, (-1, len(steps))), targets))
        self.shares = choose_shares(torch.stack(products), steps, held_out.rows, EVIDENCE)

    def solve(self, training: Sequence[Rows]) -> None:
        """Fit the mixture that `choose` settled on to these rows."""
        rules, penalties = self._rules(), self.config.penalties
        mixed = torch.zeros(self.weights.shape)
        for place, rule in enumerate(rules):
            for channel in self.shares[:, place].nonzero()[:, 0]:
                mixed[channel] += self.shares[channel, place] * rule
        shares = self.shares[:, len(rules) :].reshape(
            len(mixed), len(self.variants), len(penalties)
        )
        steps = torch.arange(self.shape.horizon)
        for place, channels, ridge in self._ridges(training, steps):
            for penalty, share in zip(penalties, shares[channels, place].T, strict=True):
                if share.any():
                    solved = self._lengthened(ridge.solve(penalty))
                    mixed[channels] += share.float()[:, None, None] * solved.float()
        self.weights.copy_(mixed)

    def _rules(self) -> list[Tensor]:
        return classical_filters(self.shape.lookback, self.shape.horizon, self.shape.season)

    def _variants(self, training: Sequence[Rows]) -> list[Variant]:
        def windows(lookback: int) -> int:
            return sum(max(len(rows) - lookback - self.shape.horizon + 1, 0) for rows in training)

        halves = [self.shape.lookback >> times for times in range(self.shape.lookback.bit_length())]
        usable = [each for each in halves if each > 1 and windows(each) >= FEWEST_WINDOWS]
        pooling = (True, False) if self.shape.channels > 1 else (True,)
        choices = product(usable[: self.config.lookbacks], pooling, (False, True))
        return [Variant(*choice) for choice in choices]

    def _ridges(
        self, training: Sequence[Rows], steps: Tensor
    ) -> Iterator[tuple[int, list[int], Ridge]]:
        """Each variant's place, and a regression for each group of channels that it fits."""
        channels = list(range(self.shape.channels))
        own: list[Products] = []
        for place, (lookback, pooled, from_last) in enumerate(self.variants):
            if not own or len(own[0]) != lookback:
                columns = ([rows[:, channel].cpu() for rows in training] for channel in channels)
                own = [window_products(each, lookback, self.shape.horizon) for each in columns]
            if pooled:
                yield place, channels, Ridge(sum(own[1:], own[0]), from_last, steps)
            else:
                yield from ((place, [at], Ridge(own[at], from_last, steps)) for at in channels)

    def _lengthened(self, weights: Tensor) -> Tensor:
        return torch.nn.functional.pad(weights, (0, 0, self.shape.lookback - len(weights), 0))
