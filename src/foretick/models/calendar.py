"""What a model knows about every step, past or future: the calendar and the user's covariates."""

from datetime import date, timedelta
from functools import cache
from typing import Literal

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

CalendarField = Literal["hour", "weekday", "day", "yearday"]
WHOLE_CALENDAR: tuple[CalendarField, ...] = ("hour", "weekday", "day", "yearday")
# A series of a few months cannot teach what a date means; its model would learn dates by heart.
WEEKLY_CALENDAR: tuple[CalendarField, ...] = ("hour", "weekday")

DAY_SECONDS = 86_400
# Dates and weekdays repeat every 28 years from 1901 to 2099; beyond, dates slip a day a century.
CYCLE_DAYS = 10_227


@cache
def _days_of_cycle() -> list[tuple[float, float, float]]:
    days = (date(1970, 1, 1) + timedelta(days) for days in range(CYCLE_DAYS))
    return [(d.weekday() / 6, (d.day - 1) / 30, (d.timetuple().tm_yday - 1) / 365) for d in days]


class KnownInputs(nn.Module):
    """The chosen calendar fields, each from -0.5 to 0.5, followed by the covariates."""

    days: Tensor
    chosen: Tensor

    def __init__(self, fields: tuple[CalendarField, ...], covariates: int) -> None:
        super().__init__()
        self.covariates = covariates
        self.width = len(fields) + covariates
        chosen = torch.tensor([WHOLE_CALENDAR.index(name) for name in fields], dtype=torch.int64)
        self.register_buffer("chosen", chosen, persistent=False)
        self.register_buffer("days", torch.tensor(_days_of_cycle()), persistent=False)

    def forward(
        self, times: Int[Tensor, "batch steps"], covariates: Tensor | None
    ) -> Float[Tensor, "batch steps width"]:
        hours = torch.div(times % (CYCLE_DAYS * DAY_SECONDS), 3600, rounding_mode="trunc")
        dates = nn.functional.embedding(torch.div(hours, 24, rounding_mode="trunc"), self.days)
        fields = torch.cat([(hours % 24).unsqueeze(2).float() / 23, dates], dim=2)
        calendar = fields.index_select(2, self.chosen) - 0.5
        if not self.covariates:
            return calendar
        if covariates is None:
            raise ValueError(f"This model was built for {self.covariates} covariates; got none.")
        return torch.cat([calendar, covariates], dim=2)
