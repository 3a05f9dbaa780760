from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foretick import Forecaster
from foretick.errors import StorageError
from foretick.forecasting.saved import FORMAT
from foretick.storage import Format
from tests.forecasting.samples import stamps

# The model linear, with a look-back of 8 and a horizon of 3, fitted to a straight line of days.
VERSION_1 = Path(__file__).with_name("forecaster-1.safetensors")


def test_a_forecaster_of_version_1_still_forecasts():
    line = pd.Series(2.0 * np.arange(10), stamps(10, "D"), name="y")
    found = Forecaster.load(VERSION_1).predict(line)
    np.testing.assert_allclose(found.y, [20, 22, 24], atol=1e-3)
    assert found.index[0] == pd.Timestamp("2021-01-14")


def test_a_folder_can_stand_for_the_file(tmp_path):
    Forecaster.load(VERSION_1).save(tmp_path)
    assert Forecaster.load(tmp_path).settings.horizon == 3


def test_a_newer_version_is_refused(tmp_path):
    Format(FORMAT.name, FORMAT.version + 1).write_tensors(tmp_path / "new", {}, {})
    with pytest.raises(StorageError, match="Install a newer foretick"):
        Forecaster.load(tmp_path / "new")


def test_a_damaged_or_foreign_file_is_refused(tmp_path):
    tensors, content = FORMAT.read_tensors(VERSION_1)
    FORMAT.write_tensors(tmp_path / "no weights", {}, content)
    FORMAT.write_tensors(tmp_path / "no shape", tensors, {**content, "shape": None})
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-9])
    (tmp_path / "text").write_text("time,y", encoding="utf-8")
    for path in [*tmp_path.iterdir(), tmp_path / "absent"]:
        with pytest.raises(StorageError, match=path.name):
            Forecaster.load(path)
