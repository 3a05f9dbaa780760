"""One optimiser step, run as it is on a CPU and replayed as a CUDA graph on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from foretick.training import sam
from foretick.training.recipe import Schedule

Loss = Callable[[Tensor], Tensor]

# Libraries set up handles and workspaces in the first steps, which a graph cannot record.
EAGER_STEPS = 3


class Step:
    """Gradient, SAM's second pass, clipping, Adam and `after_step`. Reads nothing back."""

    graphed = False

    def __init__(
        self,
        module: nn.Module,
        loss: Loss,
        schedule: Schedule,
        device: torch.device,
        after_step: Callable[[], object] | None,
    ) -> None:
        self.recipe = recipe = schedule.recipe
        self.members = schedule.members
        self.loss = torch.compile(loss, dynamic=False) if recipe.compile else loss
        self.after_step = after_step
        self.weights: list[Tensor] = [each for each in module.parameters() if each.requires_grad]
        self.layers = sam.layers_of(module, self.members) if recipe.sam_per_neuron else None
        self.unmoved = [torch.empty_like(each) for each in self.weights if recipe.sam_rho]
        # Adam is called as a function: its class imports torch's compiler, which takes a second.
        self.moments = {
            "mean": [torch.zeros_like(each) for each in self.weights],
            "square": [torch.zeros_like(each) for each in self.weights],
            "count": [torch.zeros((), dtype=torch.float32, device=device) for _ in self.weights],
        }
        self.loss_sum = torch.zeros((), device=device)

    def __call__(self, indices: Tensor, rate: float) -> None:
        self._update(indices, rate)

    def state(self) -> dict[str, Tensor]:
        """Adam's own tensors, by name."""
        return {
            f"{kind}.{place}": tensor
            for kind, tensors in self.moments.items()
            for place, tensor in enumerate(tensors)
        }

    def clear_gradients(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def _forward(self, indices: Tensor) -> Tensor:
        return self.loss(indices)

    def _backward(self, indices: Tensor) -> Tensor:
        self.clear_gradients()
        with torch.enable_grad():
            loss = self._forward(indices)
            loss.backward(inputs=self.weights)
        return loss.detach()

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def _scale_gradients(self, factor_of_norm: Callable[[Tensor], Tensor]) -> None:
        """Each member's whole gradient has a norm of its own."""
        gradients = self._gradients()
        if self.members == 1:
            norm = nn.utils.get_total_norm(gradients, foreach=True)
            torch._foreach_mul_(gradients, factor_of_norm(norm))
            return
        factors = factor_of_norm(torch.cat([each.flatten(1) for each in gradients], 1).norm(dim=1))
        for each in gradients:
            each *= factors.view(-1, *[1] * (each.ndim - 1))

    @torch.no_grad()
    def _update(self, indices: Tensor, rate: float | Tensor) -> None:
        recipe = self.recipe
        self.loss_sum += self._backward(indices)
        reached = [place for place, weight in enumerate(self.weights) if weight.grad is not None]
        weights = [self.weights[place] for place in reached]
        if recipe.sam_rho:
            # Copied back, not subtracted, so that rounding cannot make the weights drift.
            torch._foreach_copy_(self.unmoved, self.weights)
            if self.layers:
                sam.climb_per_neuron(self.layers, recipe.sam_rho)
            else:
                # Uphill by rho, with one norm over all weights (Foret et al., 2021).
                self._scale_gradients(lambda norm: recipe.sam_rho / (norm + 1e-12))
                torch._foreach_add_(weights, self._gradients())
            self._backward(indices)
            torch._foreach_copy_(self.weights, self.unmoved)
        if clip := recipe.clip:
            self._scale_gradients(lambda norm: (clip / (norm + 1e-6)).clamp(max=1))
        means, squares, counts = ([kind[at] for at in reached] for kind in self.moments.values())
        adam(
            weights,
            self._gradients(),
            means,
            squares,
            [],
            counts,
            fused=True,
            capturable=indices.is_cuda,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=recipe.betas[0],
            beta2=recipe.betas[1],
            lr=rate,
            weight_decay=recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        if self.after_step:
            self.after_step()


class GraphedStep(Step):
    """The same step in bfloat16, recorded once and then replayed with a single launch.

    The warm-up that a capture needs is the first few real steps, and capturing computes nothing,
    so every batch is still learned exactly once.
    """

    def __init__(
        self,
        module: nn.Module,
        loss: Loss,
        schedule: Schedule,
        device: torch.device,
        after_step: Callable[[], object] | None,
    ) -> None:
        super().__init__(module, loss, schedule, device, after_step)
        is_supported = torch.cuda.is_bf16_supported(including_emulation=False)
        self.bfloat16 = self.recipe.bfloat16 and is_supported
        self.stream = torch.cuda.Stream(device)
        self.graph = torch.cuda.CUDAGraph()
        self.eager_steps = 0
        # A graph reads its inputs from fixed addresses.
        self.rate = torch.zeros((), dtype=torch.float32, device=device)
        self.indices = torch.empty(0)

    def __call__(self, indices: Tensor, rate: float) -> None:
        if not self.eager_steps:
            self.indices = torch.empty_like(indices)
        self.indices.copy_(indices)
        self.rate.fill_(rate)
        if self.eager_steps < EAGER_STEPS:
            self._warm_up()
            return
        if not self.graphed:
            self.clear_gradients()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self._update(self.indices, self.rate)
            self.graphed = True
        self.graph.replay()

    def _warm_up(self) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self._update(self.indices, self.rate)
        torch.cuda.current_stream().wait_stream(self.stream)
        self.eager_steps += 1

    def _forward(self, indices: Tensor) -> Tensor:
        # A cached cast would outlive the weights that it was made from.
        with torch.autocast("cuda", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            return self.loss(indices)
