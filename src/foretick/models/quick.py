"""Torch's linear layer and dropout, with a quicker path for large float32 tensors on a CPU.

Torch multiplies float32 matrices with MKL, which reaches half of an AMD processor's AVX-512 rate;
oneDNN, which torch also ships, reaches all of it. Its dropout draws a random double per value.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Below these sizes the extra calls cost more than they save.
LARGE_PRODUCT = 8_000_000
LARGE_MASK = 16_384

_WIDE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _runs_plainly(x: Tensor) -> bool:
    """Whether `x` is float32 on a CPU, with no exporter, compiler or autocast at work."""
    recorded = torch.jit.is_tracing() or torch.compiler.is_compiling()
    if recorded or not x.is_cpu or x.dtype != torch.float32:
        return False
    return not torch.is_autocast_enabled("cpu")


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x if weight.requires_grad else None, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), slope = context.saved_tensors, slopes[0].contiguous()
        for_x, for_weight, for_bias = context.needs_input_grad
        # oneDNN copies a transposed left side and reads a transposed right side in place.
        if not for_weight:
            by_weight = None
        elif weight.is_contiguous():
            by_weight = _onednn(slope.T, x.T)
        else:
            by_weight = _onednn(x.T, slope.T).T
        by_x = _onednn(slope, weight.T) if for_x else None
        return by_x, by_weight, slope.sum(0) if for_bias else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not (_WIDE and _runs_plainly(x) and x.numel() * len(weight) >= LARGE_PRODUCT):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    return _OneDnnLinear.apply(rows, weight, bias).view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and _runs_plainly(x) and x.numel() >= LARGE_MASK):
            return super().forward(x)
        # One 64-bit draw decides four values.
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        chances = draws.view(torch.int16)[: x.numel()].view(x.shape)
        kept = chances >= int(self.p * 2**16) - 2**15
        return x * kept.view(torch.uint8).float().mul_(1 / (1 - self.p))
