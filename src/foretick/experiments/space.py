"""Which settings a sweep varies, and over what."""

import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foretick.agent.settings import NO_ENCODER
from foretick.errors import SettingsError
from foretick.pipeline.settings import run_settings
from foretick.settings import Settings, build, merge, read_toml
from foretick.storage import PathLike

DEFAULT_SPACE: Mapping[str, Any] = {
    "model": ["psformer", "tide", "fedformer"],
    "encoder.lookback": [32, 64, 128],
    "encoder.horizon": [2, 4, 8],
    "encoder.recipe.rate": "1e-4..3e-3:log",
    "policy.stop": "3..12",
    "policy.take": "6..24",
    "policy.imitation": "0.03..1:log",
}
# A published preset fixes the sizes, and the articles' agent counts its levels in points.
PRESET_SPACE: Mapping[str, Any] = {
    "encoder.recipe.rate": "1e-5..3e-3:log",
    "policy.recipe.rate": "1e-4..5e-3:log",
}

Values = dict[str, Any]


class Range(Settings, frozen=True):
    low: float
    high: float
    log: bool = False
    is_whole: bool = False

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}" + ":log" * self.log


@dataclass(frozen=True)
class Space:
    """A range or a list of choices for each setting, by its dotted name."""

    dimensions: Mapping[str, Range | Sequence[Any]]

    def draw(self, trial: Any) -> Values:
        """Ask an Optuna trial for a value of each."""
        return {name: _drawn(trial, name, each) for name, each in self.dimensions.items()}

    def describe(self) -> dict[str, str]:
        return {
            name: str(each) if isinstance(each, Range) else ", ".join(map(str, each))
            for name, each in self.dimensions.items()
        }


def read_space(
    space: PathLike | Mapping[str, Any] | None, vary: Sequence[str], flags: Mapping[str, Any]
) -> Space:
    """`vary` wins over `space`. Each value is tried on the settings in `flags`, to refuse early."""
    stated = space if isinstance(space, Mapping) else read_toml(space) if space else {}
    specified = dict(_dotted(stated.get("space", stated)))
    for entry in [vary] if isinstance(vary, str) else vary:
        name, has_values, values = entry.partition("=")
        if not has_values:
            raise SettingsError(
                f"--vary {entry} has no values. Write NAME=LOW..HIGH or NAME=A,B,C."
            )
        specified[name.strip()] = values
    if space is not None and not specified:
        raise SettingsError(
            'The space names no setting. Write lines such as policy.stop = "3..12".'
        )

    def check(name: str, value: Any) -> None:
        changed = with_values(flags, {name: value})
        run_settings(changed.pop("config", None), changed)

    return Space(
        {
            name: _dimension(name, values, check)
            for name, values in (specified or _default_space(flags)).items()
        }
    )


def with_values(flags: Mapping[str, Any], values: Values) -> dict[str, Any]:
    changed = dict(flags)
    for name, value in values.items():
        # Flat, these two groups win over the same setting given as a flag.
        top, *rest = name.removeprefix("account.").removeprefix("limits.").split(".")
        for key in reversed(rest):
            value = {key: value}
        changed[top] = merge({top: changed.get(top)}, {top: value})[top]
    return changed


def _default_space(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves alone what the user has fixed."""
    rest = dict(flags)
    config = rest.pop("config", None)
    settings = run_settings(config, rest)
    stated = config if isinstance(config, Mapping) else read_toml(config) if config else {}
    fixed = {name for name, _ in _dotted(merge(stated, rest))}
    if any(name.startswith("encoder.config.") for name in fixed):
        fixed.add("model")
    is_usual = settings.preset == "default" and settings.policy.style == "banded"
    left = {
        name: values
        for name, values in (DEFAULT_SPACE if is_usual else PRESET_SPACE).items()
        if name not in fixed and not (settings.model == NO_ENCODER and name.startswith("encoder."))
    }
    if not left:
        raise SettingsError("Every setting that a sweep varies by default is fixed. Give --vary.")
    return left


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and not value.keys() & {"low", "high"}:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _dimension(name: str, values: Any, check: Callable[[str, Any], None]) -> Range | list[Any]:
    if name in ("test_from", "test_to", "config"):
        raise SettingsError(f"A sweep cannot vary {name}: all trials are scored on the same bars.")
    if isinstance(values, str):
        values = _parsed(values)
    if not isinstance(values, Mapping):
        choices = list(values) if isinstance(values, Sequence) else []
        if not choices:
            raise SettingsError(f"Give {name} a list of values, or a range such as 3..12.")
        for choice in choices:
            check(name, choice)
        return choices
    try:
        span = build(Range, values)
    except SettingsError as error:
        raise SettingsError(f"The range of {name} is not two numbers. {error}") from error
    if span.low >= span.high or (span.log and span.low <= 0):
        raise SettingsError(
            f"The range of {name} is {span}; it must rise, and from above 0 if log."
        )
    try:
        check(name, span.low)
    except SettingsError:
        # A setting that counts refuses a float. Any other fault shows again below.
        if not (span.low.is_integer() and span.high.is_integer()):
            raise
        span = build(Range, span, {"is_whole": True})
    for end in (span.low, span.high):
        check(name, int(end) if span.is_whole else end)
    return span


def _parsed(text: str) -> Mapping[str, Any] | list[Any]:
    low, is_range, high = text.strip().removesuffix(":log").partition("..")
    if is_range:
        return {"low": _value(low), "high": _value(high), "log": text.strip().endswith(":log")}
    return [_value(each) for each in text.split(",") if each.strip()]


def _value(text: str) -> Any:
    """As TOML reads it; a bare word is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def _drawn(trial: Any, name: str, values: Range | Sequence[Any]) -> Any:
    if not isinstance(values, Range):
        return values[trial.suggest_categorical(name, range(len(values)))]
    if values.is_whole:
        return trial.suggest_int(name, int(values.low), int(values.high), log=values.log)
    # Short, so that the best settings can be typed again exactly.
    value = float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")
    return min(max(value, values.low), values.high)
