"""Progress bars and plain lines in the terminal."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import click

from foretick.progress import Advance, Display, say


class Terminal(Display):
    def say(self, text: str) -> None:
        # With --json, standard output holds the one object and nothing else.
        context = click.get_current_context(silent=True)
        click.echo(text, err=bool(context and context.params.get("as_json")))

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Advance]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
            bar = bars.add_task(escape(label), total=total)
            yield lambda steps: bars.advance(bar, steps)


def show_json(content: Mapping[str, Any]) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False))


def show_rows(rows: Mapping[str, Any]) -> None:
    """Labels and values in two columns."""
    width = max(map(len, rows), default=0)
    for label, value in rows.items():
        click.echo(f"{label:<{width}}  {value}")


class Reported(Protocol):
    @property
    def summary(self) -> Mapping[str, Any]: ...

    def announce(self) -> None: ...


def show_result(result: Reported, folder: Path | None, as_json: bool) -> None:
    result.announce()
    if folder is not None:
        say(f"Report: {folder / 'report.html'}")
    if as_json:
        show_json(result.summary)
