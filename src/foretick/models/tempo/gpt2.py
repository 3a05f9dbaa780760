"""GPT-2's first blocks, frozen, with a low-rank adapter on each attention's input."""

import math
from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from foretick.models.layers import LayerNorm, uniform_weights
from foretick.models.quick import Dropout, Linear

Tokens = Float[Tensor, "batch tokens width"]

# Our layers, and their names in a checkpoint's block.
_STORED_AS = {
    "attention_norm": "ln_1",
    "qkv": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "dense_norm": "ln_2",
    "dense_in": "mlp.c_fc",
    "dense_out": "mlp.c_proj",
}


class Block(nn.Module):
    def __init__(self, width: int, heads: int, rank: int, dropout: float) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.attention_norm = LayerNorm(width)
        self.qkv = Linear(width, 3 * width)
        self.attention_out = Linear(width, width)
        self.dense_norm = LayerNorm(width)
        self.dense_in = Linear(width, 4 * width)
        self.dense_out = Linear(4 * width, width)
        self.drop = Dropout(dropout)
        self.requires_grad_(False)
        self.qkv.bias.requires_grad_(True)
        self.adapter_down = uniform_weights(1 / math.sqrt(width), width, rank)
        self.adapter_up = nn.Parameter(torch.zeros(rank, 3 * width))

    def forward(self, x: Tokens) -> Tokens:
        x = x + self.drop(self.attention_out(self._attend(self.attention_norm(x))))
        hidden = F.gelu(self.dense_in(self.dense_norm(x)), approximate="tanh")
        return x + self.drop(self.dense_out(hidden))

    def _attend(self, x: Tokens) -> Tokens:
        tokens = x.shape[1]
        qkv = self.qkv(x) + self.drop(x) @ self.adapter_down @ self.adapter_up
        by_head = qkv.reshape(-1, tokens, 3, self.heads, self.width // self.heads)
        query, key, value = (part.transpose(1, 2) for part in by_head.unbind(2))
        dropout = self.drop.p if self.training else 0.0
        mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout, is_causal=True)
        return mixed.transpose(1, 2).reshape(-1, tokens, self.width)


class Backbone(nn.Module):
    positions: Tensor

    def __init__(
        self, tokens: int, blocks: int, width: int, heads: int, rank: int, dropout: float
    ) -> None:
        super().__init__()
        self.register_buffer("positions", torch.zeros(tokens, width))
        self.drop = Dropout(dropout)
        self.blocks = nn.Sequential(*(Block(width, heads, rank, dropout) for _ in range(blocks)))
        self.norm = LayerNorm(width).requires_grad_(False)

    def forward(self, x: Tokens) -> Tokens:
        # The sum keeps the tokens' precision, which is bfloat16 under autocast.
        return self.norm(self.blocks(self.drop(x + self.positions.to(x.dtype))))

    def adopt(self, stored: Mapping[str, Tensor]) -> None:
        """Take a checkpoint's weights, whose matrices lie input by output."""
        own = {"positions": stored["wpe.weight"][: len(self.positions)]}
        for kind in ("weight", "bias"):
            own[f"norm.{kind}"] = stored[f"ln_f.{kind}"]
            for index in range(len(self.blocks)):
                for ours, theirs in _STORED_AS.items():
                    own[f"blocks.{index}.{ours}.{kind}"] = stored[f"h.{index}.{theirs}.{kind}"].t()
        self.load_state_dict(own, strict=False)
