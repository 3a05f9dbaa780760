"""Summaries bent into the columns whose sums and pairwise products make a forecast."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from foretick.agent.summaries import clock_waves

_LIMIT = 4.0
_STEPS = (-0.7, 0.0, 0.7, 1.4)
# Stretches of the day, as (hours long, hours between starts). The single hours come first.
_SESSIONS = ((1, 1), (3, 2), (6, 1), (10, 1))


def _calendar() -> Float[Tensor, "168 columns"]:
    """Which sessions and which weekday each hour of the week belongs to."""
    hour = torch.arange(168)
    sessions = [
        (hour - start) % 24 < length for length, every in _SESSIONS for start in range(0, 24, every)
    ]
    weekdays = [hour // 24 == day for day in range(7)]
    return torch.stack(sessions + weekdays, dim=1).float()


class Basis(nn.Module):
    """Column 0 is constant; then come the scaled moves and states, the clock, and their bends."""

    calendar: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, moves: int, states: int) -> None:
        super().__init__()
        self.moves, self.states = moves, states
        self.register_buffer("calendar", _calendar(), persistent=False)
        self.register_buffer("centre", torch.zeros(moves + states))
        self.register_buffer("scale", torch.ones(moves + states))

        inputs = moves + states
        self.hours = slice(1 + inputs, 1 + inputs + 24)
        clock = self.calendar.shape[1] + 8
        self.plain = 1 + inputs + clock
        move_ids, state_ids = torch.arange(moves), torch.arange(moves, inputs)
        # The input behind each column: `inputs` stands for the clock, the next for the constant.
        self.sources = torch.cat(
            [
                torch.tensor([inputs + 1]),
                move_ids,
                state_ids,
                torch.full((clock,), inputs),
                move_ids.repeat(3),
                state_ids.repeat(len(_STEPS) + 2),
            ]
        )
        self.width = len(self.sources)

    def fit(self, inputs: Float[Tensor, "rows inputs"]) -> None:
        """Learn the scales. Moves keep their zero, which means "no move"."""
        self.centre[self.moves :] = inputs[:, self.moves :].mean(0)
        spread = (inputs - self.centre).square().mean(0).sqrt()
        # An input that never varied, such as a missing volume, stays silent later too.
        self.scale.copy_(torch.where(spread > 1e-4 * inputs.abs().amax(0), 1 / spread, 0))

    def scaled(self, inputs: Float[Tensor, "rows inputs"]) -> Float[Tensor, "rows inputs"]:
        return ((inputs - self.centre) * self.scale).clamp(-_LIMIT, _LIMIT)

    def forward(
        self, inputs: Float[Tensor, "rows inputs"], week_hour: Float[Tensor, " rows"]
    ) -> Float[Tensor, "rows width"]:
        scaled = self.scaled(inputs)
        moves, states = scaled[:, : self.moves], scaled[:, self.moves :]
        above = [torch.sigmoid(8 * (states - step)) for step in _STEPS]
        columns = [
            torch.ones_like(scaled[:, :1]),
            scaled,
            self.calendar[week_hour.long()],
            clock_waves(week_hour),
            torch.tanh(3 * moves),
            moves - moves.clamp(-1, 1),
            moves.abs() - 0.8,
            *above,
            1 - above[1],
            2 * above[1] - 1,
        ]
        return torch.cat(columns, dim=1)
