"""What the experiments' tests share."""

import json
import os

import pandas as pd

from foretick.pipeline.result import RESULT_FILES

TINY = {"steps": 4, "device": "cpu", "model": "none"}
TINY_FLAGS = ("--steps", 4, "--device", "cpu", "--model", "none")


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def results_of(folder):
    return {name: (folder / name).read_bytes() for name in RESULT_FILES}


def net(trades):
    return trades[["profit", "commission", "swap"]].sum().sum()


def table_of(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def die_in_marked_folders(folder):
    """Work that notes each start, and takes its process down once for each `die*` file."""
    with (folder / "starts").open("a", encoding="utf-8") as starts:
        starts.write("x")
    for mark in folder.glob("die*"):
        mark.unlink()
        os._exit(1)
