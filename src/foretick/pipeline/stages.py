"""The three stages that train a policy. Each reads the run's folder and adds one file to it."""

from functools import cached_property
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor

from foretick import progress
from foretick.agent.banded import BandedActor
from foretick.agent.decider import Decider
from foretick.agent.encoder import Windows, train_encoder
from foretick.agent.evaluation import Evidence, weigh_evidence
from foretick.agent.features import bar_tensor
from foretick.agent.head_fitting import Truth, fit_heads, truth_of
from foretick.agent.heads import Reading
from foretick.agent.periods import Span
from foretick.agent.policy_training import PolicyTraining, Reward, collect
from foretick.agent.practice import Practice, ample_venue
from foretick.agent.sizing import terms_of
from foretick.agent.trajectories import Source, Trajectories, joined
from foretick.errors import SettingsError
from foretick.pipeline.folder import (
    ENCODER,
    ENCODER_FILE,
    POLICY,
    POLICY_FILE,
    TRAJECTORIES_FILE,
    Run,
    digest_of,
    load_weights,
)
from foretick.trading.settings import Limits
from foretick.training.device import exact_float32, pick_device, seeded

_HONEST_AIM = "honest_aim"


class Stages:
    """Stages that follow each other share one reading of the bars, and nothing else."""

    def __init__(self, run: Run, device: str | None = None, reward: Reward | None = None) -> None:
        self.run, self.device, self.reward = run, pick_device(device), reward
        self.periods, settings = run.periods, run.settings
        encoder, policy = settings.encoder, settings.policy
        self.encoder_settings = replace(encoder, recipe=encoder.recipe.capped(settings.steps))
        self.policy_settings = replace(policy, recipe=policy.recipe.capped(settings.steps))
        self.times, self.bars = torch.tensor(run.venue.server_seconds), bar_tensor(run.bars)
        # Limits on losses would end a pass early, and teach nothing.
        self.limits, self.venue = Limits(risk=settings.limits.risk), run.venue
        if settings.policy.style == "banded":
            typical_range = float(
                (self.bars[:, 1] - self.bars[:, 2])[self.periods.train.rows].mean()
            )
            self.limits = Limits(risk=1.0)
            self.venue = ample_venue(run.venue, 1.0, settings.policy.stop * typical_range)
        self._reading: Reading | None = None

    def finish(self) -> None:
        """Run each stage that has not been run yet."""
        stages = {
            ENCODER_FILE: self.train_encoder,
            TRAJECTORIES_FILE: self.collect,
            POLICY_FILE: self.train_policy,
        }
        for name, stage in stages.items():
            if not self.run.file(name).exists():
                stage()

    @exact_float32()
    def train_encoder(self) -> None:
        """Train the encoder, then fit the heads and the banded rule."""
        decider, periods, curves = self._new_decider(), self.periods, {}
        if (encoder := decider.outlook.encoder) is not None:
            seed = self.run.settings.seed
            with seeded(seed):
                history = train_encoder(
                    encoder,
                    self._windows(),
                    periods.train,
                    periods.validation,
                    self.encoder_settings,
                    seed=seed,
                    checkpoint=self.run.checkpoints / "encoder.safetensors",
                )
            curves = {"Encoder": history.to_dict()} if history else {}
        self._reading = None
        honest_aim = self._fit_heads(decider, periods.fitted)
        weights = decider.outlook.state_dict() | {_HONEST_AIM: honest_aim}
        ENCODER.write_tensors(self.run.file(ENCODER_FILE), weights, {"curves": curves})
        self.run.clear_checkpoints()

    @exact_float32()
    def collect(self) -> None:
        """Store passes of the banded rule or the articles' actor, and of any deal histories."""
        run, path = self.run, self.run.file(TRAJECTORIES_FILE)
        decider, practice, _ = self._restore()
        earlier = []
        if self.policy_settings.sampling == "profit" and run.file(POLICY_FILE).exists():
            # As in the articles, the trained actor adds to what is there.
            decider.load_state_dict(run.decider().state_dict())
            practice = self._practice(decider, self._scan(decider))
            earlier = [Trajectories.load(path).of(Source.OWN)] if path.exists() else []
        decider.actor.prepare(practice.view.at(slice(len(self.periods.train))), follows_deals=False)
        seed = run.settings.seed + sum(len(each.bar) for each in earlier)
        parts = [*earlier, collect(decider, practice, self.periods.train, seed)]
        if (deals := run.table("deals")) is not None:
            for _, history in deals.groupby("history"):
                start = int(run.bars.index.searchsorted(history.index[0]))
                decisions = torch.tensor(history[["lots", "stop", "take"]].to_numpy())
                parts.append(
                    practice.follow(decider.actor, Span(start, start + len(history)), decisions)
                )
        store = joined(parts)
        store.save(path)
        run.clear_checkpoints()
        progress.say(f"Collected {len(store.bar):,} steps in {len(store.profits()):,} passes.")

    @exact_float32()
    def train_policy(self) -> None:
        """Train actor and critic, weigh the evidence, and bring the heads up to date."""
        run, periods = self.run, self.periods
        if run.manifest.has_own_reward and self.reward is None:
            raise SettingsError(
                f"{run.path} was trained with your own reward, and a run never stores code. "
                "Call foretick from Python, with reward=your_function."
            )
        decider, practice, curves = self._restore()
        store = Trajectories.load(run.made(TRAJECTORIES_FILE))
        windows = self._windows() if self.encoder_settings.learns_from_policy else None
        training = PolicyTraining(
            decider,
            practice,
            periods,
            windows,
            self.reward,
            self.device,
            run.settings.seed,
            run.checkpoints,
        )
        curves |= {label: history.to_dict() for label, history in training.run(store).items()}

        steps = practice.play(decider.actor.eval(), periods.evidence)
        evidence = weigh_evidence(steps, practice.experience(steps).move)
        if isinstance(decider.actor, BandedActor):
            decider.actor.size.fill_(evidence.size)
            del training, practice
            self._fit_heads(decider, periods.known)
        else:
            evidence = Evidence(evidence.strength, 1.0)
        record = {"digest": digest_of(decider), **evidence._asdict(), "curves": curves}
        POLICY.write_tensors(run.file(POLICY_FILE), decider.state_dict(), record)
        run.clear_checkpoints()

    def _new_decider(self) -> Decider:
        decider = self.run.new_decider(terms_of(self.venue, self.limits))
        decider.settings = self.policy_settings
        return decider

    def _windows(self) -> Windows:
        known = slice(self.periods.known.stop + 1)
        lookback = self.encoder_settings.lookback
        return Windows(self.times[known], self.bars[known], lookback, self.device)

    def _scan(self, decider: Decider) -> Reading:
        known = self.periods.known
        return decider.outlook.scan(self.times, self.bars, known, self.device, compact=True)

    def _read(self, decider: Decider) -> Reading:
        """The known bars, through the stored encoder."""
        if self._reading is None:
            self._reading = self._scan(decider)
        return self._reading

    @cached_property
    def _truth(self) -> Truth:
        return truth_of(self.venue, self.periods.known)

    def _fit_heads(self, decider: Decider, span: Span) -> Tensor:
        rows = slice(len(span))
        truth = Truth(*(field[rows] for field in self._truth))
        unseen = self.periods.validation.start - span.start
        return fit_heads(decider.outlook.heads, self._read(decider).at(rows), truth, unseen)

    def _practice(self, decider: Decider, reading: Reading) -> Practice:
        view = decider.outlook.view_all(reading)
        return Practice(self.venue, self.limits, self.periods.known, view, self._truth.move)

    def _restore(self) -> tuple[Decider, Practice, dict[str, Any]]:
        """A decider with the stored encoder and an untrained actor, and its market."""
        decider, path = self._new_decider(), self.run.made(ENCODER_FILE)
        weights, content = ENCODER.read_tensors(path)
        honest_aim = weights.pop(_HONEST_AIM)
        load_weights(decider.outlook, weights, path)
        practice = self._practice(decider, self._read(decider))
        # Where the heads were fitted, their own forecasts would be trusted too much.
        practice.view.aim[: len(honest_aim)] = honest_aim
        return decider, practice, content["curves"]
