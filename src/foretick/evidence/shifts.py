"""A test's own positions and levels, moved to other times."""

from collections.abc import Sequence

import numba
import numpy as np

from foretick.trading.backtest import Outcome
from foretick.trading.playback import Rows

BARS_IN_ALL_COPIES = 30_000_000


def copies_for(outcomes: Sequence[Outcome], fewest: int, most: int) -> int:
    """How many copies can be traded in a second or two."""
    bars = sum(outcome.stop - outcome.start for outcome in outcomes)
    return int(np.clip(BARS_IN_ALL_COPIES // bars, fewest, most))


class Shifts:
    """Makes copies of an outcome's orders that keep its sizes, holding times and distances."""

    def __init__(self, outcome: Outcome) -> None:
        bars = outcome.venue.bars.iloc[outcome.start : outcome.stop]
        self._opens = bars["open"].to_numpy(float)
        self._orders = outcome.orders
        deals = outcome.deals
        self._entered = bars.index.isin(deals["time"][deals["entry"] != "out"])
        self._held = outcome.positions
        self._start = outcome.start

    def unmoved(self) -> Rows:
        return self._lay(np.array([[0, len(self._opens)]]), side=1)

    def shuffled(self, pieces: int, rng: np.random.Generator) -> Rows:
        """The period cut at random bars, its pieces put in a random order.

        Each piece moves by its own amount. One shift for all would leave a policy that follows
        the clock in step with it once in 24 times on hourly bars, and once in 6 on H4.
        """
        count = len(self._opens)
        cuts = np.unique(np.r_[0, rng.integers(count, size=pieces - 1), count])
        return self._lay(rng.permutation(np.c_[cuts[:-1], cuts[1:]]), side=1)

    def at_random(self, rng: np.random.Generator) -> Rows:
        """All orders moved by one amount and, half the time, turned from long to short."""
        count = len(self._opens)
        cut = rng.integers(1, count)
        return self._lay(np.array([[cut, count], [0, cut]]), side=rng.choice([-1, 1]))

    def _lay(self, pieces: np.ndarray, side: int) -> Rows:
        places, orders = _lay(self._orders, self._held, self._entered, self._opens, pieces, side)
        return Rows(self._start + places, *orders)


@numba.njit(cache=True)
def _lay(
    orders: np.ndarray,
    held: np.ndarray,
    entered: np.ndarray,
    opens: np.ndarray,
    pieces: np.ndarray,
    side: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Lay `pieces` (first bar, end) of `orders` end to end.

    A level keeps its distance from the open at which it was set: the entry's, unless it moved.
    """
    places, moved = np.empty(len(orders), np.int64), np.empty((3, len(orders)))
    old, new = np.zeros(3), np.zeros(3)
    place = count = 0
    for first, end in pieces:
        latest = first  # The order whose levels are in force.
        while latest > 0 and np.isnan(orders[latest, 0]):
            latest -= 1
        for bar in range(first, end):
            if not np.isnan(orders[bar, 0]):
                latest = bar
            if bar in (first, latest):
                fresh = bar == first or entered[bar]
                changed = fresh or held[bar] != old[0]
                old[0], new[0] = held[bar], side * held[bar]
                for level in (1, 2):
                    price = orders[latest, level] if orders[latest, level] > 0 else 0.0
                    if fresh or price != old[level]:
                        old[level], changed = price, True
                        new[level] = opens[place] + side * (price - opens[bar]) if price else 0.0
                # An order that only repeats the last would re-enter where the copy was stopped.
                if changed:
                    moved[0, count], moved[1, count], moved[2, count] = new[0], new[1], new[2]
                    places[count] = place
                    count += 1
            place += 1
    return places[:count], moved[:, :count]
