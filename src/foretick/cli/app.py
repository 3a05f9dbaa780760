"""The `foretick` command: finds its subcommands and turns errors into one plain message."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from foretick import progress
from foretick.cli import commands
from foretick.cli.terminal import Terminal
from foretick.errors import ForetickError


class BadInput(click.ClickException):
    exit_code = 2


class Foretick(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown_on(Terminal()):
                return super().invoke(ctx)
        except ForetickError as error:
            raise BadInput(str(error)) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise BadInput(error.format_message()) from error


@click.group(cls=Foretick, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="foretick")
def app() -> None:
    """From MetaTrader 5 bars to a tested trading policy, a verdict and an Expert Advisor.

    \b
    Example:
      foretick run EURUSD_H1.csv --out runs/eurusd
    """


for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    for _member in vars(import_module(_module.name)).values():
        if isinstance(_member, click.Command):
            app.add_command(_member)


def main() -> None:
    # A legacy Windows console cannot show every character of a file's name.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    app(prog_name="foretick")
