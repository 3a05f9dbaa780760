"""The articles' form of sharpness-aware minimisation, with a norm for each neuron."""

import torch
from torch import Tensor, nn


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
    """With u = |w| g over one neuron's weights, move by rho w^2 u / |u|."""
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
