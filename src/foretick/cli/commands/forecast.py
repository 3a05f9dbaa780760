"""`foretick forecast` and `foretick evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretick import progress
from foretick.cli import options, reading_options
from foretick.cli.terminal import show_json, show_rows
from foretick.errors import SettingsError, StorageError

if TYPE_CHECKING:
    import pandas as pd

    from foretick.forecasting.forecaster import Forecaster
    from foretick.forecasting.tables import Table


def _repeated(name: str, key: str, kind: Any, metavar: str, text: str) -> options.Decorator:
    return click.option(name, key, type=kind, multiple=True, metavar=metavar, help=text)


fitting = options.together(
    click.argument("file", type=options.PATH),
    options.flag("--horizon", int, "STEPS", "How many steps ahead to forecast."),
    options.training,
    options.flag("--lookback", int, "STEPS", "How many past steps the model reads."),
    options.flag("--season", int, "STEPS", "The main cycle.  [default: from the stamps]"),
    options.flag("--coverage", float, "SHARE", "What the interval should hold.  [default: 0.8]"),
    options.flag("--ensemble", int, "N", "Average N starts of each network.  [default: 1]"),
    _repeated("--column", "columns", str, "NAME", "Forecast this column only; may be repeated."),
    _repeated("--covariate", "covariates", str, "NAME", "A column that is known in advance."),
    _repeated("--train-on", "train_on", options.PATH, "FILE", "Learn from these files instead."),
    reading_options.date_order,
    reading_options.decimal,
)


@click.command()
@fitting
@click.option("--out", type=options.PATH, required=True, metavar="CSV", help="The forecast's file.")
@options.flag("--plot", options.PATH, "HTML", "Also draw history, interval and components.")
@options.flag("--save", options.PATH, "FILE", "Keep the fitted forecaster.")
@options.flag("--load", options.PATH, "FILE", "Use a kept forecaster, without fitting.")
def forecast(
    file: Path,
    out: Path,
    plot: Path | None,
    save: Path | None,
    load: Path | None,
    train_on: tuple[Path, ...],
    device: str | None,
    date_order: str | None,
    decimal: str | None,
    **flags: Any,
) -> None:
    """Forecast the columns of any table with a time in it, each with an 80% interval.

    The default model is auto. An interrupted fit goes on when the command is run again.

    \b
    Example:
      foretick forecast sales.csv --horizon 28 --out next.csv --plot next.html
    """
    _check_outputs([out, plot, save], [file, load, flags["config"], *train_on])
    settings = _settings(flags, needs_horizon=load is None)
    if load and (settings or train_on):
        raise SettingsError("--load uses the forecaster as it was saved. Drop the training flags.")

    from foretick.forecasting.forecaster import Forecaster
    from foretick.storage import write_csv, write_text

    if train_on:
        settings["separate"] = True
    model = Forecaster.load(load, device=device) if load else Forecaster(device=device, **settings)
    table, *teachers = (
        model.read(each, date_order=date_order, decimal=decimal) for each in (file, *train_on)
    )
    if not load:
        for series in table.columns.values():
            series.check_future(model.settings.horizon)
        model.fit(teachers or table, checkpoints=out)
    result = model.predict(table)
    sentence = (
        f"{model.settings.model} forecast {model.settings.horizon:,} steps of {table.source}, "
        f"from {result.index[0]} to {result.index[-1]}, "
        f"with {model.settings.coverage:.0%} intervals."
    )
    write_csv(out, result)
    if plot:
        write_text(plot, _page(model, table, result, sentence))
    if save:
        model.save(save)
    progress.say(sentence)
    progress.say(f"Wrote {', '.join(str(path) for path in (out, plot, save) if path)}.")


@click.command()
@fitting
@click.option(
    "--split",
    default="ratio",
    metavar="ett-hour|ett-minute|ratio",
    help="Where training, validation and test end.  [default: ratio, which is 7:1:2]",
)
@options.as_json
def evaluate(
    file: Path,
    split: str,
    train_on: tuple[Path, ...],
    device: str | None,
    date_order: str | None,
    decimal: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a model by the papers' protocol, beside repeating the last value.

    Errors are in units of the training rows' standard deviation, over every test window.

    \b
    Example:
      foretick evaluate ETTh1.csv --model psformer --horizon 96 --split ett-hour
    """
    settings = _settings(flags, needs_horizon=True)

    from foretick.forecasting.evaluation import evaluate_table

    reading = {"date_order": date_order, "decimal": decimal}
    scores = evaluate_table(
        file, settings, split=split, train_on=train_on, device=device, **reading
    )
    if as_json:
        show_json(scores)
    else:
        show_rows({k: round(v, 4) if isinstance(v, float) else v for k, v in scores.items()})


def _settings(flags: dict[str, Any], *, needs_horizon: bool) -> dict[str, Any]:
    """The settings that were given, checked before torch is loaded."""
    from foretick.forecasting.settings import ForecastSettings
    from foretick.settings import build, merge, read_toml

    path = flags.pop("config")
    given = {key: value for key, value in flags.items() if value != ()}
    settings = merge(read_toml(path) if path else {}, given)
    if needs_horizon:
        if "horizon" not in settings:
            raise SettingsError("Say how many steps ahead to forecast, as in --horizon 24.")
        build(ForecastSettings, settings)
    return settings


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise StorageError(f"{path} is named twice, and would be overwritten. Name another.")
        taken.add(path.resolve())


def _page(model: "Forecaster", table: "Table", result: "pd.DataFrame", sentence: str) -> str:
    import pandas as pd

    from foretick.forecasting.components import shares
    from foretick.report.content import Banner
    from foretick.report.forecast import forecast_page

    history = {name: pd.Series(own.values[:, 0], own.times) for name, own in table.columns.items()}
    components, shape = model.components(table), model.description.shape
    figures = {"Model": model.settings.model, "Look-back": shape.lookback, "Season": shape.season}
    portions = {name: shares(parts) for name, parts in components.items()}
    banner = Banner(sentence, figures=figures)
    return forecast_page(banner, history, result, components, portions, table.notes)
