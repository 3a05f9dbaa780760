"""Several starts of one network, which a GPU runs as one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from foretick.models.protocol import Model, Output, Shape
from foretick.models.registry import build_model

Results = dict[str, Tensor]
Work = Callable[..., Results]


class Ensemble(Model):
    """Gives the mean of its members' outputs."""

    def __init__(self, members: Sequence[Model]) -> None:
        super().__init__(members[0].shape)
        self.members = nn.ModuleList(members)
        self.latent_shape = members[0].latent_shape

    def forward(self, window: Tensor, times: Tensor, covariates: Tensor | None = None) -> Output:
        def run(member: Model) -> Results:
            parts = member(window, times, covariates)._asdict()
            return {name: part for name, part in parts.items() if part is not None}

        results = for_each(members_of(self), run)
        return Output(**{name: parts.mean(0) for name, parts in results.items()})


def build_ensemble(name: str, shape: Shape, config: Mapping[str, Any], size: int) -> Model:
    """An ensemble of one is the model itself."""
    members = [build_model(name, shape, config) for _ in range(size)]
    return Ensemble(members) if size > 1 else members[0]


def members_of(model: Model) -> list[Any]:
    return list(model.members) if isinstance(model, Ensemble) else [model]


def for_each(members: Sequence[nn.Module], work: Work, **own: Tensor) -> Results:
    """`work(member, **own)` for every member. `own` and the results have a row for each."""
    # A CPU is kept busy by one member, and has quicker kernels for one than for a batch.
    if len(members) > 1 and next(members[0].parameters()).is_cuda:
        return as_one_batch(members, work, **own)
    results = [
        work(member, **{name: rows[place] for name, rows in own.items()})
        for place, member in enumerate(members)
    ]
    return {name: torch.stack([each[name] for each in results]) for name in results[0]}


def as_one_batch(members: Sequence[nn.Module], work: Work, **own: Tensor) -> Results:
    """The same, with one launch of each kernel for all members."""
    states = [member.state_dict(keep_vars=True) for member in members]
    stacked = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    worker = _Worker(members[0], work)

    def run(state: Results, own: Results) -> Results:
        weights = {f"member.{name}": tensor for name, tensor in state.items()}
        return torch.func.functional_call(worker, weights, kwargs=own)

    # Under vmap the other kernels take no input to need a gradient, and save nothing for one.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]), _Narrowing():
        results = torch.vmap(run, randomness="different")(stacked, own)
    if members[0].training:
        # Running moments were updated in the stack.
        for name in (name for name, _ in members[0].named_buffers() if name in stacked):
            torch._foreach_copy_([state[name] for state in states], stacked[name].unbind())
    return results


class _Narrowing(TorchFunctionMode):
    """Autocast for the two operations that vmap takes apart before autocast sees them."""

    def __torch_function__(
        self, call: Any, _: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if call in (F.linear, F.scaled_dot_product_attention):
            kind = args[0].device.type
            if torch.is_autocast_enabled(kind):
                args = [x if x is None else x.to(torch.get_autocast_dtype(kind)) for x in args]
        return call(*args, **(kwargs or {}))


class _Worker(nn.Module):
    """Lets `functional_call` reach more of a member than its `forward`."""

    def __init__(self, member: nn.Module, work: Work) -> None:
        super().__init__()
        self.member, self.work = member, work

    def forward(self, **own: Tensor) -> Results:
        return self.work(self.member, **own)
