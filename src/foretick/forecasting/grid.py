"""Puts a table's rows on the even steps of their rhythm, and cuts them into series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from foretick.errors import DataError
from foretick.forecasting.series import Series, Values, filled
from foretick.forecasting.stamps import Rhythm, open_between

# Past this many steps per row the stamps are no grid, and the rows count as equal steps.
MOST_STEPS_PER_ROW = 10


class Block(NamedTuple):
    """Rows that share their stamps: a column for each of `names`, then the covariates."""

    names: Sequence[str]
    times: pd.DatetimeIndex
    cells: Values
    rhythm: Rhythm

    def merged(self) -> "Block":
        """One row per step, holding the mean of the rows that fall on it."""
        ticks = self.rhythm.ticks(self.times)
        steps = (ticks[-1] - ticks[0]) * self.rhythm.is_open.mean()
        is_grid = steps <= MOST_STEPS_PER_ROW * len(ticks)
        times = self.rhythm.stamps(ticks) if is_grid else self.times
        if times.is_unique:
            return self._replace(times=times)
        means = pd.DataFrame(self.cells, times).groupby(level=0).mean()
        return self._replace(times=means.index, cells=means.to_numpy())

    def completed(self) -> "Block":
        """With an empty row for each open step that has none."""
        ticks = self.rhythm.ticks(self.times)
        steps = (ticks[-1] - ticks[0]) * self.rhythm.is_open.mean()
        if steps > MOST_STEPS_PER_ROW * len(ticks) or (np.diff(ticks) <= 1).all():
            return self
        grid = np.union1d(ticks, open_between(self.rhythm, ticks[0], ticks[-1]))
        cells = np.full((len(grid), self.cells.shape[1]), np.nan)
        cells[np.searchsorted(grid, ticks)] = self.cells
        return self._replace(times=self.rhythm.stamps(grid), cells=cells)

    def columns(self, source: str, horizon: int) -> Iterator[Series]:
        """A series for each column, from the first row where it and the covariates have values."""
        is_known = ~np.isnan(self.cells)
        split = len(self.names)
        rows = _through_last(is_known[:, :split])
        has_covariates = self.cells.shape[1] > split
        # Closing rows without values are the future if they could hold it, and else a gap.
        if not has_covariates and len(self.times) - rows < horizon:
            rows = len(self.times)
        covariates = filled(self.cells[: max(_through_last(is_known), rows), split:], 1)
        has_begun = ~np.isnan(covariates[:rows]).any(1)
        for at, name in enumerate(self.names):
            usable = np.flatnonzero(is_known[:rows, at] & has_begun)
            if len(usable):
                first = usable[0]
                values = self.cells[first:rows, at : at + 1]
                yield Series(
                    source, (name,), self.times[first:rows], self.rhythm, values, covariates[first:]
                )
            elif is_known[:, at].any():
                raise DataError(f"{source}: {name!r} has no value from where its covariates begin.")


def _through_last(is_known: np.ndarray) -> int:
    """The number of rows up to the last that holds any value."""
    return len(is_known) - int(is_known[::-1].any(1).argmax())
