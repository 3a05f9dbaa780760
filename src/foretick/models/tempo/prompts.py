"""The tokens that go before each component's patches."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

Embedded = Float[Tensor, "3 batch patches width"]
Prompts = Float[Tensor, "3 batch length width"]

POOL_SIZE = 30
POOL_CHOICES = 3
POOL_TOKENS = 3


class SemiSoftPrompts(nn.Module):
    """GPT-2's embedding of a sentence that names the component, through a learned map."""

    sentences: Tensor

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.length = length
        self.register_buffer("sentences", torch.zeros(3, length, width))
        self.maps = nn.ModuleList(nn.Linear(width, width) for _ in range(3))

    def forward(self, patches: Embedded) -> tuple[Prompts, None]:
        prompts = torch.stack([map_(self.sentences[at]) for at, map_ in enumerate(self.maps)])
        return prompts.unsqueeze(1).expand(-1, patches.shape[1], -1, -1), None


class PromptPool(nn.Module):
    """Learned prompts, of which each component takes those whose keys it most resembles."""

    length = POOL_CHOICES * POOL_TOKENS
    places: Tensor

    def __init__(self, patches: int, width: int, pull: float) -> None:
        super().__init__()
        self.width, self.pull = width, pull
        self.query = nn.Linear(patches, 1)
        self.keys = nn.Parameter(torch.randn(POOL_SIZE, width))
        self.values = nn.Parameter(torch.randn(POOL_SIZE, POOL_TOKENS * width))
        self.register_buffer("places", torch.arange(POOL_SIZE), persistent=False)

    def forward(self, patches: Embedded) -> tuple[Prompts, Tensor]:
        query = self.query(patches.transpose(2, 3)).squeeze(3)
        similarity = F.normalize(query, dim=2) @ F.normalize(self.keys, dim=1).T
        best, chosen = similarity.float().topk(POOL_CHOICES, dim=2)
        prompts = (chosen.unsqueeze(3) == self.places).float() @ self.values
        # Choosing has no gradient: only this term trains the keys and the query.
        penalty = self.pull * (1 - best.mean())
        return prompts.reshape(3, -1, self.length, self.width), penalty
