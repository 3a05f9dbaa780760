"""Flags that several commands share. A flag that is not given arrives as None."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def flag(name: str, kind: Any, metavar: str | None, text: str) -> Decorator:
    return click.option(name, type=kind, metavar=metavar, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

overwrite = click.option("--overwrite", is_flag=True, help="Replace the results already there.")

out_folder = together(
    click.option("--out", type=PATH, required=True, metavar="DIR", help="Folder for the results."),
    overwrite,
)

test_period = together(
    flag("--test-from", str, "DATE", "First date or time tested."),
    flag("--test-to", str, "DATE", "The test stops before this date or time."),
)

seed = flag("--seed", int, "N", "Seed of every random choice.  [default: 0]")
device = flag("--device", str, "cpu|cuda", "Where to train.  [default: a GPU if there is one]")
steps = flag("--steps", int, "N", "Cap on the optimiser steps of each stage.")

training = together(
    flag("--model", str, "NAME", "The network, such as psformer, fedformer or tempo."),
    flag("--preset", str, "paper|article", "The published sizes, in place of laptop sizes."),
    seed,
    device,
    steps,
    flag("--config", PATH, "FILE.toml", "More settings; flags win over the file."),
)

deals = together(
    click.option(
        "--deals",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="A history of real deals to imitate; repeat the flag for more.",
    ),
    flag("--deals-shift", str, "HOURS|server", "What to add to the deals' times."),
)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
