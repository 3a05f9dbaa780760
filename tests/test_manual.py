"""The README, the docs and the examples say things that work."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from foretick.cli.app import app
from foretick.market.synthetic import synthetic_market
from foretick.pipeline.settings import run_settings
from foretick.settings import to_dict
from tests.helpers import write_export

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
TESTED_BARS = {"own_inputs": 1_248, "own_reward": 1_248, "stable_baselines": 4_000}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def commands_in(page):
    lines = re.findall(r"(?:^ *|&& )foretick ([a-z-]+(?: .*)?)$", text_of(page), re.M)
    words = (shlex.split(line, comments=True) for line in lines)
    return [each for each in words if each[0] in app.commands or "--out" in each]


@each_page
def test_every_command_has_the_flags_that_a_page_gives_it(page):
    for name, *arguments in commands_in(page):
        app.commands[name].make_context(name, arguments)


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_settings_page_names_every_setting_of_a_run():
    def names(table):
        for name, value in table.items():
            yield name
            if isinstance(value, dict) and name not in ("config", "recipe"):
                yield from names(value)

    words = set(
        re.findall(r"\w+", " ".join(re.findall("`(.*?)`", text_of(ROOT / "docs/settings.md"))))
    )
    assert set(names(to_dict(run_settings(None, {})))) - words == set()


@pytest.mark.slow
def test_the_readmes_commands_and_python_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars = synthetic_market("random-walk", bars=3000).bars
    write_export(bars.shift(6 * 52 - 19, freq="7D"), "EURUSD_H1.csv")
    bars["tick_volume"].head(600).rename("sales").to_csv("sales.csv")
    commands = commands_in(README)
    assert {"demo", "run", "export", "forecast"} <= {name for name, *_ in commands}
    for name, *arguments in commands:
        trains = any(each.name == "steps" for each in app.commands[name].params)
        done = cli(name, *arguments, *["--steps", 10] * trains)
        assert done.exit_code == 0, done.output
    (script,) = re.findall(r"```python\n(.*?)```", text_of(README), re.S)
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda e: e.name)
def test_an_example_runs_to_a_verdict(example, tmp_path):
    command = [sys.executable, example, "--steps", "50", "--out", tmp_path]
    assert "Synthetic market" in subprocess.check_output(command, text=True)
    assert any(tmp_path.rglob("report.html"))
    (summary,) = tmp_path.rglob("summary.json")
    assert json.loads(summary.read_bytes())["bars"] == TESTED_BARS[example.stem]
