"""How the tester is compiled: plain functions, gathered into a few kernels cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_COMPILED_MODULES = ("books", "compiled", "fills", "money", "planner", "step", "terms")
# Kernels allocate nothing, and counting references to their arrays would cost more than the
# arithmetic. numpy's error model spares a test before each division.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def jitable(function: F) -> F:
    """Plain Python when Python calls it, and compiled when a kernel does."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: F) -> F:
    """`jitable`, for code that runs on every bar."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class Kernel:
    """A function that is compiled, or loaded from disk, for the arguments of its first call.

    Later arguments are not checked, since numba's check takes longer than a step: they must have
    the same types. Arrays may have any strides, so a frame's columns are read without a copy.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.run: Callable[..., Any] = self._compile_and_run

    def _compile_and_run(self, *arguments: Any) -> Any:
        # numba names its cache after the function and watches only that function's file.
        self._function.__qualname__ = f"{self._function.__name__}_{_source_digest()}"
        self._dispatcher = numba.njit(cache=True, **_OPTIONS)(self._function)
        self.run = self._dispatcher.compile(tuple(map(_type_of, arguments)))
        return self.run(*arguments)


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([_type_of(part) for part in value], type(value))
    kind = numba.typeof(value)
    is_array = isinstance(kind, numba.types.Array)
    return kind.copy(layout="A", readonly=False) if is_array else kind


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for name in _COMPILED_MODULES:
        digest.update(Path(__file__).with_name(f"{name}.py").read_bytes())
    return digest.hexdigest()[:12]
