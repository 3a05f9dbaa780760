"""TEMPO's path from a window, through prompts and GPT-2, to a forecast of each component."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.errors import TrainingError
from foretick.models.layers import Patches, RevIN, moments
from foretick.models.protocol import Model, Output, Preset, Shape
from foretick.models.quick import Linear
from foretick.models.tempo.checkpoint import PROMPTS, find_checkpoint, read_checkpoint
from foretick.models.tempo.components import LearnedSplit, stl_components
from foretick.models.tempo.gpt2 import Backbone
from foretick.models.tempo.prompts import PromptPool, SemiSoftPrompts
from foretick.settings import Count, NonNegative, Settings, Share

# With `channels = "auto"`, more than two channels share tokens if the forecast has at most this
# many values. The heads grow with that number, while GPT-2's work falls by the channel count.
JOINT_VALUES = 256


class TempoConfig(Settings, frozen=True):
    # A folder that holds model.safetensors; empty means the environment's, or else the hub.
    gpt2: str = ""
    blocks: Count = 2
    separate_blocks: bool = False
    width: Count = 768
    heads: Count = 12
    rank: Count = 16
    dropout: Share = 0.0
    patch: Count = 24
    stride: Count = 24
    # A look-back that would give more gets longer patches.
    most_patches: Count = 5
    prompt: Literal["semi-soft", "pool"] = "semi-soft"
    # The semi-soft prompt keeps this many of its sentence's last tokens.
    prompt_tokens: Annotated[int, Meta(ge=1, le=9)] = 1
    pool_pull: NonNegative = 0.01
    guide_weight: NonNegative = 0.001
    channels: Literal["auto", "separate", "joint"] = "auto"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `width` ({self.width})")
        if self.stride > self.patch:
            raise ValueError(f"`stride` ({self.stride}) cannot exceed `patch` ({self.patch})")


class Tempo(Model):
    Config = TempoConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "default": Preset(
            lookback=96,
            recipe={"batch": 16, "rate": 3e-4, "schedule": "cosine", "epochs": 4, "steps": 400},
        ),
        "paper": Preset(
            lookback=336,
            config={
                "blocks": 6,
                "dropout": 0.1,
                "patch": 16,
                "stride": 8,
                # As many as GPT-2's 1,024 positions can hold.
                "most_patches": 332,
                "prompt_tokens": 9,
                "channels": "separate",
            },
            recipe={"batch": 256, "rate": 1e-3, "schedule": "cosine", "epochs": 10, "patience": 5},
        ),
    }

    def __init__(self, shape: Shape, config: TempoConfig) -> None:
        super().__init__(shape)
        self.config = config
        few_values = shape.channels > 2 and shape.channels * shape.horizon <= JOINT_VALUES
        joint = few_values if config.channels == "auto" else config.channels == "joint"
        self.group = shape.channels if joint else 1
        stretch = -(-shape.lookback // (config.stride * config.most_patches))
        patch, stride = stretch * config.patch, stretch * config.stride

        self.revin = RevIN(affine=1)
        self.split = LearnedSplit(shape.lookback)
        self.patches = Patches(shape.lookback, patch, stride, extend=patch - stride)
        count, width = self.patches.count, config.width
        self.embeddings = nn.ModuleList(Linear(self.group * patch, width) for _ in range(3))
        self.prompts = (
            PromptPool(count, width, config.pool_pull)
            if config.prompt == "pool"
            else SemiSoftPrompts(config.prompt_tokens, width)
        )
        backbones = 3 if config.separate_blocks else 1
        self.tokens = 3 * (self.prompts.length + count) // backbones
        self.backbones = nn.ModuleList(
            Backbone(self.tokens, config.blocks, width, config.heads, config.rank, config.dropout)
            for _ in range(backbones)
        )
        self.heads = nn.ModuleList(
            Linear(count * width, self.group * shape.horizon) for _ in range(3)
        )
        self.latent_shape = (shape.channels, 3 * shape.horizon)
        self.pretrained = False
        self.register_load_state_dict_post_hook(_note_pretrained)

    def prepare(self, series: Tensor) -> Tensor | None:
        """Load GPT-2, unless weights are in place, and split the training rows by STL."""
        if not self.pretrained:
            self._load_gpt2()
        season = self.shape.season
        if self.config.guide_weight and 2 <= season <= len(series) // 2:
            return stl_components(series, season)
        return None

    def guide_loss(self, window: Tensor, guide: Tensor) -> Tensor:
        stl = guide.flatten(2)
        mean, deviation = moments(stl)
        targets = ((stl - mean) / deviation).reshape(guide.shape).permute(3, 0, 2, 1)
        return 3 * self.config.guide_weight * F.mse_loss(self.split(self.revin(window)[0]), targets)

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        if not self.pretrained:
            raise TrainingError("tempo has no GPT-2 weights: call `prepare` or load a saved state.")
        channels, horizon = window.shape[2], self.shape.horizon
        normal, seen = self.revin(window)
        patches = self.patches(self.split(normal))
        patches = patches.reshape(3, -1, self.group, self.patches.count, self.patches.length)
        patches = patches.transpose(2, 3).flatten(3)
        embedded = torch.stack(_each(self.embeddings, patches.unbind()))
        prompts, penalty = self.prompts(embedded)
        read = self._read(torch.cat([prompts, embedded], dim=2))
        kept = [tokens[:, self.prompts.length :].flatten(1) for tokens in read]
        parts = [part.float().reshape(-1, channels, horizon) for part in _each(self.heads, kept)]
        trend, season, residual = (part.transpose(1, 2) for part in parts)
        components = self.revin.restore_parts(trend, season, residual, seen)
        return Output(components.sum(1), torch.cat(parts, dim=2), components, penalty)

    def _read(self, sequences: Tensor) -> list[Tensor]:
        """Pass the three components' sequences through GPT-2, one after another or apart."""
        if self.config.separate_blocks:
            return _each(self.backbones, sequences.unbind())
        joined = self.backbones[0](torch.cat(sequences.unbind(), dim=1))
        return list(joined.split(self.tokens // 3, dim=1))

    def _load_gpt2(self) -> None:
        config = self.config
        path = find_checkpoint(config.gpt2)
        stored = read_checkpoint(path, config.blocks, self.tokens, config.width)
        for module in self.modules():
            if isinstance(module, Backbone):
                module.adopt(stored)
            elif isinstance(module, SemiSoftPrompts):
                module.sentences.copy_(stored[PROMPTS][:, -module.length :])
        self.pretrained = True


def _each(layers: nn.ModuleList, inputs: tuple[Tensor, ...] | list[Tensor]) -> list[Tensor]:
    return [layer(x) for layer, x in zip(layers, inputs, strict=True)]


def _note_pretrained(model: Tempo, _: object) -> None:
    model.pretrained = True
