"""`foretick inspect`: what was read from a file of bars."""

from pathlib import Path
from typing import Any

import click

from foretick.cli import options, reading_options
from foretick.cli.terminal import show_json, show_rows


@click.command()
@click.argument("file", type=options.PATH)
@reading_options.reading
@options.flag("--symbol", str, "NAME|FILE.toml", "The symbol.  [default: from the file's name]")
@options.flag("--clock", str, "NAME", "The file's clock.  [default: from its weekly opens]")
@options.as_json
def inspect(
    file: Path, symbol: str | None, clock: str | None, as_json: bool, **reading: Any
) -> None:
    """Show what is read from FILE, and what was mended or dropped.

    \b
    Example:
      foretick inspect EURUSD_H1.csv
    """
    from foretick.market.bars import read_bars
    from foretick.market.inspection import inspect_bars

    inspection = inspect_bars(read_bars(file, **reading), symbol, clock)
    if as_json:
        show_json(inspection.facts)
    else:
        show_rows(inspection.rows)
        for line in inspection.lines:
            click.echo(line)
