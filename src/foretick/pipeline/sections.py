"""What a run adds to the report and the summary of its test."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

from foretick.agent.encoder import NEXT_MOVE
from foretick.agent.reliance import reliance
from foretick.evidence.performance import daily_changes, sharpe
from foretick.pipeline.folder import Run
from foretick.report.content import Chart, Section
from foretick.storage import TIME_FORMAT
from foretick.trading.accounts import Accounts
from foretick.trading.backtest import Outcome

if TYPE_CHECKING:
    from foretick.pipeline.testing import Test

_USES = {
    "train": "fits the networks",
    "validation": "picks their checkpoints",
    "evidence": "sets the position's size",
    "test": "is traded once",
}


def period_table(run: Run) -> pd.DataFrame:
    stamps = run.bars.index
    spans = {name: span for name in _USES if len(span := getattr(run.periods, name))}
    rows = {
        name: [*stamps[[span.start, span.stop - 1]].strftime(TIME_FORMAT), len(span), _USES[name]]
        for name, span in spans.items()
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["first", "last", "bars", "use"])


def deal_notes(run: Run) -> list[dict[str, Any]]:
    return run.manifest.tables.get("deals", {}).get("attrs", {}).get("histories", [])


def size_sentence(run: Run) -> str:
    record = run.policy_record()
    strength, size = record["strength"], record["size"]
    found = f"On the evidence period the profit after costs was {strength:+.1f} standard errors"
    if run.settings.policy.style == "article":
        return f"{found}. The articles' agent sizes its own positions, within the risk budget."
    if size == 0:
        return f"{found}, which is no evidence: the policy trades the minimum lot."
    return f"{found}, so the policy uses up to {size:.0%} of the risk budget."


def run_summary(test: "Test") -> dict[str, Any]:
    run, record = test.run, test.run.policy_record()
    summary = {
        "model": run.settings.model,
        "seed": run.settings.seed,
        "policy": record["digest"],
        "evidence": record["strength"],
        "size": record["size"],
        "cuda_graphs": any(curve["graphed"] for curve in record["curves"].values()),
        "periods": period_table(run).drop(columns="use").to_dict("index"),
    }
    if notes := deal_notes(run):
        summary |= {f"deals_{key}": sum(n[key] for n in notes) for key in ("used", "left_out")}
    return summary


def run_sections(test: "Test") -> list[Section]:
    run = test.run
    periods = Section(
        "Periods",
        f"Each slice of time has one use, and none overlaps another. {size_sentence(run)}",
        period_table(run).rename_axis("period"),
        notes=[each["note"] for each in deal_notes(run)],
    )
    return [_forecast_error(test), _reliance(test), _learning_curves(run), periods]


def _forecast_error(test: "Test") -> Section:
    outlook, reading = test.decider.outlook, test.reading.at(slice(-1))
    view = outlook.view_all(reading)
    opens = torch.tensor(test.venue.bars["open"].to_numpy()[test.span.rows])
    moves = (opens.diff() / view.atr).float()
    forecasts = {"The policy's heads": outlook.heads.payoff * view.aim * view.volatility.square()}
    if outlook.encoder is not None:
        forecasts["The encoder alone"] = reading.forecasts[:, NEXT_MOVE]
    no_change = moves.square().mean().clamp_min(1e-12)
    facts = {
        name: f"{100 * (moves - forecast).square().mean() / no_change:.2f}%"
        for name, forecast in forecasts.items()
    }
    text = (
        'The squared error of the forecast of each next move on the test bars, where "no change" '
        "scores 100%. Under 100% is better. Prices are mostly noise: 99% would be a strong edge."
    )
    return Section('Forecast error against "no change"', text, facts=facts)


def _reliance(test: "Test") -> Section:
    flat = torch.from_numpy(Accounts(test.venue, None, [test.span.start]).fields())
    shares = pd.Series(reliance(test.decider, test.reading, flat), name="share")
    chart = Chart("Change of the action", "bar", shares.to_frame(), y_label="%", wide=True)
    text = "Each family of inputs was shuffled in time, in turn, to see how far the action moves."
    if not test.frozen:
        return Section("What the policy relies on", text, charts=[chart])
    rows = {"As trained": _figures(test.outcome), "Encoder frozen": _figures(test.frozen[0])}
    text += " The table trades the test again with the encoder's outputs held constant."
    table = pd.DataFrame.from_dict(rows, "index").rename_axis("policy")
    return Section("What the policy relies on", text, table, [chart])


def _figures(outcome: Outcome) -> dict[str, float]:
    daily = daily_changes(outcome)
    return {"net profit": daily.sum(), "Sharpe": sharpe(daily), "trades": len(outcome.trades)}


def _learning_curves(run: Run) -> Section:
    charts, kept = [], {}
    for label, curve in run.policy_record()["curves"].items():
        series = {"validation": curve["validation"] or None, "training": curve["train"]}
        losses = pd.DataFrame(series, curve["steps"], dtype=float).dropna(axis=1, how="all")
        if label.startswith("Policy") and "validation" in losses:
            gains = -losses[["validation"]]
            charts.append(Chart(label, "line", gains, "steps", "gain in reward over the start"))
        else:
            charts.append(Chart(label, "line", losses, "steps", "loss"))
        kept[f"{label}: step kept"] = f"{curve['best_step']:,} of {curve['steps'][-1]:,}"
    text = (
        "Validation picks the step that is kept. For the policy, step 0 means that the critic "
        "found no clear improvement on what the actor started with."
    )
    return Section("Learning curves", text, charts=charts, facts=kept)
