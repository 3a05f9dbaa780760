"""Runs cells of the accuracy table, and rebuilds the table in docs/accuracy.md.

python -m benchmarks.accuracy table
python -m benchmarks.accuracy run --model psformer --set ETTh1 --workers 4 --budget 300
"""

import json
import multiprocessing
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.accuracy_cells import CELLS, SETS, ZERO_SHOT_SOURCES, Cell, Options, candidates
from benchmarks.accuracy_tables import accuracy_tables, cell_of
from benchmarks.records import RESULTS, Record, read_records
from benchmarks.timing import data_folder, hardware

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
MARK = "<!-- From here on, written by `python -m benchmarks.accuracy table`. -->"
MEASURED = ("validation_mse", "mse", "mae", "naive_mse", "naive_mae", "coverage", "seconds")

results = click.option(
    "--results", type=click.Path(path_type=Path), default=RESULTS / "accuracy.jsonl"
)


class Job(NamedTuple):
    cell: Cell
    recipe: str
    options: Options
    device: str | None
    threads: int
    workers: int


def measure(job: Job) -> Record | None:
    import torch

    from foretick.forecasting.evaluation import evaluate_table
    from foretick.training.device import pick_device

    def source(name: str) -> tuple[Path, str]:
        return data_folder() / "ltsf" / SETS[name][0], SETS[name][1]

    torch.set_num_threads(job.threads)
    cell, device = job.cell, pick_device(job.device)
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
    others = [source(name) for name in ZERO_SHOT_SOURCES if name != cell.set]
    path, split = source(cell.set)
    try:
        scores = evaluate_table(
            path,
            {"model": cell.model, "horizon": cell.horizon, **job.options},
            split=split,
            train_on=others if cell.model == "tempo" else (),
            device=job.device,
        )
    except Exception:
        # One failed cell must not cost the others their time on the GPU.
        click.echo(f"{cell} failed:\n{traceback.format_exc(limit=-4)}", err=True)
        return None
    return {
        **cell._asdict(),
        "recipe": job.recipe,
        **{key: round(scores[key], 5) for key in MEASURED},
        "hardware": hardware(job.device),
        "workers": job.workers,
        "options": job.options,
    }


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@results
@click.option("--model", "models", multiple=True, help="Only these models.")
@click.option(
    "--set", "sets", multiple=True, type=click.Choice(list(SETS)), help="Only these sets."
)
@click.option("--horizon", "horizons", multiple=True, type=int, help="Only these horizons.")
@click.option("--candidates", "most", default=3, help="Recipes tried in each cell, at most.")
@click.option("--device", help="cpu or cuda.")
@click.option("--workers", default=1, help="Processes side by side, on the one device.")
@click.option("--threads", default=1, help="CPU threads of each worker.")
@click.option("--budget", type=float, help="Seconds after which unfinished cells are dropped.")
def run(results, models, sets, horizons, most, device, workers, threads, budget) -> None:
    """Run the recipes that RESULTS lacks: every cell's first, then every cell's second."""
    start = time.monotonic()
    done = [(cell_of(record), record["options"]) for record in read_records(results)]
    wanted = list(zip(Cell._fields, (models, sets, horizons), strict=True))
    cells = [
        cell
        for cell in CELLS
        if all(not only or getattr(cell, key) in only for key, only in wanted)
    ]
    jobs = [
        Job(cell, name, options, device, threads, workers)
        for rank in range(most)
        for cell in cells
        for name, options in list(candidates(cell).items())[rank : rank + 1]
        if (cell, options) not in done
    ]
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        finished = pool.imap_unordered(measure, jobs)
        for left in range(len(jobs), 0, -1):
            try:
                record = finished.next(budget and max(start + budget - time.monotonic(), 0))
            except multiprocessing.TimeoutError:
                click.echo(f"Out of time, with {left} of {len(jobs)} recipes left.")
                return
            if record:
                with results.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(record) + "\n")
                click.echo(
                    "{model} {set} {horizon} {recipe}: validation {validation_mse}, "
                    "{seconds} s".format(**record)
                )


@main.command()
@results
def table(results) -> None:
    """Rewrite the figures of docs/accuracy.md from RESULTS."""
    prose, _, _ = PAGE.read_text(encoding="utf-8").partition(MARK)
    figures = accuracy_tables(read_records(results))
    PAGE.write_text(f"{prose}{MARK}\n\n{figures}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
