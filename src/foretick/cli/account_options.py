"""The flags that describe the account, its costs and its limits."""

import click

from foretick.cli.options import PATH, flag, together

account = together(
    flag("--symbol", str, "NAME|FILE.toml", "What is traded.  [default: from the file's name]"),
    flag("--deposit", float, "MONEY", "The starting balance.  [default: 10000]"),
    flag("--currency", str, "CODE", "The account's currency.  [default: USD]"),
    flag("--convert", PATH, "BARS", "Bars that convert a cross's profit to that currency."),
    flag("--leverage", float, "N", "100 means 1:100.  [default: 100]"),
    click.option("--hedging/--netting", default=None, help="Account type.  [default: netting]"),
    flag("--stop-out", float, "PERCENT", "The broker's stop-out margin level.  [default: 50]"),
    flag("--risk", float, "PERCENT", "Equity that a position may lose at its stop."),
    flag("--max-lots", float, "LOTS", "The largest position."),
    flag("--max-daily-loss", float, "PERCENT", "Close, and wait for the next day, at this loss."),
    flag("--max-drawdown", float, "PERCENT", "Close, and stop for good, at this drawdown."),
    flag("--max-spread", float, "POINTS", "Open nothing at a wider spread."),
    flag("--clock", str, "NAME", "The file's clock: server, utc, new-york...  [default: found]"),
    flag("--spread", float, "POINTS", "A fixed spread, in place of the cost model."),
    flag("--commission", float, "MONEY", "Per lot and side."),
    flag("--swap-long", float, "POINTS", "Per night; negative costs."),
    flag("--swap-short", float, "POINTS", "Per night; negative costs."),
    flag("--fills", click.Choice(["realistic", "mt5"]), None, "Fill rules.  [default: realistic]"),
    flag("--finer", PATH, "BARS", "Finer bars, to decide which level came first."),
)
