"""PSformer (Wang et al., arXiv 2411.01419): segment attention with shared parameters."""

from collections.abc import Mapping
from typing import ClassVar

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.layers import RecentPool, RevIN, cut_evenly, pad_oldest
from foretick.models.protocol import Model, Output, Preset, Shape
from foretick.settings import Count, Settings, Whole

Segments = Float[Tensor, "batch rows segments"]


class PSformerConfig(Settings, frozen=True):
    layers: Count = 1
    # At most: a look-back that they do not divide gets fewer.
    segments: Count = 32
    # Normalise by this many of the newest steps; 0 means the whole window.
    recent: Whole = 0
    # Whether attention keeps within each channel. In the paper it spans them all.
    separate: bool = False


class SharedLayer(nn.Module):
    """Two segment attentions and a fusion, all three through the same three matrices."""

    def __init__(self, segments: int) -> None:
        super().__init__()
        self.first = nn.Linear(segments, segments)
        self.second = nn.Linear(segments, segments)
        self.third = nn.Linear(segments, segments)

    def forward(self, x: Segments) -> Segments:
        return self.shared(self.attend(F.relu(self.attend(x))) + x)

    def shared(self, x: Segments) -> Segments:
        return self.third(self.second(F.gelu(self.first(x))) + x)

    def attend(self, x: Segments) -> Segments:
        head = self.shared(x).unsqueeze(1)
        return F.scaled_dot_product_attention(head, head, head)[:, 0]


class PSformer(Model):
    Config = PSformerConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(
            lookback=512,
            recipe={"batch": 64, "rate": 1e-3, "schedule": "cosine", "epochs": 20, "sam_rho": 0.5},
        ),
        "paper": Preset(
            lookback=512,
            recipe={
                "batch": 16,
                "rate": 1e-4,
                "schedule": "constant",
                "epochs": 300,
                "patience": 30,
                "sam_rho": 0.6,
            },
        ),
    }

    def __init__(self, shape: Shape, config: PSformerConfig) -> None:
        super().__init__(shape)
        self.segments, self.length = cut_evenly(shape.lookback, config.segments)
        steps = self.segments * self.length
        self.attended = self.length * (1 if config.separate else shape.channels)
        self.revin = RevIN(recent=config.recent)
        self.layers = nn.Sequential(*(SharedLayer(self.segments) for _ in range(config.layers)))
        self.head = nn.Linear(steps, shape.horizon)
        self.pool = RecentPool(steps)
        self.latent_shape = (self.pool.runs, shape.channels)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        channels, steps = self.shape.channels, self.segments * self.length
        normal, seen = self.revin(window)
        padded = pad_oldest(normal, steps - self.shape.lookback)
        # A row is one channel at one offset, across all segments.
        rows = padded.reshape(-1, self.segments, self.length, channels).permute(0, 3, 2, 1)
        rows = self.layers(rows.reshape(-1, self.attended, self.segments))
        encoded = rows.reshape(-1, channels, self.length, self.segments).transpose(2, 3)
        encoded = encoded.reshape(-1, channels, steps)
        forecast = self.revin.restore(self.head(encoded).transpose(1, 2), seen)
        return Output(forecast, self.pool(encoded.transpose(1, 2)))
