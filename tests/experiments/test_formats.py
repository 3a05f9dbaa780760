"""Files as version 1 wrote them. Never change these samples: add those of a new version."""

import numpy as np
from safetensors.numpy import save_file

from foretick.experiments.folder import add_trials, claimed
from foretick.experiments.jobs import traded
from foretick.pipeline.folder import Run
from foretick.pipeline.plan import Trial

EXPERIMENT_1 = """{
  "format": "experiment", "version": 1,
  "identity": {"kind": "walk-forward", "runs": {"EURUSD-H1-seed-0": ["5f1c"]}},
  "trials": [{"policy": "9ab0", "symbol": "EURUSD", "first": "2023", "last": "2024"}]
}"""


def test_an_experiment_of_version_1_resumes(tmp_path):
    (tmp_path / "experiment.json").write_text(EXPERIMENT_1, encoding="utf-8")
    (tmp_path / "training").mkdir()
    identity = {"kind": "walk-forward", "runs": {"EURUSD-H1-seed-0": ["5f1c"]}}
    with claimed(tmp_path, identity, overwrite=False) as folder:
        assert add_trials(folder, []) == (Trial("9ab0", "EURUSD", "2023", "2024"),)
    assert (tmp_path / "training").exists()


def test_a_record_of_version_1_is_traded_again(quick_run, tmp_path):
    decisions = np.array([[0.01, 0.02, 0], [0.01, 0.02, 0], [0, 0, 0]])
    stamp = '{"format": "record of decisions", "version": 1, "start": 1010}'
    save_file({"decisions": decisions}, tmp_path / "record.safetensors", {"foretick": stamp})
    outcome = traded(tmp_path, Run.open(quick_run))
    assert (outcome.start, outcome.positions.tolist()) == (1010, [0.01, 0.01, 0])
