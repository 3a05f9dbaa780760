"""The cells of the accuracy table: the data sets, the published errors and our recipes."""

from typing import Any, NamedTuple

HORIZONS = (96, 192, 336, 720)
ILI_HORIZONS = (24, 36, 48, 60)

# Each set's file under FORETICK_DATA/ltsf, and its split.
SETS = {
    "ETTh1": ("ETTh1.csv.gz", "ett-hour"),
    "ETTh2": ("ETTh2.csv.gz", "ett-hour"),
    "ETTm1": ("ETTm1.csv.gz", "ett-minute"),
    "ETTm2": ("ETTm2.csv.gz", "ett-minute"),
    "Exchange": ("exchange_rate.csv.gz", "ratio"),
    "Weather": ("weather.csv.gz", "ratio"),
    "ILI": ("national_illness.csv.gz", "ratio"),
}
SIX_SETS = tuple(name for name in SETS if name != "ILI")
ZERO_SHOT_SOURCES = ("ETTh1", "ETTh2", "ETTm1", "ETTm2", "Weather")

# MSE and MAE at each horizon. docs/accuracy.md names the sources.
PUBLISHED = {
    "psformer": {
        "ETTh1": [(0.352, 0.385), (0.385, 0.406), (0.411, 0.424), (0.440, 0.456)],
        "ETTh2": [(0.272, 0.337), (0.335, 0.379), (0.356, 0.411), (0.389, 0.431)],
        "ETTm1": [(0.282, 0.336), (0.321, 0.360), (0.352, 0.380), (0.413, 0.412)],
        "ETTm2": [(0.167, 0.258), (0.219, 0.292), (0.269, 0.325), (0.347, 0.376)],
        "Exchange": [(0.081, 0.197), (0.179, 0.299), (0.328, 0.412), (0.842, 0.689)],
        "Weather": [(0.149, 0.200), (0.193, 0.243), (0.245, 0.282), (0.314, 0.332)],
    },
    "fedformer": {
        "ETTh1": [(0.376, 0.419), (0.420, 0.448), (0.459, 0.465), (0.506, 0.507)],
        "ETTh2": [(0.346, 0.388), (0.429, 0.439), (0.496, 0.487), (0.463, 0.474)],
        "ETTm1": [(0.379, 0.419), (0.426, 0.441), (0.445, 0.459), (0.543, 0.490)],
        "ETTm2": [(0.203, 0.287), (0.269, 0.328), (0.325, 0.366), (0.421, 0.415)],
        "Exchange": [(0.148, 0.278), (0.271, 0.380), (0.460, 0.500), (1.195, 0.841)],
        "Weather": [(0.217, 0.296), (0.276, 0.336), (0.339, 0.380), (0.403, 0.428)],
        "ILI": [(3.228, 1.260), (2.679, 1.080), (2.622, 1.078), (2.857, 1.157)],
    },
    "fedformer-wavelet": {
        "ETTh1": [(0.395, 0.424), (0.469, 0.470), (0.530, 0.499), (0.598, 0.544)],
        "ETTh2": [(0.394, 0.414), (0.439, 0.445), (0.482, 0.480), (0.500, 0.509)],
        "ETTm1": [(0.378, 0.418), (0.464, 0.463), (0.508, 0.487), (0.561, 0.515)],
        "ETTm2": [(0.204, 0.288), (0.316, 0.363), (0.359, 0.387), (0.433, 0.432)],
        "Exchange": [(0.139, 0.276), (0.256, 0.369), (0.426, 0.464), (1.090, 0.800)],
        "Weather": [(0.227, 0.304), (0.295, 0.363), (0.381, 0.416), (0.424, 0.434)],
        "ILI": [(2.203, 0.963), (2.272, 0.976), (2.209, 0.981), (2.545, 1.061)],
    },
    "tempo": {
        "ETTh1": [(0.400, 0.406), (0.426, 0.421), (0.441, 0.430), (0.443, 0.451)],
        "ETTh2": [(0.301, 0.353), (0.355, 0.389), (0.379, 0.408), (0.409, 0.440)],
        "ETTm1": [(0.438, 0.424), (0.461, 0.432), (0.515, 0.467), (0.591, 0.509)],
        "ETTm2": [(0.185, 0.267), (0.243, 0.304), (0.309, 0.345), (0.386, 0.395)],
        "Weather": [(0.211, 0.254), (0.254, 0.298), (0.292, 0.332), (0.370, 0.379)],
    },
}

# The PSformer paper's SAM radius at each horizon.
PSFORMER_RHO = {
    "ETTh1": (0.6, 0.8, 0.9, 0.6),
    "ETTh2": (0.1, 0.0, 0.6, 0.5),
    "ETTm1": (0.4, 0.4, 0.4, 0.4),
    "ETTm2": (0.0, 0.2, 0.3, 0.3),
    "Exchange": (0.2, 0.1, 0.2, 0.2),
    "Weather": (0.1, 0.1, 0.2, 0.3),
}

# Loss, steps and rate.
_HOURLY = [("both", 1500, 1e-3), ("mae", 1500, 1e-3), ("mse", 1500, 1e-3)]
PSFORMER_RECIPES = {
    "ETTh1": _HOURLY,
    "ETTh2": _HOURLY,
    "ETTm1": [("both", 2000, 3e-3), ("mae", 3000, 2e-3), ("both", 2000, 1e-3)],
    "ETTm2": [("both", 2000, 1e-3), ("mae", 2000, 2e-3), ("mse", 2000, 1e-3)],
    "Exchange": [
        ("mae", 1500, 2e-3),
        ("both", 1500, 5e-3),
        ("both", 600, 1e-3),
        ("mae", 4000, 1e-3),
        ("mae", 12_000, 3e-4),
        ("mse", 12_000, 3e-4),
        ("mae", 12_000, 1e-3),
        ("both", 12_000, 1e-3),
    ],
    "Weather": [("both", 2500, 4e-3), ("mae", 4000, 2e-3), ("both", 2000, 1e-3)],
}

Options = dict[str, Any]


class Cell(NamedTuple):
    model: str
    set: str
    horizon: int

    @property
    def published(self) -> tuple[float, float]:
        return PUBLISHED[self.model][self.set][horizons_of(self.set).index(self.horizon)]


def horizons_of(name: str) -> tuple[int, ...]:
    return ILI_HORIZONS if name == "ILI" else HORIZONS


CELLS = [
    *(Cell("tempo", name, 96) for name in ("ETTh2", "ETTm2")),
    *(Cell("psformer", name, horizon) for horizon in HORIZONS for name in SIX_SETS),
    *(Cell("fedformer-wavelet", name, horizons_of(name)[0]) for name in SETS),
    *(Cell("fedformer", name, horizons_of(name)[at]) for at in range(4) for name in SETS),
    *(Cell("auto", name, horizon) for name in reversed(SIX_SETS) for horizon in HORIZONS),
    *(Cell("linear", name, horizon) for name in SIX_SETS for horizon in HORIZONS),
]


def candidates(cell: Cell) -> dict[str, Options]:
    """A cell's recipes by name, the likeliest first. Validation error picks among those run."""
    if cell.model == "psformer":
        return _psformer(cell)
    if cell.model.startswith("fedformer"):
        return _fedformer(cell)
    if cell.model == "tempo":
        return {"quick": _paper(600, 256, 3e-4, "both", checks=3, config={"blocks": 3})}
    if cell.model == "auto":
        return {
            "paper, mae": {"preset": "paper", "loss": "mae"},
            "default": {},
            "mae 1500": {"loss": "mae", "recipe": {"steps": 1500}},
        }
    return {"default": {}}


def _paper(steps: int, batch: int, rate: float, loss: str, checks: int, **more: Any) -> Options:
    """The paper's sizes, trained for `steps` steps at a cosine rate."""
    recipe = {"steps": steps, "batch": batch, "rate": rate, "schedule": "cosine", "warm_up": 0.05}
    recipe |= {"check_every": -(-steps // checks), **more.pop("recipe", {})}
    return {"preset": "paper", "loss": loss, "recipe": recipe, **more}


def _psformer(cell: Cell) -> dict[str, Options]:
    config = {"layers": 3 if cell.set in ("ETTm1", "Weather") else 1}
    if cell.set == "Exchange":
        config["recent"] = 16
    batch = 64 if cell.set == "Weather" else 128
    recipe = {"sam_rho": PSFORMER_RHO[cell.set][HORIZONS.index(cell.horizon)]}
    return {
        f"{loss} {steps} at {rate:g}": _paper(
            steps, batch, rate, loss, 10, config=config, recipe=recipe
        )
        for loss, steps, rate in PSFORMER_RECIPES[cell.set]
    }


def _fedformer(cell: Cell) -> dict[str, Options]:
    steps = 300 if cell.model == "fedformer-wavelet" or cell.set in ("ILI", "Exchange") else 600
    lookback = 36 if cell.set == "ILI" else 96
    first, second = ("centred", "revin") if cell.set.startswith("ETTh") else ("revin", "centred")
    configs = {name: {"revin": name == "revin"} for name in (first, second)}
    if cell.model == "fedformer":
        # The authors' released default has one moving mean, and takes under half the time.
        configs = {
            f"{first}, one kernel": {**configs[first], "kernels": [24]},
            f"{second}, one kernel": {**configs[second], "kernels": [24]},
            first: configs[first],
        }
    return {
        name: _paper(steps, 32, 3e-4, "both", checks=3, lookback=lookback, config=config)
        for name, config in configs.items()
    }
