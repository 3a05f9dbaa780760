import subprocess
import sys

import pytest

from foretick.cli.app import app


@pytest.mark.parametrize("command", app.commands)
def test_every_commands_help_has_an_example(cli, command):
    assert f"foretick {command}" in cli(command, "--help").stdout.partition("Example")[2]


def test_help_loads_nothing_heavy():
    script = "import sys, foretick.cli.app; print({'torch', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("arguments", [["run"], ["rnu"], ["run", "x", "--out", "y", "--sed", "1"]])
def test_a_misuse_gets_one_line(cli, arguments):
    done = cli(*arguments)
    assert (done.exit_code, len(done.stderr.strip().splitlines())) == (2, 1)
