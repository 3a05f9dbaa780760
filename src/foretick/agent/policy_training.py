"""Teaches the actor: imitation first, then rounds in which the critic improves on it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from foretick.agent.banded import BandedActor
from foretick.agent.decider import Decider
from foretick.agent.encoder import Windows
from foretick.agent.evaluation import Record, improvement, record_of
from foretick.agent.periods import Periods, Span
from foretick.agent.practice import Practice
from foretick.agent.protocol import Experience, Latent
from foretick.agent.study import Lessons, Study
from foretick.agent.trajectories import Source, Trajectories, joined
from foretick.errors import SettingsError
from foretick.training.device import seeded
from foretick.training.loop import History, fit

Reward = Callable[[Experience], Tensor]

_MOST_EXPLORATIONS = 150_000
_DEALS_HELD_OUT = 0.1
# Whoever gives deals wants them followed, so a departure needs this much more proof.
_MARGIN_WITH_DEALS = 2.0


def collect(decider: Decider, practice: Practice, span: Span, seed: int) -> Trajectories:
    """Passes of the actor as it stands, sampling if it can."""
    settings = decider.settings
    with seeded(seed):
        steps = practice.play(decider.actor.train(), span, settings.pass_bars, settings.passes)
    decider.eval()
    return steps


@dataclass
class PolicyTraining:
    decider: Decider
    practice: Practice
    periods: Periods
    # Given where the encoder learns from the policy's losses.
    windows: Windows | None
    own_reward: Reward | None
    device: torch.device
    seed: int
    checkpoints: Path

    def run(self, store: Trajectories) -> dict[str, History]:
        """Leaves the decider with the checkpoint that validation picked."""
        decider, settings = self.decider, self.decider.settings
        has_deals = bool((store.source == Source.DEALS).any())
        train_rows = slice(0, self.periods.train.stop - self.practice.span.start)
        decider.actor.prepare(self.practice.view.at(train_rows), follows_deals=has_deals)
        encoder = decider.outlook.encoder if self.windows else None
        with seeded(self.seed):
            study = Study(decider.actor, decider.new_critic(), settings, self._latents(), encoder)

        histories = {}
        if has_deals and settings.sampling == "uniform":
            histories["Imitation"] = self._imitate(study, store.of(Source.DEALS))
        for number in range(settings.rounds):
            if number:
                fresh = collect(decider, self.practice, self.periods.train, self.seed + number)
                store = joined([store, fresh])
            label = "Policy" if settings.rounds == 1 else f"Policy, round {number + 1}"
            margin: float | None = settings.margin + _MARGIN_WITH_DEALS * has_deals
            if not number and not isinstance(decider.actor, BandedActor):
                # Random weights are no policy to fall back on, however well they do by luck.
                margin = None
            histories[label] = self._improve(study, store, margin, label, self.seed + number)
        return histories

    def _imitate(self, study: Study, deals: Trajectories) -> History:
        deals = deals.at(deals.bar.argsort(stable=True))
        lessons = self._lessons(deals, torch.ones(len(deals.bar)))
        learned = max(1, int(len(deals.bar) * (1 - _DEALS_HELD_OUT)))
        held_out = lessons.at(
            torch.arange(min(learned, len(deals.bar) - 1), len(deals.bar)).to(self.device)
        )
        history = self._fit(
            study,
            lambda rows: study.imitation_loss(lessons.at(rows)),
            "Imitation",
            samples=learned,
            seed=self.seed,
            validate=lambda: float(study.imitation_loss(held_out)),
        )
        self._adopt(study, self.practice.span)
        return history

    def _improve(
        self, study: Study, store: Trajectories, margin: float | None, label: str, seed: int
    ) -> History:
        """With no `margin` the last step is kept, whatever validation would say."""
        actor, settings = self.decider.actor, self.decider.settings
        weights = None
        if settings.sampling == "profit":
            example, weights = (store.profits() > 0)[store.passes], store.profit_weights()
        else:
            example = store.source == store.source.max()
        if isinstance(actor, BandedActor) and settings.explorations:
            count = min(settings.explorations * len(self.periods.train), _MOST_EXPLORATIONS)
            with seeded(seed):
                store = joined([store, self.practice.explore(actor, self.periods.train, count)])
        examples = torch.zeros(len(store.bar))
        # Scaled so that imitation weighs the same however many explorations dilute it.
        examples[: len(example)] = example * len(store.bar) / len(example)
        if weights is not None:
            weights = torch.cat([weights, weights.mean().expand(len(examples) - len(weights))])
        lessons, start = self._lessons(store, examples), self._record()

        def validate() -> float:
            self._adopt(study, self.periods.validation)
            return -improvement(self._record(), start, margin or 0.0)

        history = self._fit(
            study,
            lambda rows: study.loss(lessons.at(rows)),
            label,
            samples=len(examples),
            seed=seed,
            validate=None if margin is None else validate,
            after_step=study.follow_critic,
            weights=weights,
        )
        self._adopt(study, self.practice.span)
        return history

    def _fit(
        self, study: Study, loss: Callable[[Tensor], Tensor], label: str, **job: Any
    ) -> History:
        recipe = self.decider.settings.recipe
        checkpoint = self.checkpoints / f"{label.lower().replace(', round ', '-')}.safetensors"
        return fit(
            study,
            loss,
            recipe=recipe,
            device=self.device,
            checkpoint=checkpoint,
            label=label,
            **job,
        )

    def _record(self) -> Record:
        steps = self.practice.play(self.decider.actor.eval(), self.periods.validation)
        return record_of(steps, self._rewards(steps, expected=False))

    def _rewards(self, steps: Trajectories, *, expected: bool) -> Tensor:
        experience = self.practice.experience(steps)
        if self.own_reward is None:
            view = self.practice.view_at(steps.bar, context=False)
            return self.decider.actor.reward(experience, view, expected=expected)
        rewards = self.own_reward(experience)
        if not isinstance(rewards, Tensor) or rewards.shape != steps.bar.shape:
            raise SettingsError("The reward must return a tensor with one number for each step.")
        if not rewards.isfinite().all():
            raise SettingsError("The reward gives values that are not finite numbers.")
        return rewards.float()[:, None]

    @torch.no_grad()
    def _lessons(self, steps: Trajectories, example: Tensor) -> Lessons:
        actor, practice = self.decider.actor, self.practice
        states = [practice.states(actor, steps.bar, steps.before)]
        states.append(practice.states(actor, steps.bar + 1, steps.after))
        reward = self._rewards(steps, expected=True)
        # Money's scale is arbitrary; the banded reward has its own, which imitation is set against.
        if self.own_reward or not isinstance(actor, BandedActor):
            reward = reward / reward.std().clamp_min(1e-12)
        lessons = steps.bar, states[0], steps.action, reward, states[1], example
        return Lessons(*(field.to(self.device) for field in lessons))

    def _latents(self) -> Callable[[Tensor], Latent]:
        encoder, windows = self.decider.outlook.encoder, self.windows
        if encoder is not None and windows is not None:
            return lambda bars: encoder(*windows.before(bars)).output.latent
        stored, first = self.practice.view.latent.to(self.device), self.practice.span.start
        return lambda bars: stored[bars - first]

    @torch.no_grad()
    def _adopt(self, study: Study, span: Span) -> None:
        """Let the decider's actor, and its view of `span`, catch up with the study."""
        self.decider.actor.load_state_dict(study.actor.state_dict())
        if self.windows:
            for bars in torch.arange(span.start, span.stop).split(512):
                latent = study.latent_at(bars.to(self.device)).cpu()
                self.practice.view.latent[bars - self.practice.span.start] = latent
