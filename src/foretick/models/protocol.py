"""What every model takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from jaxtyping import Float, Int
from torch import Tensor, nn

from foretick.settings import Settings

# How most default presets are trained.
QUICK_RECIPE = {"batch": 32, "rate": 2e-3, "schedule": "cosine", "epochs": 10, "patience": 3}


@dataclass(frozen=True)
class Shape:
    """The job that a model is built for."""

    lookback: int
    horizon: int
    channels: int
    # Steps in the series' main cycle, such as 24 for hourly data.
    season: int = 1
    # Inputs that are known for the future as well as the past.
    covariates: int = 0


@dataclass(frozen=True)
class Preset:
    """A model's sizes and how to train it at those sizes."""

    lookback: int
    # Changes to the model's `Config` and to the training loop's `Recipe`.
    config: Mapping[str, Any] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)


class Output(NamedTuple):
    forecast: Float[Tensor, "batch horizon channels"]
    # What a trading policy reads. Its last two sizes are `Model.latent_shape`.
    latent: Float[Tensor, "batch tokens width"]
    # Trend, season and residual, which add up to the forecast.
    components: Float[Tensor, "batch 3 horizon channels"] | None = None
    # The model's own term of the training loss, already weighted.
    penalty: Tensor | None = None


class Model(nn.Module):
    """A forecaster that is also an encoder. Windows hold the oldest step first.

    A forward pass has fixed shapes, never reads a value back to the host and uses no complex
    tensors, so that it can be replayed as a CUDA graph and exported to ONNX.
    """

    # A subclass is built as `Subclass(shape, config)`, with no file or network access.
    Config: ClassVar[type[Settings]]
    # "default" suits a laptop; "paper" and "article" hold the published sizes.
    presets: ClassVar[Mapping[str, Preset]]
    latent_shape: tuple[int, int]

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def forward(
        self,
        window: Float[Tensor, "batch lookback channels"],
        times: Int[Tensor, "batch steps"],
        covariates: Float[Tensor, "batch steps covariates"] | None = None,
    ) -> Output:
        """`times` stamps the look-back and then the horizon, in seconds since 1970."""
        raise NotImplementedError

    def prepare(self, series: Float[Tensor, "steps channels"]) -> Tensor | None:
        """Get ready to train on `series`, which holds training rows only.

        This is where pretrained weights are loaded. A model that learns from more than its
        forecast's error returns a guide: one row per step of `series`, for `guide_loss`.
        """
        return None

    def guide_loss(self, window: Float[Tensor, "batch lookback channels"], guide: Tensor) -> Tensor:
        """The weighted loss against the rows of the guide that lie under each window."""
        raise NotImplementedError
