"""The slices of time, each with one use."""

from foretick.settings import Settings


class Span(Settings, frozen=True):
    """The bars from `start` up to `stop`, by their places in the run's bars."""

    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


class Periods(Settings, frozen=True):
    # Fits the networks.
    train: Span
    # Picks their checkpoints.
    validation: Span
    # Has chosen nothing, and so can set the position's size.
    evidence: Span
    test: Span

    @property
    def fitted(self) -> Span:
        return Span(self.train.start, self.validation.stop)

    @property
    def known(self) -> Span:
        return Span(self.train.start, self.evidence.stop)


HELD_SHARE = 0.15


def cut_periods(first: int, test: Span, gap: int) -> Periods:
    """Share out the bars from `first` up to the test, with `gap` bars after each slice."""
    held = int(HELD_SHARE * (test.start - first - 3 * gap))
    evidence = Span(test.start - gap - held, test.start - gap)
    validation = Span(evidence.start - gap - held, evidence.start - gap)
    return Periods(Span(first, validation.start - gap), validation, evidence, test)
