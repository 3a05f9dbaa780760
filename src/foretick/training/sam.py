"""The articles' form of sharpness-aware minimisation, with a norm for each neuron."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Layer(NamedTuple):
    """A matrix and its bias if any, or a tensor that counts as one neuron."""

    tensors: list[Tensor]
    # Of all members together.
    neurons: int


def layers_of(module: nn.Module, members: int = 1) -> list[Layer]:
    left = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    layers, rows = [], 1 + (members > 1)
    for name, weight in list(left.items()):
        if weight.ndim > rows:
            bias, shape = name.removesuffix("weight") + "bias", weight.shape[:rows]
            names = [name, bias] if bias in left and left[bias].shape == shape else [name]
            layers.append(Layer([left.pop(each) for each in names], shape.numel()))
    return layers + [Layer([weight], members) for weight in left.values()]


def climb_per_neuron(layers: list[Layer], rho: float) -> None:
    """With u = |w| g over one neuron's weights, move by rho w^2 u / |u|."""
    for layer, neurons in layers:
        slopes = [
            (weight, weight.abs() * weight.grad) for weight in layer if weight.grad is not None
        ]
        if not slopes:
            continue
        rows = torch.cat([slope.reshape(neurons, -1) for _, slope in slopes], dim=1)
        scale = rho / (rows.norm(dim=1, keepdim=True) + 1.2e-7)
        for weight, slope in slopes:
            weight += weight.square() * (slope.reshape(neurons, -1) * scale).view_as(weight)
