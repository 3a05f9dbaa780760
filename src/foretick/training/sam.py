"""Sharpness-aware minimisation: where to take the second gradient."""

import torch
from torch import Tensor, nn


def climb(weights: list[Tensor], gradients: list[Tensor], rho: float) -> None:
    """Move uphill by `rho`, with one norm over all weights (Foret et al., 2021)."""
    norm = torch.nn.utils.get_total_norm(gradients)
    torch._foreach_add_(weights, torch._foreach_mul(gradients, rho / (norm + 1e-12)))


def layers_of(module: nn.Module) -> list[list[Tensor]]:
    """The trainable tensors in groups whose rows are neurons: a matrix, and its bias if any."""
    left = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    layers: list[list[Tensor]] = []
    for name, weight in list(left.items()):
        bias = name.removesuffix("weight") + "bias"
        if weight.ndim > 1 and bias in left and left[bias].shape == weight.shape[:1]:
            layers.append([left.pop(name), left.pop(bias)])
    return layers + [[weight] for weight in left.values()]


def climb_per_neuron(layers: list[list[Tensor]], rho: float) -> None:
    """The articles' form: with u = |w| g over one neuron's weights, move by rho w^2 u / |u|."""
    for layer in layers:
        neurons = len(layer[0]) if layer[0].ndim > 1 else 1
        slopes = [
            (weight, weight.abs() * weight.grad) for weight in layer if weight.grad is not None
        ]
        if not slopes:
            continue
        rows = torch.cat([slope.reshape(neurons, -1) for _, slope in slopes], dim=1)
        scale = rho / (rows.norm(dim=1, keepdim=True) + 1.2e-7)
        for weight, slope in slopes:
            weight += weight.square() * (slope.reshape(neurons, -1) * scale).view_as(weight)
