"""Several starts of one network, which a GPU trains as one batch."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from foretick.models.protocol import Model, Output, Shape
from foretick.models.registry import build_model

# From a member and its own tensors.
Work = Callable[..., Tensor]

# A linear layer whose input has this many times its width in rows is multiplied sample by sample.
_TALL = 32


class Ensemble(Model):
    """Gives the mean of its members' outputs."""

    def __init__(self, members: Sequence[Model]) -> None:
        super().__init__(members[0].shape)
        self.members = nn.ModuleList(members)
        self.latent_shape = members[0].latent_shape

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        outputs = [member(window, times, covariates) for member in self.members]
        means: list[Any] = [
            None if parts[0] is None else torch.stack(parts).mean(0)
            for parts in zip(*outputs, strict=True)
        ]
        return Output(*means)

    def prepare(self, series: Tensor) -> Tensor | None:
        members: list[Any] = list(self.members)
        guide, *_ = [member.prepare(series) for member in members]
        return guide


def build_ensemble(name: str, shape: Shape, config: Mapping[str, Any], size: int) -> Model:
    """An ensemble of one is the model itself."""
    members = [build_model(name, shape, config) for _ in range(size)]
    return Ensemble(members) if size > 1 else members[0]


class Trainee(nn.Module):
    """A model in training. For an ensemble, every tensor has a row for each member."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        members = list(model.members) if isinstance(model, Ensemble) else [model]
        self.size, self.network = len(members), members[0]
        if self.size > 1:
            self.network, states = deepcopy(members[0]), [each.state_dict() for each in members]
            for name, tensor in self.network.state_dict(keep_vars=True).items():
                tensor.data = torch.stack([state[name] for state in states])

    def forward(self, work: Work, own: Mapping[str, Tensor]) -> Tensor:
        return work(self.network, **own)

    def each(self, work: Work, **batches: Tensor) -> Tensor:
        """`work(member, **its_batches)`, a row for each member. Their batches lie end to end."""
        if self.size == 1:
            return self(work, batches)[None]
        own = {name: rows.unflatten(0, (self.size, -1)) for name, rows in batches.items()}

        def member(state: dict[str, Tensor], own: dict[str, Tensor]) -> Tensor:
            return torch.func.functional_call(self, state, (work, own))

        # A CPU is kept busy by one member, and has quicker kernels for one than for a batch.
        run = as_one_batch if next(self.parameters()).is_cuda else one_by_one
        return run(member, self.state_dict(keep_vars=True), own)


@contextmanager
def in_training(model: Model) -> Iterator[Trainee]:
    """An ensemble's members get back what they learned at the end."""
    trainee = Trainee(model)
    yield trainee
    if isinstance(model, Ensemble):
        learned = trainee.network.state_dict()
        for place, member in enumerate(model.members):
            member.load_state_dict({name: rows[place] for name, rows in learned.items()})


def one_by_one(work: Work, *groups: Mapping[str, Tensor]) -> Tensor:
    """`work` on each row of the tensors in `groups`."""

    def rows(group: Mapping[str, Tensor]) -> Iterator[dict[str, Tensor]]:
        parts = (
            # An unbound view cannot be changed in place, as running moments are.
            each.unbind() if each.requires_grad else [each[at] for at in range(len(each))]
            for each in group.values()
        )
        return (dict(zip(group, row, strict=True)) for row in zip(*parts, strict=True))

    return torch.stack([work(*own) for own in zip(*map(rows, groups), strict=True)])


def as_one_batch(work: Work, *groups: Mapping[str, Tensor]) -> Tensor:
    """The same, with one launch of each kernel for all rows."""
    # Flash attention always saves what its gradient needs; the others ask if an input wants one.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]), _BatchedProducts():
        return torch.vmap(work, randomness="different")(*map(dict, groups))


class _BatchedProducts(TorchFunctionMode):
    """Makes up for what linear layers and attention lose under vmap."""

    def __torch_function__(
        self, call: Any, _: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if call in (F.linear, F.scaled_dot_product_attention):
            # vmap takes these two apart before autocast sees them.
            if torch.is_autocast_enabled(kind := args[0].device.type):
                args = [x if x is None else x.to(torch.get_autocast_dtype(kind)) for x in args]
            call = _linear if call is F.linear else call
        return call(*args, **(kwargs or {}))


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """In one batched product, a small weight's gradient would keep most of a GPU waiting."""
    if x.ndim < 3 or math.prod(x.shape[:-1]) < _TALL * max(weight.shape):
        return F.linear(x, weight, bias)
    product = torch.bmm(x.flatten(1, -2), weight.T.expand(len(x), -1, -1))
    if bias is not None:
        # Expanded, so that its gradient too is summed sample by sample.
        product = product + bias.expand(len(x), 1, -1)
    return product.view(*x.shape[:-1], -1)
