"""From MetaTrader 5 bars to a tested trading policy, a verdict and an Expert Advisor."""

from importlib import import_module
from typing import Any

import gymnasium

from foretick.errors import ForetickError

# Loaded on first use: torch alone takes a second to import.
_HOMES = {
    "Forecaster": "foretick.forecasting.forecaster",
    "backtest": "foretick.pipeline.backtest",
    "export": "foretick.deploy.export",
    "read_bars": "foretick.market.bars",
    "retrain": "foretick.experiments.retrain",
    "run": "foretick.pipeline.run",
    "sweep": "foretick.experiments.sweep",
    "test": "foretick.pipeline.run",
    "walk_forward": "foretick.experiments.walk_forward",
}

__all__ = ["ForetickError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foretick' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


gymnasium.register(
    "foretick/Trading-v0",
    entry_point="foretick.agent.environment:TradingEnv",
    vector_entry_point="foretick.agent.environment:TradingVectorEnv",
)
