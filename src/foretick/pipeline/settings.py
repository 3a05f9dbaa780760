"""A run's settings, from presets, a TOML file and flags, in that order."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from foretick.agent.settings import (
    NO_ENCODER,
    EncoderSettings,
    PolicySettings,
    preset_layer,
    whole_config,
)
from foretick.errors import SettingsError, unknown_name
from foretick.market.bars import parse_moment
from foretick.models.registry import PRESET_NAMES
from foretick.settings import Count, Settings, build, merge, read_toml, to_dict
from foretick.storage import TIME_FORMAT, PathLike
from foretick.trading.settings import POLICY_LIMITS, AccountSettings, Limits, split_flags

DEFAULT_MODEL = "psformer"
_DATES = ("train_from", "test_from", "test_to")


class RunSettings(Settings, frozen=True):
    model: str = DEFAULT_MODEL
    preset: str = "default"
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    # A cap on the optimiser steps of each stage.
    steps: Count | None = None
    train_from: str | None = None
    test_from: str | None = None
    test_to: str | None = None
    account: AccountSettings = AccountSettings()
    limits: Limits = POLICY_LIMITS
    encoder: EncoderSettings = EncoderSettings()
    policy: PolicySettings = PolicySettings()


def run_settings(
    config: PathLike | Mapping[str, Any] | None, flags: Mapping[str, Any]
) -> RunSettings:
    """In both, the account's settings and the limits may stand at the top or in their tables."""
    stated = config if isinstance(config, Mapping) else read_toml(config) if config else {}
    given = merge(_in_tables(stated), _in_tables(flags))
    for key in given.keys() - set(RunSettings.__struct_fields__):
        groups = (RunSettings, AccountSettings, Limits)
        raise unknown_name("setting", key, (n for group in groups for n in group.__struct_fields__))
    for key in _DATES:
        if key in given:
            flag = f"--{key.replace('_', '-')}"
            given[key] = parse_moment(given[key], flag).strftime(TIME_FORMAT)
    model = given["model"] = str(given.get("model", DEFAULT_MODEL)).strip().lower()
    if (preset := given.get("preset", "default")) not in PRESET_NAMES:
        raise unknown_name("preset", str(preset), PRESET_NAMES)
    settings = build(RunSettings, {"limits": POLICY_LIMITS}, preset_layer(model, preset), given)
    if model == NO_ENCODER:
        if settings.policy.style == "article":
            raise SettingsError("The articles' agent reads only an encoder; choose a --model.")
        return settings
    if settings.encoder.learns_from_policy and settings.policy.style != "article":
        raise SettingsError("`learns_from_policy` needs the articles' agent: use --preset article.")
    config = to_dict(whole_config(model, settings.encoder.config))
    return build(RunSettings, settings, {"encoder": {"config": config}})


def _in_tables(values: Mapping[str, Any]) -> dict[str, Any]:
    account, limits, rest = split_flags(values)
    return merge(rest, {"account": account, "limits": limits}) if values else {}
