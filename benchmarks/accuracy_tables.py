"""The figures of docs/accuracy.md, in Markdown, from the records of the cells that were run."""

from collections import defaultdict
from statistics import mean

from benchmarks.accuracy_cells import CELLS, HORIZONS, PUBLISHED, SIX_SETS, Cell
from benchmarks.records import Record
from benchmarks.timing import markdown_table

Tried = dict[Cell, list[Record]]

NOT_RUN = "not run"
# The most that our MSE may be, over the published one: on average, and in any one cell.
TARGETS = {
    "psformer": (1.03, 1.06),
    "fedformer": (1.00, None),
    "fedformer-wavelet": (1.05, None),
    "tempo": (1.10, 1.10),
}
AUTO_SETS_TO_WIN = 4


def cell_of(record: Record) -> Cell:
    return Cell(*(record[key] for key in Cell._fields))


def accuracy_tables(records: list[Record]) -> str:
    tried: Tried = defaultdict(list)
    # Each cell's first record is the one reported: the test error has no say in it.
    for record in sorted(records, key=lambda record: record["validation_mse"]):
        tried[cell_of(record)].append(record)
    header = ["Model", "Cells run", "Target", "Measured", "Result"]
    goals = [*(_goal(model, tried) for model in TARGETS), _auto_goal(tried)]
    parts = ["## Against the targets", markdown_table(header, goals)]
    parts += ["## `auto`, mean MSE of the four horizons", _auto_table(tried)]
    parts += ["## Share of ETTh1's test values inside the 80% interval", _coverage_table(tried)]
    parts += ["## Every cell", _cell_table(tried)]
    return "\n\n".join(parts)


def _goal(model: str, tried: Tried) -> list[str]:
    cells = [cell for cell in CELLS if cell.model == model]
    ratios = [tried[cell][0]["mse"] / cell.published[0] for cell in cells if tried[cell]]
    average, worst = TARGETS[model]
    target = f"{average:.2f} x on average" + (f", {worst:.2f} x in any cell" if worst else "")
    row = [f"`{model}`", f"{len(ratios)} of {len(cells)}", target]
    if not ratios:
        return [*row, "", NOT_RUN]
    over = sum(ratio > worst for ratio in ratios) if worst else 0
    measured = f"{mean(ratios):.3f} x on average, {max(ratios):.3f} x at worst"
    if mean(ratios) > average:
        return [*row, measured, "**missed**"]
    if over:
        return [*row, measured, f"average met; **missed** in {over} of {len(ratios)} cells"]
    return [*row, measured, "met" if len(ratios) == len(cells) else "met in the cells run"]


def _mean_of(model: str, name: str, tried: Tried, key: str = "mse") -> float | None:
    found = [tried[Cell(model, name, horizon)] for horizon in HORIZONS]
    return mean(records[0][key] for records in found) if all(found) else None


def _best_paper(name: str) -> tuple[float, str]:
    return min(
        (mean(mse for mse, _ in sets[name]), model)
        for model, sets in PUBLISHED.items()
        if name in sets
    )


def _auto_goal(tried: Tried) -> list[str]:
    cells = [cell for cell in CELLS if cell.model == "auto"]
    means = {name: _mean_of("auto", name, tried) for name in SIX_SETS}
    won = sum(ours <= _best_paper(name)[0] for name, ours in means.items() if ours)
    return [
        "`auto`",
        f"{sum(bool(tried[cell]) for cell in cells)} of {len(cells)}",
        f"the best paper's mean on {AUTO_SETS_TO_WIN} of {len(SIX_SETS)} sets",
        f"on {won} sets",
        "met" if won >= AUTO_SETS_TO_WIN else "**missed**" if any(means.values()) else NOT_RUN,
    ]


def _auto_table(tried: Tried) -> str:
    rows = []
    for name in SIX_SETS:
        best, paper = _best_paper(name)
        auto, linear = (_mean_of(model, name, tried) for model in ("auto", "linear"))
        naive = _mean_of("linear", name, tried, "naive_mse")
        figures = [f"{each:.4f}" if each else NOT_RUN for each in (auto, linear, naive)]
        result = NOT_RUN if not auto else "met" if auto <= best else "**missed**"
        rows.append([name, *figures, f"{best:.4f} (`{paper}`)", result])
    return markdown_table(
        ["Set", "`auto`", "`linear`", "`naive`", "Best published", "Result"], rows
    )


def _coverage_table(tried: Tried) -> str:
    def share(model: str, horizon: int) -> str:
        records = tried[Cell(model, "ETTh1", horizon)]
        return f"{records[0]['coverage']:.1%}" if records else ""

    models = sorted({cell.model for cell in CELLS if cell.set == "ETTh1"})
    rows = [[f"`{model}`", *(share(model, horizon) for horizon in HORIZONS)] for model in models]
    return markdown_table(["Model", *(f"{horizon} steps" for horizon in HORIZONS)], rows)


def _cell_table(tried: Tried) -> str:
    header = ["Model", "Set", "Horizon", "Ours", "Published", "Ratio", "`naive`"]
    header += ["Recipes tried (validation MSE)", "Seconds", "Hardware"]
    rows = []
    for cell in sorted(cell for cell in CELLS if cell.model != "linear"):
        published = cell.published if cell.model in PUBLISHED else None
        theirs = "{:.3f} / {:.3f}".format(*published) if published else ""
        row = [f"`{cell.model}`", cell.set, cell.horizon]
        if not tried[cell]:
            rows.append([*row, NOT_RUN, theirs, *[""] * 5])
            continue
        chosen = tried[cell][0]
        row += [
            "{mse:.3f} / {mae:.3f}".format(**chosen),
            theirs,
            f"{chosen['mse'] / published[0]:.3f}" if published else "",
            "{naive_mse:.3f} / {naive_mae:.3f}".format(**chosen),
            ", ".join("{recipe} ({validation_mse:.4f})".format(**each) for each in tried[cell]),
            f"{chosen['seconds']:.0f}",
            "{hardware}; {workers} at once".format(**chosen),
        ]
        rows.append(row)
    return markdown_table(header, rows)
