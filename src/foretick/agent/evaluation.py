"""What a policy shows on bars that it did not learn from."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from foretick.agent.head_fitting import t_statistic
from foretick.agent.sizing import account_of
from foretick.agent.trajectories import Trajectories

# Size starts to grow at the one-sided 5% level, and is full this many standard errors later.
_LEAST_EVIDENCE = 1.645
_EVIDENCE_RANGE = 2.5
_PROOF = 2.0


class Record(NamedTuple):
    """A policy's reward on each bar of a slice, and the volume that it traded."""

    rewards: np.ndarray
    turnover: float


def record_of(steps: Trajectories, rewards: Tensor) -> Record:
    traded = (steps.lots - account_of(steps.before).lots).abs().sum()
    return Record(rewards.sum(1).double().numpy(), float(traded))


def improvement(record: Record, start: Record, margin: float) -> float:
    """The mean gain in reward over the starting policy, less `margin` standard errors.

    Where there is no edge, doing nothing beats any policy. That is no improvement, so a policy
    that has nearly stopped trading counts only if its own record is more than luck.
    """
    gains = record.rewards - start.rewards
    score = float(gains.mean() - margin * gains.std() / np.sqrt(len(gains)))
    has_given_up = record.turnover < start.turnover / 2 and t_statistic(record.rewards) < _PROOF
    return min(score, 0.0) if has_given_up else score


class Evidence(NamedTuple):
    # The profit after costs, in standard errors.
    strength: float
    # The share of the risk budget that it warrants.
    size: float


def weigh_evidence(steps: Trajectories, moves: Tensor) -> Evidence:
    """`moves` are the market's own, at each step."""
    exposure = steps.lots * account_of(steps.before).price_value
    # What a fixed position of the same mean size would have made is the market's doing.
    timing = steps.change - exposure.mean() * moves
    strength = min(t_statistic(steps.change.numpy()), t_statistic(timing.numpy()))
    return Evidence(strength, float(np.clip((strength - _LEAST_EVIDENCE) / _EVIDENCE_RANGE, 0, 1)))
