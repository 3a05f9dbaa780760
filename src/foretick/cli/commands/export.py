from pathlib import Path

import click

from foretick.cli import options


@click.command()
@click.argument("folder", metavar="DIR", type=options.PATH)
@options.out_folder
def export(folder: Path, out: Path, overwrite: bool) -> None:
    """Write a run as policy.onnx and an Expert Advisor.

    DIR may also be a saved forecaster, which becomes forecaster.onnx. Either is checked against
    PyTorch before anything is written.

    \b
    Example:
      foretick export runs/eurusd --out advisors/eurusd
    """
    from foretick.deploy.export import export

    export(folder, out, overwrite=overwrite)
