"""The last stage: trade the test period once, and say what came of it."""

import pandas as pd
import torch

from foretick.agent.decider import Decide, Decider
from foretick.agent.features import bar_tensor
from foretick.agent.heads import Reading
from foretick.agent.outlook import history_needed
from foretick.agent.periods import Span
from foretick.agent.settings import NO_ENCODER
from foretick.errors import DataError
from foretick.market.bars import bar_seconds, timeframe_name
from foretick.pipeline.backtest import Moment, Table, tested_range
from foretick.pipeline.folder import Run
from foretick.pipeline.result import Result
from foretick.pipeline.sections import run_sections, run_summary
from foretick.settings import to_dict
from foretick.trading.backtest import Outcome, trade_abreast
from foretick.trading.venue import Venue, build_venue
from foretick.training.device import pick_device


class Test:
    """A run's policy on `span` of a venue: by default, the run's own test period."""

    def __init__(
        self,
        run: Run,
        venue: Venue | None = None,
        span: Span | None = None,
        device: str | None = None,
    ) -> None:
        self.run, self.venue = run, venue or run.venue
        self.span = run.periods.test if span is None else span
        if len(self.span) < 2:
            raise DataError(
                f"{run.path} learned through its newest bar, so it has nothing left to test on. "
                "Give newer bars with --bars."
            )
        self.decider = run.decider()
        self.reading = _read(self.decider, self.venue, self.span, device)
        # `frozen` holds the test with the encoder's outputs held constant, if there is an encoder.
        self.outcome, *self.frozen = self._trade()

    def _trade(self) -> list[Outcome]:
        outlook, reading = self.decider.outlook, self.reading
        readings = [reading]
        if outlook.encoder is not None:
            usual = outlook.heads.forecast_centre.expand_as(reading.forecasts)
            latent = reading.latent[:1].expand_as(reading.latent)
            readings.append(reading._replace(forecasts=usual, latent=latent))
        start, stop, limits = self.span.start, self.span.stop, self.run.settings.limits
        decide = self.decider.deciding_abreast(list(map(outlook.view_all, readings)), start)
        return trade_abreast(self.venue, limits, start, stop, len(readings), decide)

    def result(self) -> Result:
        run = self.run
        settings = {**to_dict(run.settings), "account": self.venue.account, "symbol": run.symbol}
        model = "no" if run.settings.model == NO_ENCODER else run.settings.model
        return Result(
            self.outcome,
            title=f"{run.symbol.name} policy, {model} encoder",
            trials=run.count_trials(self.outcome.equity.index),
            sections=run_sections(self),
            extra_summary=run_summary(self),
            settings=settings,
        )


def deciding(run: Run, venue: Venue, span: Span, device: str | None = None) -> Decide:
    """The run's policy as the tester asks it, for the bars of `span`."""
    decider = run.decider()
    view = decider.outlook.view_all(_read(decider, venue, span, device))
    return decider.deciding(view, span.start)


def _read(decider: Decider, venue: Venue, span: Span, device: str | None) -> Reading:
    times, bars = torch.tensor(venue.server_seconds), bar_tensor(venue.bars)
    return decider.outlook.scan(times, bars, span, pick_device(device))


def test_run(run: Run, device: str | None = None) -> Result:
    """Test the run's policy and save the results in its folder."""
    test = Test(run, device=device)
    trial = run.trial_on(test.outcome.equity.index)
    run.update(trials=tuple(dict.fromkeys((*run.manifest.trials, trial))))
    result = test.result()
    result.save(run.path)
    return result


def other_venue(run: Run, bars: pd.DataFrame, convert: Table | None = None) -> Venue:
    """The run's symbol and account on other bars of the same timeframe."""
    found, trained = (timeframe_name(bar_seconds(each)) for each in (bars, run.bars))
    if found != trained:
        raise DataError(
            f"{bars.attrs.get('source', 'The table of bars')} has {found} bars, but {run.path} "
            f"was trained on {trained}. Export {trained}, or build it with --timeframe {trained}."
        )
    convert = run.table("convert") if convert is None else convert
    return build_venue(bars, run.symbol, run.settings.account, convert=convert)


def unseen_span(run: Run, bars: pd.DataFrame, test_from: Moment, test_to: Moment) -> Span:
    """The part of other bars to trade: by default all from the run's test start."""
    known, first_test = run.bars.index, run.periods.test.start
    if first_test < len(known):
        earliest = int(bars.index.searchsorted(known[first_test]))
    else:
        earliest = int(bars.index.searchsorted(known[-1], side="right"))
    history = history_needed(run.settings.encoder)
    start, stop = tested_range(bars, test_from, test_to, max(earliest, history))
    if start < earliest:
        raise DataError(
            f"A test from {bars.index[start]} would overlap the bars that {run.path} learned "
            f"from, which end at {known[first_test - 1]}. Give a later --test-from."
        )
    if start < history:
        raise DataError(
            f"A decision reads the last {history} bars, and only {start} lie before "
            f"{bars.index[start]}. Export more history, or give a later --test-from."
        )
    return Span(start, stop)
