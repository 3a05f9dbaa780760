"""A run's decider as an ONNX file, checked against torch on the run's newest bars."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foretick import progress
from foretick.agent.decider import Decider
from foretick.agent.features import bar_tensor
from foretick.agent.outlook import View
from foretick.agent.periods import Span
from foretick.agent.sizing import account_of
from foretick.deploy.onnx_graph import ExportError, Feed, load, trace, with_one_output
from foretick.pipeline.folder import Run
from foretick.trading.backtest import trade
from foretick.trading.settings import Limits
from foretick.trading.terms import Floats

CHECKED_BARS = 300
# Signals are scaled to about 1, and float32 sums in another order move them by about 1e-5.
_TOLERANCE = 2e-3
# Rounding can also tip a threshold inside a network, such as one of tempo-plr's turning points.
_FAULTS_ALLOWED = 0.01
# Every so often the check takes a position itself: a cautious policy might show only flat accounts.
_FORCED_EVERY = 12


class Case(NamedTuple):
    """One bar's inputs, and what torch makes of them."""

    feed: Feed
    view: View
    decision: Floats
    signals: Floats


class PolicyGraph(NamedTuple):
    model: bytes
    agreed: list[Case]
    """The cases in which ONNX Runtime gave torch's decision exactly."""
    checked: int


class _Probe(nn.Module):
    """Also gives the numbers behind a decision: rounding to lots and ticks could hide a fault."""

    def __init__(self, decider: Decider) -> None:
        super().__init__()
        self.decider = decider

    def forward(self, times: Tensor, bars: Tensor, account: Tensor) -> tuple[Tensor, ...]:
        return self.act(self.decider.outlook(times, bars), account)

    def act(self, view: View, fields: Tensor) -> tuple[Tensor, ...]:
        actor, account = self.decider.actor, account_of(fields[None])
        state = actor.observe(view, account)
        action = actor(state, view.latent).action
        signals = torch.cat([action, state, view.context], dim=1)
        return actor.decide(action, view, account)[0], action, signals[0]


@torch.no_grad()
def policy_graph(run: Run, checked_bars: int = CHECKED_BARS) -> PolicyGraph:
    """Raises `ExportError` unless ONNX Runtime decides as torch does."""
    probe = _Probe(run.decider()).eval()
    cases = _cases(run, probe, checked_bars)
    probed = trace(probe, cases[0].feed, ("decision", "action", "signals"))
    model = with_one_output(probed, "decision").SerializeToString()
    decide, explain = load(model), load(probed.SerializeToString())

    agreed, faults = [], []
    with progress.task("Checking against PyTorch", len(cases)) as advance:
        for index, case in enumerate(cases):
            (decision,), (_, action, signals) = decide(case.feed), explain(case.feed)
            if not np.allclose(signals, case.signals, rtol=_TOLERANCE, atol=_TOLERANCE):
                faults.append(index)
            elif np.array_equal(decision, case.decision):
                agreed.append(case)
            elif not _is_tie(probe.decider, case, action, decision):
                faults.append(index)
            advance(1)
    if len(faults) > _FAULTS_ALLOWED * len(cases) or not agreed:
        raise _mismatch(run, len(cases), faults)
    return PolicyGraph(model, agreed, len(cases))


def _cases(run: Run, probe: _Probe, count: int) -> list[Case]:
    """Trade the newest bars, reading the market in batches as the run's test does."""
    venue, history = run.venue, probe.decider.history
    times, bars = torch.tensor(venue.server_seconds), bar_tensor(venue.bars)
    span = Span(max(len(bars) - count, history), len(bars))
    outlook = probe.decider.outlook
    views = outlook.view_all(outlook.scan(times, bars, span, torch.device("cpu")))
    cases: list[Case] = []

    def decide(bar: int, fields: Floats) -> list[float]:
        row, closed = bar - span.start, slice(bar - history, bar)
        view = views.at(slice(row, row + 1))
        decision, _, signals = probe.act(view, torch.from_numpy(fields))
        feed = {"times": times[closed].numpy(), "bars": bars[closed].numpy(), "account": fields}
        cases.append(Case(feed, view, decision.numpy(), signals.numpy()))
        turn, since = divmod(row, _FORCED_EVERY)
        return decision.tolist() if since > 1 else [(-1) ** turn * run.symbol.volume_min, 0, 0]

    trade(venue, Limits(), span.start, span.stop, decide)
    return cases


def _is_tie(decider: Decider, case: Case, action: Floats, decision: Floats) -> bool:
    """Whether torch rounds the runtime's all but equal action as the runtime did."""
    account = account_of(torch.tensor(case.feed["account"])[None])
    rounded = decider.actor.decide(torch.tensor(action), case.view, account)
    return np.array_equal(rounded[0].numpy(), decision)


def _mismatch(run: Run, checked: int, faults: list[int]) -> ExportError:
    advice = (
        "Your own inputs must use torch operations only: ONNX freezes whatever NumPy, .item() or "
        "a Python `if` makes of the prices."
        if run.manifest.inputs
        else "Upgrade onnxruntime, or train with another --model."
    )
    return ExportError(
        f"ONNX Runtime and PyTorch disagree on {len(faults) or checked} of the last {checked} "
        f"bars of {run.path}, so nothing was exported. {advice}"
    )
