from pathlib import Path

import click

from foretick.cli import options
from foretick.cli.reading_options import date_order
from foretick.cli.terminal import show_json, show_rows


@click.command()
@click.argument("report", type=options.PATH)
@date_order
@options.as_json
def stats(report: Path, date_order: str | None, as_json: bool) -> None:
    """MetaTrader's statistics, recomputed from the deals in REPORT.

    REPORT is a tester or account report (HTML or XLSX, in any language) or a Signals history.

    \b
    Example:
      foretick stats ReportTester.html
    """
    from foretick.report.statistics import labelled
    from foretick.trading.deal_history import read_history

    figures = read_history(report, date_order=date_order).statistics
    if as_json:
        show_json(figures)
    else:
        period = f"{figures['first']} to {figures['last']}"
        show_rows({"Symbols": ", ".join(figures["symbols"]), "Deals": period} | labelled(figures))
