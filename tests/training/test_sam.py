import torch
from torch import nn

from foretick.training import sam
from foretick.training.device import seeded


def test_each_neuron_climbs_with_its_own_norm_over_weights_and_bias():
    with seeded(0):
        layer = nn.Linear(3, 2)
        layer(torch.randn(5, 3)).square().sum().backward()
    before = torch.column_stack([layer.weight, layer.bias]).detach()
    slope = before.abs() * torch.column_stack([layer.weight.grad, layer.bias.grad])
    with torch.no_grad():
        sam.climb_per_neuron(sam.layers_of(layer), 0.7)
    moved = torch.column_stack([layer.weight, layer.bias]) - before
    for neuron in range(2):
        expected = 0.7 * before[neuron] ** 2 * slope[neuron] / slope[neuron].norm()
        torch.testing.assert_close(moved[neuron], expected)
