import numpy as np
import pandas as pd
import pytest

from foretick import storage


def test_a_failed_write_leaves_the_old_file_and_no_scraps(tmp_path):
    storage.write_text(tmp_path / "file", "old")
    with pytest.raises(KeyboardInterrupt), storage.atomic(tmp_path / "file") as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("file", b"old")]


@pytest.mark.parametrize("extra", [{}, {"note": ["=1+1", "plain"]}])
def test_tables_keep_their_numbers_and_their_text_stays_text(tmp_path, extra):
    times = pd.DatetimeIndex(["2024-01-31", "2024-02-01"], name="time")
    storage.write_csv(tmp_path / "t.csv", pd.DataFrame({"@x": [-0.1, np.nan], **extra}, times))
    lines = (tmp_path / "t.csv").read_text(encoding="utf-8").splitlines()
    assert lines[0] == "time,'@x" + ",note" * len(extra)
    assert lines[1] == "2024-01-31 00:00:00,-0.1" + ",'=1+1" * len(extra)
    assert lines[2] == "2024-02-01 00:00:00," + ",plain" * len(extra)
