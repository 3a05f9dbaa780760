"""Made-up tables for the forecasting tests."""

import numpy as np
import pandas as pd


def wave(steps, season=24):
    return np.sin(2 * np.pi * np.arange(steps) / season)


def noise(steps, seed=0):
    return np.random.default_rng(seed).normal(size=steps)


def stamps(rows, freq="h"):
    return pd.date_range("2021-01-04", periods=rows, freq=freq, name="time")


def hourly(rows=400):
    """A large daily wave and a small rising one, each with noise of a twentieth of its size."""
    load = 1000 + 100 * wave(rows) + 5 * noise(rows)
    heat = 0.01 * np.arange(rows) - wave(rows) + 0.05 * noise(rows, seed=1)
    return pd.DataFrame({"load": load, "heat": heat}, stamps(rows))


def as_long(wide):
    long = wide.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
    return long[["unique_id", "ds", "y"]]
