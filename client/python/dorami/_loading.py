"""Finds a shipped function again, on the worker."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ._errors import ShippingError

_SCRIPT_MODULE = "__dorami_script__"
_GUARD = 'put what only the submitting side should run under `if __name__ == "__main__":`'

_is_loading = False
_cut_short: set[ModuleType] = set()


class _ScriptEnds(BaseException):
    pass


def stop_if_loading() -> None:
    """Ends a script that has no main guard where it turns to the cluster, so that it submits nothing from a worker."""
    if _is_loading:
        raise _ScriptEnds


def _run_module(place: str) -> ModuleType:
    global _is_loading
    if "/" in place:
        sys.argv[:] = [place]
        sys.path.insert(0, os.path.dirname(os.path.abspath(place)))
        loader = importlib.machinery.SourceFileLoader(_SCRIPT_MODULE, os.path.normpath(place))
        spec = importlib.util.spec_from_loader(_SCRIPT_MODULE, loader)
    elif place in sys.modules:
        return sys.modules[place]
    else:
        spec = importlib.util.find_spec(place)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"No module named {place!r}")
    # Finding a module imports its package, which may import the module.
    if spec.name in sys.modules:
        return sys.modules[spec.name]
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _is_loading = True
    try:
        spec.loader.exec_module(module)
    except _ScriptEnds:
        _cut_short.add(module)
    finally:
        _is_loading = False
    return module


def load(target: str) -> Callable[..., Any]:
    """`target` is "module:name" or "./script:name"."""
    place, _, name = target.rpartition(":")
    try:
        module = _run_module(place)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        advice = "ship it with `files`, or install it there" if isinstance(error, ImportError) else _GUARD
        raise ShippingError(f"{place} failed to load on the worker ({error!r}): {advice}") from None
    try:
        function: Any = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        why = f" before it first uses the cluster: {_GUARD}" if module in _cut_short else ""
        raise ShippingError(f"{place} defines no '{name}'{why}") from None
    if not callable(function):
        raise ShippingError(f"{target} is not a function")
    return function  # type: ignore[no-any-return]
