"""The market half of a decision: all that follows from closed bars, whatever the account."""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick import progress
from foretick.agent.encoder import FORECASTS, Encoder
from foretick.agent.features import WARM_UP, bar_features
from foretick.agent.filters import windows
from foretick.agent.heads import Heads, Reading
from foretick.agent.inputs import Inputs, input_values
from foretick.agent.periods import Span
from foretick.agent.settings import NO_ENCODER, EncoderSettings
from foretick.agent.summaries import MOVE_NAMES, STATE_NAMES, SUMMARY_BARS, summarise
from foretick.training.device import exact_float32

_CHUNK = 1024


class View(NamedTuple):
    """What the actor knows of the market, a row for each open."""

    # Of the last closed bar.
    time: Int[Tensor, " rows"]
    close: Float[Tensor, " rows"]
    atr: Float[Tensor, " rows"]
    week_hour: Float[Tensor, " rows"]
    # The next move's standard deviation, in ATRs.
    volatility: Float[Tensor, " rows"]
    # The share of the full position that the forecast would hold if trading were free.
    aim: Float[Tensor, " rows"]
    # The scaled summaries, then the encoder's forecasts.
    context: Float[Tensor, "rows context"]
    latent: Float[Tensor, "rows tokens width"]

    def at(self, rows: Tensor | slice | int) -> Self:
        return type(self)(*(field[rows] for field in self))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(field.to(device) for field in self))


def history_needed(settings: EncoderSettings) -> int:
    """How many closed bars a decision reads."""
    return max(SUMMARY_BARS, WARM_UP + settings.lookback)


class Outlook(nn.Module):
    """With `shares_latent` the actor reads the encoder's latent, and not only its forecasts."""

    def __init__(
        self,
        model: str,
        settings: EncoderSettings,
        bar_seconds: int,
        inputs: Inputs,
        *,
        shares_latent: bool,
    ) -> None:
        super().__init__()
        self.bar_seconds, self.lookback, self.inputs = bar_seconds, settings.lookback, inputs
        self.history = history_needed(settings)
        self.encoder = None if model == NO_ENCODER else Encoder(model, settings, bar_seconds)
        self.shares_latent = shares_latent and self.encoder is not None
        self.latent_shape = (1, 1)
        if self.encoder is not None and shares_latent:
            self.latent_shape = self.encoder.model.latent_shape
        # A user's input may or may not change sign with the chart, so it enters as both kinds.
        self.input_names = (*MOVE_NAMES, *inputs, *STATE_NAMES, *inputs)
        self.heads = Heads(len(MOVE_NAMES) + len(inputs), len(STATE_NAMES) + len(inputs))
        self.context_width = len(self.input_names) + FORECASTS

    def forward(self, times: Int[Tensor, " bars"], bars: Float[Tensor, "bars 5"]) -> View:
        """A row for each run of `history` closed bars. `times` is on the server's clock."""
        return self.view(self.read(times, bars))

    def read(self, times: Tensor, bars: Tensor) -> Reading:
        rows = bars.shape[0] - self.history + 1
        features = bar_features(bars)
        kept = rows + SUMMARY_BARS - 1
        past = summarise(times[-kept:], bars[-kept:], features, self.bar_seconds)
        own = input_values(self.inputs, bars, rows)
        blank = torch.zeros_like(past.size)[:, None]
        forecasts, latent = blank.expand(-1, FORECASTS), blank[:, None]
        if self.encoder is not None:
            device = self.encoder.centre.device
            recent = windows(features.values[-(rows + self.lookback - 1) :], self.lookback)
            encoding = self.encoder(recent.to(device), times[-rows:].to(device))
            forecasts = encoding.forecasts().cpu()
            latent = encoding.output.latent.cpu() if self.shares_latent else latent
        return Reading(
            time=times[-rows:],
            close=bars[-rows:, 3],
            atr=features.atr[-rows:],
            size=past.size,
            week_hour=past.week_hour,
            inputs=torch.cat([past.moves, *own, past.states, *own], dim=1),
            lags=past.lags,
            forecasts=forecasts,
            latent=latent,
        )

    def view(self, reading: Reading) -> View:
        volatility, aim = self.heads(reading)
        context = [self.heads.basis.scaled(reading.inputs), self.heads.from_encoder(reading)]
        known = reading.time, reading.close, reading.atr, reading.week_hour
        return View(*known, volatility, aim, torch.cat(context, dim=1), reading.latent)

    @torch.no_grad()
    @exact_float32()
    def scan(
        self,
        times: Tensor,
        bars: Tensor,
        span: Span,
        device: torch.device,
        *,
        compact: bool = False,
    ) -> Reading:
        """A row for each open of `span`. `compact` halves the lags' memory, for training."""
        self.eval()
        if self.encoder is not None:
            self.encoder.to(device)
        whole: list[Tensor] = []
        with progress.task("Reading bars", len(span)) as advance:
            for start in range(span.start, span.stop, _CHUNK):
                rows = min(_CHUNK, span.stop - start)
                closed = slice(start - self.history, start + rows - 1)
                part = self.read(times[closed], bars[closed])
                part = part._replace(lags=part.lags.half()) if compact else part
                whole = whole or [field.new_empty(len(span), *field.shape[1:]) for field in part]
                for field, values in zip(whole, part, strict=True):
                    field[start - span.start :][:rows] = values
                advance(rows)
        return Reading(*whole)

    @torch.no_grad()
    def view_all(self, reading: Reading) -> View:
        parts = [self.view(part) for part in reading.chunks()]
        return View(*map(torch.cat, zip(*parts, strict=True)))
