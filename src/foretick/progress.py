"""What long jobs tell the user. Silent until a display is shown; the command line shows one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]


class Display:
    """Shows nothing. Subclass it to show something."""

    def say(self, text: str) -> None:
        pass

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Advance]:
        yield lambda steps: None


_SILENT = Display()
_display: ContextVar[Display] = ContextVar("display", default=_SILENT)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def say(text: str) -> None:
    """One line of plain text."""
    _display.get().say(text)


def task(label: str, total: int) -> AbstractContextManager[Advance]:
    """A progress bar of `total` steps; call what it yields with the steps just done."""
    return _display.get().task(label, total)
