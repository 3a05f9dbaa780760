"""Tiny runs whose policies trade, whatever their few steps of training have found."""

import json

import torch

from foretick.deploy.identity import magic_number
from foretick.pipeline.folder import POLICY, POLICY_FILE, Run
from foretick.pipeline.run import trained
from foretick.training.device import seeded

MAGIC = magic_number("EURUSD", "H1")


def lively_run(bars, folder, verdict="no-evidence", inputs=None, **flags):
    """Train; then shake the actor's weights, narrow its band and give it the whole budget."""
    with trained(bars, folder, steps=2, device="cpu", inputs=inputs, **flags) as run:
        decider = run.decider()
    with seeded(0), torch.no_grad():
        for weights in decider.actor.parameters():
            weights += torch.randn_like(weights) * weights.shape[-1] ** -0.5 * (weights.dim() > 1)
    state = decider.state_dict()
    state["outlook.heads.band"].fill_(0.1)
    if "actor.size" in state:
        state["actor.size"].fill_(1)
    POLICY.write_tensors(run.file(POLICY_FILE), state, run.policy_record())
    set_verdict(run, verdict)
    return Run.open(folder, inputs)


def set_verdict(run, verdict, sentence="The test has spoken."):
    summary = {"policy": run.policy_record()["digest"], "verdict": verdict}
    text = json.dumps(summary | {"verdict_sentence": sentence})
    run.file("summary.json").write_text(text, encoding="utf-8")
