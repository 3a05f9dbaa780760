import subprocess
import sys
import time
from contextlib import closing

import pytest
import torch

import foretick
from foretick.errors import SettingsError, TrainingError
from foretick.experiments.workers import ATTEMPTS, Processes, Workers
from tests.experiments.small import die_in_marked_folders, results_of
from tests.helpers import QUICK, QUICK_FLAGS, quick_bars, write_export


def test_a_job_gets_one_thread_and_the_caller_keeps_its_own(tmp_path):
    seen, before = [], torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        list(Workers().run(lambda _: seen.append(torch.get_num_threads()), [tmp_path], ""))
        assert (seen, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(before)


def test_code_that_cannot_reach_a_worker_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="top level of a module"):
        list(Processes(2).run(lambda _: None, [tmp_path], ""))


@pytest.mark.slow
def test_a_lost_worker_is_replaced_and_finished_work_is_not_done_again(tmp_path):
    folders = first, second = tmp_path / "first", tmp_path / "second"
    for folder in folders:
        folder.mkdir()
    (second / "die").touch()
    with closing(Processes(1)) as team:
        assert tuple(team.run(die_in_marked_folders, folders, "")) == folders
        assert [(each / "starts").stat().st_size for each in folders] == [1, 2]
        for number in range(ATTEMPTS):
            (first / f"die{number}").touch()
        with pytest.raises(TrainingError, match="fewer --workers"):
            list(team.run(die_in_marked_folders, [first], ""))


@pytest.mark.slow
def test_workers_that_are_killed_and_resumed_give_the_results_of_one_process(cli, tmp_path):
    bars, out = write_export(quick_bars(), tmp_path / "SYNTHETIC_H1.csv"), tmp_path / "out"
    foretick.walk_forward(bars, out=tmp_path / "alone", folds=3, **QUICK)

    command = ("walk-forward", bars, "--folds", 3, "--workers", 2, "--out", out, *QUICK_FLAGS)
    with subprocess.Popen([sys.executable, "-m", "foretick", *map(str, command)]) as driver:
        while driver.poll() is None and not any(out.rglob("encoder.safetensors")):
            time.sleep(0.02)
        rival = cli(*command)
        driver.kill()
    assert "Another foretick process" in rival.output
    assert not (out / "summary.json").exists()

    resumed = cli(*command)
    assert resumed.exit_code == 0, resumed.output
    assert results_of(out) == results_of(tmp_path / "alone")
