"""The flags that settle how a file of bars is read. Each is a keyword of `read_bars`."""

import click

from foretick.cli.options import flag, together

date_order = flag(
    "--date-order",
    click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    None,
    "How to read dates such as 01/02/2024, where the file does not show it.",
)

decimal = flag(
    "--decimal",
    click.Choice(["point", "comma"], case_sensitive=False),
    None,
    "The decimal mark of numbers such as 1,234, where the file does not show it.",
)

reading = together(
    flag("--timeframe", str, "H1", "Build bars of this length from finer bars or ticks."),
    date_order,
    decimal,
    flag("--price-scale", float, "FACTOR", "Multiply the file's prices, as by 0.00001."),
    flag("--split", str, "DATE:RATIO", "Adjust for splits, as in 2020-08-31:4 (more: by commas)."),
)
