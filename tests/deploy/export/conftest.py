import shutil

import msgspec
import pytest

import foretick
from foretick.deploy import advisor
from foretick.pipeline.folder import Run
from foretick.trading.venue import build_venue
from tests.deploy.export.runs import lively_run
from tests.deploy.export.shim.compiler import compile_advisor
from tests.deploy.export.shim.terminal import Terminal
from tests.helpers import quick_bars


@pytest.fixture(scope="session")
def lively(tmp_path_factory):
    """A run that trades often and at many sizes, on bars that pass for EURUSD. It has no edge."""
    bars = quick_bars(2000)
    bars.attrs["synthetic"] = False
    account = {"symbol": "EURUSD", "clock": "server", "spread": 4, "deposit": 100_000}
    return lively_run(bars, tmp_path_factory.mktemp("lively") / "run", **account)


@pytest.fixture(scope="session")
def exported(lively):
    foretick.export(lively.path, out := lively.path.parent / "advisor")
    return out


@pytest.fixture(scope="session")
def library(exported):
    return compile_advisor(exported / "foretick_EURUSD_H1.mq5", exported.parent / "advisor.so")


@pytest.fixture
def venue_with(lively):
    """The lively run's venue, with other account settings or another specification."""

    def build(symbol=(), bars=lively.bars, **account):
        return build_venue(
            bars,
            msgspec.structs.replace(lively.symbol, **dict(symbol)),
            msgspec.structs.replace(lively.settings.account, **account),
        )

    return build


@pytest.fixture
def attach(lively, exported, library):
    """A terminal at the first tested bar, with the advisor on a chart but not yet started."""

    def build(venue=lively.venue, program=library, **inputs):
        return Terminal(exported, program, venue, lively.periods.test.start, **inputs)

    return build


@pytest.fixture
def variant(lively, tmp_path):
    """Compile the advisor of a copy of the lively run, once `change(run)` has altered it."""

    def build(change=lambda run: None, is_embedded=True):
        run = Run.open(shutil.copytree(lively.path, tmp_path / "run"))
        change(run)
        source = advisor.advisor_source(Run.open(run.path), is_embedded=is_embedded)
        (tmp_path / "variant.mq5").write_text(source, encoding="ascii")
        return compile_advisor(tmp_path / "variant.mq5", tmp_path / "variant.so")

    return build
