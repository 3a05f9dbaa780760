"""Actor-critic updates a second, beside d3rlpy's TD3+BC: batch 256, two hidden layers of 256.

    python -m benchmarks.updates

Both read states of the same width. TD3+BC is given one critic and an actor update at every step,
as ours has; its default of two critics and every second step is timed too.
"""

import logging
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.timing import markdown_table, median_seconds
from foretick.agent.study import Lessons, Study
from foretick.market.synthetic import synthetic_market
from foretick.pipeline.run import trained
from foretick.training.loop import Recipe, fit

ROWS, BATCH, WIDTH, STEPS = 20_000, 256, 256, 300


def our_rate() -> tuple[float, int]:
    """Updates a second, and the width of a state."""
    flags = {"model": "none", "steps": 1, "config": {"policy": {"width": WIDTH}}}
    with (
        TemporaryDirectory() as out,
        trained(synthetic_market(bars=1500).bars, out, **flags) as run,
    ):
        decider = run.decider()
    study = Study(decider.actor, decider.new_critic(), decider.settings, lambda bars: bars, None)
    state, after = torch.randn(2, ROWS, decider.actor.state_width)
    action, reward = torch.rand(ROWS, 3), torch.randn(ROWS, 1)
    lessons = Lessons(torch.arange(ROWS), state, action, reward, after, torch.ones(ROWS))

    def train() -> None:
        fit(
            study,
            lambda rows: study.loss(lessons.at(rows)),
            samples=ROWS,
            recipe=Recipe(steps=STEPS, batch=BATCH),
            device="cpu",
            seed=0,
            after_step=study.follow_critic,
        )

    return STEPS / median_seconds(train), decider.actor.state_width


def their_rate(state_width: int, **settings: int) -> float:
    import d3rlpy
    import structlog

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    random = np.random.default_rng(0)
    columns = (random.random((ROWS, width), np.float32) for width in (state_width, 3, 1))
    dataset = d3rlpy.dataset.MDPDataset(*columns, np.arange(ROWS) % 500 == 499)
    layers = d3rlpy.models.VectorEncoderFactory([WIDTH, WIDTH])
    learner = d3rlpy.algos.TD3PlusBCConfig(
        batch_size=BATCH, actor_encoder_factory=layers, critic_encoder_factory=layers, **settings
    ).create(device="cpu:0")
    learner.build_with_dataset(dataset)

    def train() -> None:
        for _ in range(STEPS):
            learner.update(dataset.sample_transition_batch(BATCH))

    return STEPS / median_seconds(train)


if __name__ == "__main__":
    ours, width = our_rate()
    peers = {
        "TD3+BC, one critic": their_rate(width, n_critics=1, update_actor_interval=1),
        "TD3+BC, its defaults": their_rate(width),
    }
    rows = [
        [name, f"{ours:.0f}", f"{rate:.0f}", f"{ours / rate:.1f}x"] for name, rate in peers.items()
    ]
    print(markdown_table(["Peer", "Our updates a second", "The peer's", "Speed-up"], rows))
