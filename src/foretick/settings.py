"""Typed, frozen settings, built from TOML files, flags or keyword arguments."""

import math
import tomllib
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from foretick.errors import SettingsError, unknown_name

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every group of settings. Ranges are checked by `build`."""


S = TypeVar("S", bound=Settings)

_type_info: Callable[[Any], msgspec.inspect.Type] = cache(msgspec.inspect.type_info)


def build(kind: type[S], *layers: Mapping[str, Any] | Settings) -> S:
    """Make `kind` from layers of values. Later layers win; None means "not given"."""
    values: dict[str, Any] = {}
    for layer in layers:
        values = merge(values, to_dict(layer))
    _check(_type_info(kind), values)
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        where = f"the setting `{place}" if place else "the settings"
        raise SettingsError(f"Check {where}: {problem.rstrip('.')}.") from error


def to_dict(settings: Mapping[str, Any] | Settings) -> dict[str, Any]:
    """Settings as plain values, fit for JSON."""
    return msgspec.to_builtins(settings, enc_hook=_plain)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, Mapping) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{fspath(path)} is not a TOML file in UTF-8: {error}.") from error
    except OSError as error:
        raise SettingsError(f"Cannot read {fspath(path)}: {error.strerror}.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    raise SettingsError(f"A setting cannot hold a {type(value).__name__}.")


def _check(kind: msgspec.inspect.Type, values: Mapping[str, Any]) -> None:
    """Refuse what msgspec lets through (inf, nan) or explains poorly (a misspelt key)."""
    if not isinstance(kind, msgspec.inspect.StructType):
        return
    fields = {field.name: field.type for field in kind.fields}
    for key, value in values.items():
        if key not in fields:
            raise unknown_name("setting", key, fields)
        if isinstance(value, float) and not math.isfinite(value):
            raise SettingsError(f"The setting `{key}` is {value}; it must be a finite number.")
        if isinstance(value, Mapping):
            _check(fields[key], value)
