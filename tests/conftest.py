import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference files, which are not part of the project."""
    folder = os.environ.get("FORETICK_DATA")
    if not folder:
        pytest.skip("set FORETICK_DATA to the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Run `foretick ...` in this process. An unexpected exception fails the test."""
    from foretick.cli.app import app

    def run(*arguments):
        return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def quick_run(tmp_path_factory):
    """The folder of a finished run on synthetic bars. Copy it before changing it."""
    import foretick
    from tests.helpers import QUICK, quick_bars

    folder = tmp_path_factory.mktemp("quick") / "run"
    foretick.run(quick_bars(), out=folder, **QUICK)
    return folder
