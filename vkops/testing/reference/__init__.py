"""A NumPy reference for every op, with the op's name and arguments.

They take and return arrays, and `Quantized` where the op takes or returns a quantized tensor. An op
that assigns to a tensor returns a changed copy here. For most of NumPy's functions the reference is
NumPy's own.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from types import SimpleNamespace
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
_LINALG = [name for name in dir(vkops.linalg) if name in np.linalg.__all__]
_STATEMENTS = "default_rng", "getitem", "setitem"


def __getattr__(name: str) -> Callable[..., Any]:
    op = getattr(vkops, name, None) if name[0] != "_" else None
    own = op.__name__ if inspect.isfunction(op) else name if name in _STATEMENTS else ""
    if own not in _WRITTEN and not hasattr(np, own):
        raise AttributeError(f"there is no op {name!r} with a reference")
    found: Callable[..., Any] = _WRITTEN.get(own) or _from_numpy(getattr(np, own))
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


def _as_arrays(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_arrays, value))
    return np.array(value) if isinstance(value, np.ndarray | np.generic | bool) else value


linalg = SimpleNamespace(**{name: _from_numpy(getattr(np.linalg, name)) for name in _LINALG})
for _name in ("add", "multiply", "maximum", "minimum"):
    _WRITTEN[_name].at = _manipulation.on_copy(getattr(np, _name).at)
