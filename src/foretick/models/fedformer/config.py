"""FEDformer's sizes. The defaults suit a laptop; `PAPER` holds the published ones."""

from typing import Annotated, Literal

from msgspec import Meta

from foretick.models.calendar import WEEKLY_CALENDAR, WHOLE_CALENDAR, CalendarField
from foretick.settings import Count, Settings, Share

Activation = Literal["tanh", "softmax"]


class FEDformerConfig(Settings, frozen=True):
    width: Count = 32
    hidden: Count = 64
    encoder_layers: Count = 1
    decoder_layers: Count = 1
    dropout: Share = 0.0
    kernels: Annotated[tuple[Count, ...], Meta(min_length=1)] = (12, 24)
    modes: Count = 32
    activation: Activation = "softmax"
    calendar: tuple[CalendarField, ...] = WEEKLY_CALENDAR
    # Whether windows are scaled as well as centred.
    revin: bool = True


class FourierConfig(FEDformerConfig, frozen=True):
    heads: Count = 4
    selection: Literal["low", "random"] = "low"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `width` ({self.width})")


class WaveletConfig(FEDformerConfig, frozen=True):
    # Legendre polynomials per wavelet.
    order: Annotated[int, Meta(ge=1, le=16)] = 4
    block_signals: Count = 8
    block_modes: Count = 16
    attention_signals: Count = 8


PAPER = {
    "width": 512,
    "hidden": 2048,
    "encoder_layers": 2,
    "dropout": 0.05,
    "kernels": (7, 12, 14, 24, 48),
    "modes": 64,
    "calendar": WHOLE_CALENDAR,
    "revin": False,
}
