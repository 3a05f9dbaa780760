"""Errors that the user can mend. Each says what was found, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class ForetickError(Exception):
    """The command line prints these as one message and exits with 2."""


class DataError(ForetickError, ValueError):
    """A file or table that cannot be read, or cannot be used for this job."""


class SettingsError(ForetickError, ValueError):
    """A flag, argument or setting that is unknown or out of range."""


class StorageError(ForetickError):
    """A stored file or folder that cannot be opened, or must not be overwritten."""


class TrainingError(ForetickError):
    """Training that cannot go on."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> SettingsError:
    """The error for a name that is not among `known`, with the likeliest one."""
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return SettingsError(f"There is no {kind} {name!r}. {advice}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ForetickError(
            f'This needs the package {module}. In foretick\'s folder, run: pip install ".[{extra}]"'
        ) from error
