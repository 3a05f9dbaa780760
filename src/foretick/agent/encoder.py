"""A forecasting model as the policy's encoder, trained on the next features and price moves."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.agent.features import FEATURE_NAMES, WARM_UP, bar_features
from foretick.agent.periods import Span
from foretick.agent.settings import EncoderSettings
from foretick.market.timeframes import DAY
from foretick.models.protocol import Output, Shape
from foretick.models.registry import build_model
from foretick.training.loop import History, fit

# The next bar's features, its move, and the mean move over the horizon.
FORECASTS = len(FEATURE_NAMES) + 2
NEXT_MOVE = FORECASTS - 2
_VALIDATION_WINDOWS = 2048
_MOVE_LIMIT = 4.0
_CHUNK = 16_384


class Encoding(NamedTuple):
    output: Output
    # In ATRs, from each open to the next.
    moves: Float[Tensor, "batch horizon"]

    def forecasts(self) -> Float[Tensor, "batch forecasts"]:
        parts = [self.output.forecast[:, 0], self.moves[:, :1], self.moves.mean(1, keepdim=True)]
        return torch.cat(parts, dim=1)


class Encoder(nn.Module):
    centre: Tensor
    scale: Tensor
    offsets: Tensor

    def __init__(self, model: str, settings: EncoderSettings, bar_seconds: int) -> None:
        super().__init__()
        channels, lookback, horizon = len(FEATURE_NAMES), settings.lookback, settings.horizon
        season = DAY // bar_seconds if bar_seconds < DAY else 5
        shape = Shape(lookback, horizon, channels, season if season <= lookback else 1)
        self.model = build_model(model, shape, settings.config)
        tokens, width = self.model.latent_shape
        self.move_head = nn.Linear(tokens * width, horizon)
        nn.init.zeros_(self.move_head.weight)
        nn.init.zeros_(self.move_head.bias)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        # Stamps count from the last closed bar: the real ones ahead are not known yet.
        offsets = torch.arange(1 - lookback, horizon + 1) * bar_seconds
        self.register_buffer("offsets", offsets, persistent=False)

    def standardise(self, features: Float[Tensor, "*rows 9"]) -> Float[Tensor, "*rows 9"]:
        return (features - self.centre) * self.scale

    def forward(
        self, window: Float[Tensor, "batch lookback 9"], last_time: Int[Tensor, " batch"]
    ) -> Encoding:
        output = self.model(self.standardise(window), last_time[:, None] + self.offsets)
        size = self.move_head.in_features
        latent = F.layer_norm(output.latent.reshape(-1, size), (size,))
        # Moves are nearly all noise: the small gain keeps the head from chasing each batch.
        return Encoding(output, self.move_head(latent).float() * size**-0.5)


class Windows:
    """The features of a whole series on the device, from which batches are gathered by bar."""

    def __init__(self, times: Tensor, bars: Tensor, lookback: int, device: torch.device) -> None:
        starts = range(0, len(bars) - WARM_UP, _CHUNK)
        parts = [bar_features(bars[start : start + WARM_UP + _CHUNK]) for start in starts]
        features = F.pad(torch.cat([part.values for part in parts]), (0, 0, WARM_UP, 0))
        self.atr = F.pad(torch.cat([part.atr for part in parts]), (WARM_UP, 0), value=1).to(device)
        self.features, self.times = features.to(device), times.to(device)
        self.opens = bars[:, 0].to(device)
        self.past = torch.arange(-lookback, 0, device=device)

    def before(self, bars: Int[Tensor, " batch"]) -> tuple[Tensor, Tensor]:
        """The encoder's arguments at the opens of `bars`."""
        return self.features[bars[:, None] + self.past], self.times[bars - 1]


def train_encoder(
    encoder: Encoder,
    windows: Windows,
    train: Span,
    validation: Span,
    settings: EncoderSettings,
    *,
    seed: int,
    checkpoint: Path | None = None,
) -> History | None:
    """No target reaches outside the span that its window is drawn from."""
    device = windows.features.device
    first = train.start - settings.lookback
    seen = windows.features[first : train.stop].cpu()
    encoder.centre.copy_(seen.mean(0))
    encoder.scale.copy_(1 / seen.std(0).clamp_min(1e-2))
    guide = encoder.model.prepare(encoder.standardise(seen))
    encoder.to(device)
    if not settings.pretrain:
        return None
    error = _forecast_error(encoder, windows, settings.horizon)
    guide = None if guide is None else guide.to(device)

    def loss(indices: Tensor) -> Tensor:
        bars = indices + train.start
        total, penalty = error(bars)
        if guide is not None:
            window = encoder.standardise(windows.before(bars)[0])
            rows = bars[:, None] + windows.past - first
            total = total + encoder.model.guide_loss(window, guide[rows])
        return total if penalty is None else total + penalty

    checked = torch.arange(validation.start, validation.stop - settings.horizon, device=device)
    checked = checked[:: 1 + len(checked) // _VALIDATION_WINDOWS]

    def validate() -> float:
        return float(sum(error(bars)[0] * len(bars) for bars in checked.split(512))) / len(checked)

    return fit(
        encoder,
        loss,
        samples=len(train) - settings.horizon,
        recipe=settings.recipe,
        device=device,
        seed=seed,
        validate=validate,
        checkpoint=checkpoint,
        label="Encoder",
    )


def _forecast_error(
    encoder: Encoder, windows: Windows, horizon: int
) -> Callable[[Tensor], tuple[Tensor, Tensor | None]]:
    ahead = torch.arange(horizon, device=windows.features.device)

    def error(bars: Tensor) -> tuple[Tensor, Tensor | None]:
        output, moves = encoder(*windows.before(bars))
        future = bars[:, None] + ahead
        moved = (windows.opens[future + 1] - windows.opens[future]) / windows.atr[bars - 1, None]
        on_features = F.mse_loss(output.forecast, encoder.standardise(windows.features[future]))
        on_moves = F.mse_loss(moves, moved.float().clamp(-_MOVE_LIMIT, _MOVE_LIMIT))
        return on_features + on_moves, output.penalty

    return error
