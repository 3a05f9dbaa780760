"""FEDformer and TiDE beside neuralforecast's on a CPU, at equal sizes and on equal values.

Ours trains through its whole loop. The peer's network gets a ready batch and torch's Adam, so
none of its time is Lightning's or its data loader's.
"""

import logging
import time
from itertools import pairwise
from statistics import median

import torch
from neuralforecast.models import FEDformer, TiDE
from torch import nn
from torch.nn import functional as F

from benchmarks.step_jobs import Exercise, Job
from benchmarks.timing import markdown_table, median_seconds
from foretick.models.calendar import WHOLE_CALENDAR

HORIZON = 96
BATCH = 32
REPEATS = 7
HEADER = ["Model", "Work", "foretick (ms)", "neuralforecast (ms)", "Times as fast"]


def fedformers(width: int, hidden: int) -> tuple[Job, nn.Module]:
    """One series, one kernel and the complex tanh, which are all that the peer offers."""
    config = {"width": width, "hidden": hidden, "kernels": (25,), "activation": "tanh"}
    peer = FEDformer(
        HORIZON, 96, hidden_size=width, conv_hidden_size=hidden, futr_exog_list=list(WHOLE_CALENDAR)
    )
    return Job("fedformer", HORIZON, 1, config, {"batch": BATCH}), peer


def tides(lookback: int, width: int, channels: int, calendar: bool = True) -> tuple[Job, nn.Module]:
    """The peer projects covariates through its full width, so ours is told to as well."""
    fields = WHOLE_CALENDAR if calendar else ()
    config = {"width": width, "covariate_hidden": width, "calendar": fields, "revin": False}
    peer = TiDE(
        HORIZON,
        lookback,
        hidden_size=width,
        temporal_decoder_dim=16,
        dropout=0.5,
        futr_exog_list=list(fields),
    )
    return Job("tide", HORIZON, channels, config, {"batch": BATCH}, lookback), peer


def our_seconds(job: Job) -> tuple[float, float]:
    exercise, clock = Exercise(job, "cpu"), []
    exercise.train(REPEATS + 1, 1, lambda _: clock.append(time.perf_counter()))
    step = median(after - before for before, after in pairwise(clock[1:]))
    with torch.no_grad():
        return step, median_seconds(lambda: exercise.loss(torch.arange(BATCH)), REPEATS)


def peer_seconds(job: Job, peer: nn.Module) -> tuple[float, float]:
    # The peer treats each channel of a window as a sample of its own.
    samples, lookback = BATCH * job.channels, peer.input_size
    batch = {
        "insample_y": torch.randn(samples, lookback, 1),
        "futr_exog": torch.randn(samples, lookback + HORIZON, peer.futr_exog_size),
        "hist_exog": None,
        "stat_exog": None,
    }
    target = torch.randn(samples, HORIZON, 1)
    optimiser = torch.optim.Adam(peer.parameters(), 1e-4)

    def learn() -> None:
        optimiser.zero_grad()
        F.mse_loss(peer(batch), target).backward()
        optimiser.step()

    step = median_seconds(learn, REPEATS)
    peer.eval()
    with torch.no_grad():
        return step, median_seconds(lambda: F.mse_loss(peer(batch), target), REPEATS)


def compare() -> None:
    logging.disable(logging.INFO)
    cases = {
        "fedformer, width 128": fedformers(128, 32),
        "fedformer, width 512": fedformers(512, 2048),
        "tide, L=192, width 64, 2 channels": tides(192, 64, 2),
        "tide, L=720, width 512, 7 channels": tides(720, 512, 7),
        "the same with no calendar": tides(720, 512, 7, calendar=False),
    }
    rows = []
    for name, (job, peer) in cases.items():
        timings = zip(("step", "predict"), our_seconds(job), peer_seconds(job, peer), strict=True)
        rows += [
            [name, work, f"{1e3 * ours:.1f}", f"{1e3 * theirs:.1f}", f"{theirs / ours:.1f}"]
            for work, ours, theirs in timings
        ]
    print(markdown_table(HEADER, rows))
