"""ONNX Runtime 1.15.1, which stands in for the one inside MetaTrader."""

import os
import subprocess

import numpy as np
import pytest

_SCRIPT = """
import sys, numpy, onnxruntime
assert onnxruntime.__version__ == "1.15.1", onnxruntime.__version__
model, feeds, out = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(open(model, "rb").read(), options)
names, stored = [each.name for each in session.get_inputs()], numpy.load(feeds)
rows = zip(*(stored[name] for name in names))
numpy.save(out, [session.run(None, dict(zip(names, row)))[0] for row in rows])
"""


def run_in_old_runtime(model, feeds, folder):
    """The output for each of `feeds`, with the model loaded from bytes."""
    python = os.environ.get("FORETICK_OLD_ORT_PYTHON")
    if not python:
        pytest.skip("set FORETICK_OLD_ORT_PYTHON to a Python that has onnxruntime 1.15.1")
    files = [folder / name for name in ("old.onnx", "feeds.npz", "outputs.npy")]
    files[0].write_bytes(model)
    np.savez(files[1], **{name: [feed[name] for feed in feeds] for name in feeds[0]})
    done = subprocess.run([python, "-c", _SCRIPT, *files], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return np.load(files[2])
