"""A NumPy reference for every op, with the op's name and arguments.

They take and return arrays, and `Quantized` where the op takes or returns a quantized tensor. An op
that assigns to a tensor returns a changed copy here. For most of NumPy's functions the reference is
NumPy's own.
"""

import builtins  # as the references are kept here, `any` among them
import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import vkops
from vkops.testing.reference import (
    _creation,
    _images,
    _logic,
    _manipulation,
    _math,
    _networks,
    _products,
    _random,
    _reductions,
    _sorting,
    _statistics,
)

_TOPICS = _creation, _images, _logic, _manipulation, _math, _networks, _products, _random
_WRITTEN = {
    name: value
    for topic in (*_TOPICS, _reductions, _sorting, _statistics)
    for name, value in vars(topic).items()
}
_STATEMENTS = "default_rng", "getitem", "setitem"


def __getattr__(name: str) -> Callable[..., Any]:
    op = getattr(vkops, name, None) if name[0] != "_" else None
    own = op.__name__ if inspect.isfunction(op) else name if name in _STATEMENTS else ""
    if own not in _WRITTEN and not hasattr(np, own):
        raise AttributeError(f"there is no op {name!r} with a reference")
    found: Callable[..., Any] = _WRITTEN.get(own) or _from_numpy(getattr(np, own))
    if own in _WRITTEN and hasattr(np, own):
        found = _with_complex_form(found, own)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return [name for name in (*dir(vkops), *_STATEMENTS) if hasattr(sys.modules[__name__], name)]


def _from_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def reference(*args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            return _as_arrays(function(*args, **kwargs))

    return reference


@functools.cache  # so that an op's other names have the same reference
def _with_complex_form(written: Callable[..., Any], name: str) -> Callable[..., Any]:
    """For complex operands, NumPy's own function is the reference."""

    @functools.wraps(written)
    def reference(*args: Any, **kwargs: Any) -> Any:
        is_complex = builtins.any(isinstance(x, np.ndarray) and x.dtype.kind == "c" for x in args)
        return (_from_numpy(getattr(np, name)) if is_complex else written)(*args, **kwargs)

    return reference


def _as_arrays(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_arrays, value))
    return np.array(value) if isinstance(value, np.ndarray | np.generic | bool) else value


def _like_numpys(module: ModuleType) -> SimpleNamespace:
    found = {name: getattr(module, name) for name in module.__all__ if name.islower()}
    return SimpleNamespace(**{name: _from_numpy(each) for name, each in found.items()})


fft, linalg = _like_numpys(np.fft), _like_numpys(np.linalg)
for _name in ("add", "multiply", "maximum", "minimum"):
    _WRITTEN[_name].at = _manipulation.on_copy(getattr(np, _name).at)
