import contextlib
import copy
import json

import pytest
import torch
from torch import nn

from foretick import progress
from foretick.errors import TrainingError
from foretick.training import checkpoint
from foretick.training.device import seeded
from foretick.training.loop import Recipe, fit

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


class Problem:
    """A small regression, the same each time it is made."""

    def __init__(self, device="cpu", dropout=0.0):
        with seeded(0):
            self.net = nn.Sequential(
                nn.Linear(4, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, 1)
            )
            self.inputs = torch.randn(64, 4).to(device)
        self.net.to(device)
        self.targets = self.inputs[:, :1] - 0.5 * self.inputs[:, 1:2]
        self.device = device

    def loss(self, indices):
        return (self.net(self.inputs[indices]) - self.targets[indices]).square().mean()

    def error(self):
        return self.loss(slice(None)).item()

    def fit(self, recipe, loss=None, seed=0, **more):
        loss = loss or self.loss
        return fit(self.net, loss, samples=64, recipe=recipe, device=self.device, seed=seed, **more)

    @property
    def weights(self):
        return nn.utils.parameters_to_vector(self.net.parameters()).detach().cpu()


def batches_of(recipe, **more):
    problem, seen = Problem(), []
    problem.fit(recipe, lambda indices: seen.append(indices) or problem.loss(indices), **more)
    return torch.stack(seen)


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_and_records_every_check(device):
    problem = Problem(device, dropout=0.01)
    history = problem.fit(Recipe(steps=210, rate=0.03, check_every=50), validate=problem.error)
    assert history.steps == [0, 50, 100, 150, 200, 210]
    assert problem.error() == pytest.approx(min(history.validation))
    assert problem.error() < 0.03 * history.validation[0]
    assert history.graphed == (device == "cuda")
    assert json.loads(json.dumps(history.to_dict(), allow_nan=False))["train"][0] is None


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rho", [0.0, 0.3])
def test_steps_match_textbook_sam_over_adamw_with_a_cosine_rate(device, rho):
    ours, theirs = Problem(device), Problem()
    recipe = Recipe(
        steps=12, batch=64, rate=0.01, sam_rho=rho, clip=0.5, weight_decay=0.1, bfloat16=False
    )
    ours.fit(recipe)

    weights = list(theirs.net.parameters())
    optimiser = torch.optim.AdamW(weights, lr=0.01, weight_decay=0.1)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 12)
    for _ in range(12):
        before = theirs.weights
        slope = torch.cat(
            [g.flatten() for g in torch.autograd.grad(theirs.loss(slice(None)), weights)]
        )
        nn.utils.vector_to_parameters(before + rho * slope / slope.norm(), weights)
        optimiser.zero_grad()
        theirs.loss(slice(None)).backward()
        nn.utils.vector_to_parameters(before, weights)
        nn.utils.clip_grad_norm_(weights, 0.5)
        optimiser.step()
        rates.step()
    torch.testing.assert_close(ours.weights, theirs.weights, atol=1e-4, rtol=0)


@needs_gpu
@pytest.mark.parametrize("per_neuron", [False, True])
def test_the_graph_takes_the_batches_and_steps_of_the_cpu(per_neuron):
    recipe = Recipe(steps=30, batch=8, sam_rho=0.2, sam_per_neuron=per_neuron, bfloat16=False)
    cpu, gpu = Problem(), Problem("cuda")
    histories = [each.fit(recipe, validate=each.error) for each in (cpu, gpu)]
    torch.testing.assert_close(gpu.weights, cpu.weights, atol=1e-4, rtol=0)
    assert histories[1].train[1:] == pytest.approx(histories[0].train[1:], rel=1e-3)


@needs_gpu
def test_a_gpu_trains_in_bfloat16_and_validates_in_float32():
    problem, kinds = Problem("cuda"), set()
    problem.net.register_forward_hook(lambda net, _, out: kinds.add((net.training, out.dtype)))
    problem.fit(Recipe(steps=8), validate=problem.error)
    assert kinds == {(True, torch.bfloat16), (False, torch.float32)}


@needs_gpu
@pytest.mark.slow
def test_a_compiled_loss_is_graphed_too():
    problem = Problem("cuda")
    history = problem.fit(Recipe(steps=200, rate=0.03, compile=True), validate=problem.error)
    assert history.graphed
    assert problem.error() < 0.03 * history.validation[0]


@pytest.mark.parametrize("device", DEVICES)
def test_after_step_runs_once_a_step(device):
    count = torch.zeros((), device=device)
    Problem(device).fit(Recipe(steps=17, sam_rho=0.1), after_step=lambda: count.add_(1))
    assert count.item() == 17


def test_each_epoch_sees_every_sample_once_in_a_new_order():
    first, second = batches_of(Recipe(epochs=2, batch=16)).view(2, 64).tolist()
    assert sorted(first) == sorted(second) == list(range(64))
    assert first != second


def test_weights_set_how_often_a_sample_is_drawn():
    weights = torch.zeros(64)
    weights[3], weights[7] = 1, 3
    seen = batches_of(Recipe(steps=40), weights=weights)
    assert set(seen.unique().tolist()) == {3, 7}
    assert (seen == 7).float().mean() == pytest.approx(0.75, abs=0.05)


def test_patience_ends_the_training_and_the_best_weights_come_back():
    problem, errors, seen = Problem(), iter([5, 3, 4, 3.5, 1]), []
    history = problem.fit(
        Recipe(epochs=50, patience=2), validate=lambda: seen.append(problem.weights) or next(errors)
    )
    assert (history.validation, history.best_step) == ([5, 3, 4, 3.5], 2)
    assert torch.equal(problem.weights, seen[1])


def test_the_seed_alone_decides_and_the_callers_generator_is_left_alone():
    problems = [Problem(dropout=0.3) for _ in range(3)]
    for problem, seed in zip(problems, [1, 1, -2], strict=True):
        torch.rand(1)
        state = torch.get_rng_state()
        problem.fit(Recipe(steps=5), seed=seed)
        assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(problems[0].weights, problems[1].weights)
    assert not torch.equal(problems[0].weights, problems[2].weights)


@pytest.mark.parametrize("killed_at", [1, 9, 22, 39])
def test_a_killed_training_resumes_to_the_same_bits(tmp_path, monkeypatch, killed_at):
    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    recipe = Recipe(steps=40, batch=8, rate=0.3, check_every=3, sam_rho=0.1)
    whole, killed, resumed = (Problem(dropout=0.2) for _ in range(3))
    expected = whole.fit(recipe, validate=whole.error)
    steps, path = [], tmp_path / "checkpoint"

    def count_or_die():
        steps.append(1)
        if len(steps) == killed_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        killed.fit(recipe, validate=killed.error, after_step=count_or_die, checkpoint=path)
    history = resumed.fit(recipe, validate=resumed.error, after_step=count_or_die, checkpoint=path)
    assert history == expected
    assert torch.equal(resumed.weights, whole.weights)
    assert len(steps) <= 40 + 3


def test_the_checkpoint_of_another_job_is_not_resumed(tmp_path):
    Problem().fit(Recipe(steps=6), checkpoint=tmp_path / "checkpoint")
    after, alone = Problem(), Problem()
    after.fit(Recipe(steps=6), seed=1, checkpoint=tmp_path / "checkpoint")
    alone.fit(Recipe(steps=6), seed=1)
    assert torch.equal(after.weights, alone.weights)


@pytest.mark.parametrize("device", DEVICES)
def test_a_loss_that_is_not_finite_gets_a_plain_message(device):
    problem = Problem(device)
    problem.targets[5] = torch.nan
    with pytest.raises(TrainingError, match=r"Encoder: the training loss is nan by step 2\b"):
        problem.fit(Recipe(), label="Encoder")


@pytest.mark.parametrize("device", DEVICES)
def test_a_module_with_nothing_to_train_passes_through(device):
    problem = Problem(device)
    problem.net.requires_grad_(False)
    history = problem.fit(Recipe(), validate=problem.error)
    assert (history.steps, history.validation) == ([0], [problem.error()])


def test_a_weight_that_the_loss_never_reaches_stays_as_it_was():
    problem = Problem()
    problem.net[0].spare = nn.Linear(2, 2)
    before = copy.deepcopy(problem.net[0].spare.weight)
    problem.fit(Recipe(steps=3, sam_rho=0.1, weight_decay=0.1))
    assert torch.equal(problem.net[0].spare.weight, before)


def test_the_progress_bar_reaches_its_total():
    counts = []

    class Counting(progress.Display):
        def task(self, label, total):
            counts.append(-total)
            return contextlib.nullcontext(counts.append)

    with progress.shown_on(Counting()):
        Problem().fit(Recipe(steps=7))
    assert (counts[0], sum(counts)) == (-7, 0)
