import errno
import json
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foretick
from foretick import storage
from foretick.agent.trajectories import Trajectories
from foretick.pipeline.folder import Run
from foretick.pipeline.result import RESULT_FILES
from tests.helpers import QUICK, quick_bars, write_export


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.name != ".lock"}


@pytest.fixture
def own_run(quick_run, tmp_path):
    return shutil.copytree(quick_run, tmp_path / "run")


def test_a_finished_run_is_not_overwritten(own_run):
    before = contents(own_run)
    with pytest.raises(foretick.ForetickError, match="a finished run"):
        foretick.run(quick_bars(), out=own_run, **QUICK)
    assert contents(own_run) == before


def test_an_unfinished_run_with_other_settings_is_not_taken_up(own_run):
    (own_run / "summary.json").unlink()
    with pytest.raises(foretick.ForetickError, match="other bars or settings"):
        foretick.run(quick_bars(), out=own_run, seed=1, **QUICK)


def test_someone_elses_folder_is_left_as_it_was(tmp_path):
    (tmp_path / "bars.parquet").write_bytes(b"mine")
    with pytest.raises(foretick.ForetickError, match="other files"):
        foretick.run(quick_bars(), out=tmp_path, **QUICK)
    assert [each.name for each in tmp_path.iterdir()] == ["bars.parquet"]


def test_two_processes_cannot_share_a_folder(cli, own_run):
    script = "import sys, filelock\nwith filelock.FileLock(sys.argv[1]): print(); input()"
    command = [sys.executable, "-u", "-c", script, own_run / storage.LOCK_NAME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        done = cli("train-policy", own_run)
        other.communicate(b"\n")
    assert done.exit_code == 2
    assert "Another foretick process" in done.stderr


def test_a_run_resumes_after_a_full_disk(quick_run, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def no_room_for_the_policy(path, content):
        if path.parent == tmp_path and path.name.startswith("policy"):
            write_bytes(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(foretick.ForetickError, match="No space"):
        patch.setattr(Path, "write_bytes", no_room_for_the_policy)
        foretick.run(quick_bars(), out=tmp_path, **QUICK)
    foretick.run(quick_bars(), out=tmp_path, **QUICK)
    assert contents(tmp_path) == contents(quick_run)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("run.json", lambda text: text.replace(b'"version": 1', b'"version": 2'), "newer foretick"),
        ("run.json", lambda text: text.replace(b'"seed": 0', b'"seed": "x"'), "damaged"),
        ("policy.safetensors", lambda text: text[:1000], "Cannot open"),
        (
            "policy.safetensors",
            lambda text: text.replace(b'version\\": 1', b'version\\": 2'),
            "newer",
        ),
        ("bars.parquet", lambda text: text[:1000], "Cannot open"),
    ],
)
def test_a_damaged_or_newer_file_is_named(cli, own_run, name, damage, cause):
    (own_run / name).write_bytes(damage((own_run / name).read_bytes()))
    done = cli("test", own_run)
    assert done.exit_code == 2
    assert name in done.stderr and cause in done.stderr


def test_changed_bars_are_noticed(own_run):
    (pd.read_parquet(own_run / "bars.parquet") * 2).to_parquet(own_run / "bars.parquet")
    with pytest.raises(foretick.ForetickError, match="has changed"):
        foretick.test(own_run)


def test_a_run_of_format_1_still_makes_its_decisions(cli, tmp_path):
    zipfile.ZipFile(Path(__file__).with_name("run-1.zip")).extractall(tmp_path)
    stored = pd.read_csv(tmp_path / "decisions.csv", index_col="time")
    assert stored["lots"].nunique() > 3
    np.testing.assert_allclose(foretick.test(tmp_path).decisions, stored, atol=1e-9)
    assert len(Trajectories.load(tmp_path / "trajectories.safetensors").bar) > 200
    assert cli("train-policy", tmp_path, "--steps", 2).exit_code == 0
    assert json.loads(cli("test", tmp_path, "--json").stdout)["trades"] > 0


@pytest.mark.slow
def test_a_run_killed_at_any_moment_resumes_to_the_same_result(cli, tmp_path):
    file = write_export(quick_bars(1200), tmp_path / "SYNTHETIC_H1.csv")
    flags = ["run", file, "--steps", "500", "--device", "cpu", "--out"]

    def started(folder):
        """The process, once it has made its folder."""
        command = [sys.executable, "-m", "foretick", *flags, folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while not folder.exists() and process.poll() is None:
            time.sleep(0.005)
        return process

    process, begun = started(tmp_path / "whole"), time.monotonic()
    assert process.wait() == 0
    seconds, interrupted = time.monotonic() - begun, 0
    for number, share in enumerate(np.random.default_rng(0).uniform(0, 0.9, 20)):
        folder = tmp_path / str(number)
        with started(folder) as process:
            time.sleep(share * seconds)
            process.kill()
        if not Run(folder, Run.open(tmp_path / "whole").manifest).is_finished:
            interrupted += 1
            assert cli(*flags, folder).exit_code == 0
        for name in RESULT_FILES:
            assert (folder / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert interrupted >= 10
