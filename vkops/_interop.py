"""NumPy's functions on tensors: each runs as an op, or raises. None copies to the host."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vkops._errors import DTypeError
from vkops._ops import elementwise, layout, products, reduce
from vkops._ops.core import device_of
from vkops._ops.layout import getitem as getitem
from vkops._tensor import Tensor

_Function = Callable[..., Any]

_OPS: dict[str, _Function] = {
    name: getattr(family, name)
    for family in (elementwise, layout, products, reduce)
    for name in family.__all__
}
_ALIASES = {"amax": "max", "amin": "min", "around": "round", "rint": "round"}
_OPS |= {alias: _OPS[name] for alias, name in _ALIASES.items()}
_OPS |= {"ravel": lambda x: x.ravel(), "positive": lambda x: x}

# By identity, so that aliases such as np.mod are found and another library's ufuncs are not.
_UFUNCS = {
    getattr(np, name): op for name, op in _OPS.items() if type(getattr(np, name, None)) is np.ufunc
}

# The names of each function's positional arguments. NumPy 2.0 cannot tell them for its C functions.
_POSITIONALS = {
    "sum": "a axis dtype out keepdims initial where",
    "mean": "a axis dtype out keepdims",
    **dict.fromkeys(("max", "min", "amax", "amin"), "a axis out keepdims initial where"),
    **dict.fromkeys(("any", "all"), "a axis out keepdims"),
    **dict.fromkeys(("argmax", "argmin"), "a axis out"),
    **dict.fromkeys(("round", "around"), "a decimals out"),
    **dict.fromkeys(("zeros", "ones"), "shape dtype order"),
    **dict.fromkeys(("zeros_like", "ones_like"), "a dtype order subok shape"),
    **dict.fromkeys(("concatenate", "stack"), "arrays axis out"),
    **dict.fromkeys(("squeeze", "expand_dims"), "a axis"),
    "arange": "start stop step dtype",
    "astype": "x dtype",
    "broadcast_to": "array shape subok",
    "clip": "a a_min a_max out",
    "copy": "a order subok",
    "flip": "m axis",
    "full": "shape fill_value dtype order",
    "full_like": "a fill_value dtype order subok shape",
    "moveaxis": "a source destination",
    "pad": "array pad_width mode",
    "ravel": "a order",
    "reshape": "a shape order",
    "split": "ary indices_or_sections axis",
    "swapaxes": "a axis1 axis2",
    "take": "a indices axis out mode",
    "tile": "A reps",
    "transpose": "a axes",
    "where": "condition x y",
}
_FUNCTIONS = {getattr(np, name): (_OPS[name], text.split()) for name, text in _POSITIONALS.items()}
_RENAMED = {
    **dict.fromkeys(("a", "A", "array", "ary", "m"), "x"),
    **{"a_min": "min", "a_max": "max", "newshape": "shape"},
}

# Values of arguments that an op lacks, which ask for what it does anyway.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "casting": ("same_kind",),
    "copy": (None, True, False),  # a tensor is immutable, so a copy cannot be told from a view
    "device": (None,),
    "dtype": (None,),
    "mode": ("raise",),
    "order": (None, "C", "K", "A"),
    "out": (None,),
    "subok": (True, False),
    "where": (True,),
}
_NO_VALUE = inspect.signature(np.sum).parameters["keepdims"].default

_READ_NO_VALUES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.common_type),
    *(np.iscomplexobj, np.isrealobj),
}

_ON_THE_HOST = "call it on tensor.numpy() to run it on the host"
_ARGUMENT_CURES = {
    "out": "tensors are immutable, so use the result, as in `a = a + t` for `a += t`",
    "where": "choose with vk.where",
    "dtype": "convert with astype",
    "order": "tensors are row-major, so use vk.transpose",
}
_NEAREST_OPS = {
    **{"add.reduce": "sum", "maximum.reduce": "max", "minimum.reduce": "min"},
    **{"logical_and.reduce": "all", "logical_or.reduce": "any"},
    **dict.fromkeys(("dot", "inner", "tensordot", "einsum"), "matmul"),
    **dict.fromkeys(("hstack", "vstack", "dstack", "append"), "concatenate"),
    "empty_like": "zeros_like",
}


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if _has_foreign(map(type, args), "__array_ufunc__"):
        return NotImplemented
    if method != "__call__":
        raise _missing(f"{ufunc.__name__}.{method}")
    if ufunc not in _UFUNCS:
        raise _missing(ufunc.__name__)
    op = _UFUNCS[ufunc]
    return op(*args, **_keywords(ufunc.__name__, op, kwargs))


def call_function(
    tensor: Tensor,
    function: _Function,
    types: Iterable[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    if _has_foreign(types, "__array_function__"):
        return NotImplemented
    if function in _READ_NO_VALUES:
        return function(*map(_hollow, args), **{k: _hollow(v) for k, v in kwargs.items()})
    name = function.__name__
    if function not in _FUNCTIONS:
        raise _missing(name)
    op, positionals = _FUNCTIONS[function]
    keywords = _keywords(name, op, {**dict(zip(positionals, args, strict=False)), **kwargs})
    if function is np.where and len(keywords) < 3:
        raise DTypeError(f"NumPy's where needs both x and y to run on a device; or {_ON_THE_HOST}")
    if "device" in _parameters(op) and keywords.get("device") is None and "x" not in keywords:
        keywords["device"] = device_of(tensor)  # as in np.zeros(3, like=tensor)
    return op(**keywords)


def _has_foreign(types: Iterable[type], protocol: str) -> bool:
    """Whether another library's array takes part, which should have its turn to answer."""
    return any(
        kind is not Tensor and not issubclass(kind, np.ndarray) and hasattr(kind, protocol)
        for kind in types
    )


def _hollow(value: Any) -> Any:
    """For a tensor, an array of its shape and dtype that takes no memory."""
    if isinstance(value, Tensor):
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)
    return value


@functools.cache
def _parameters(op: _Function) -> frozenset[str]:
    return frozenset(inspect.signature(op).parameters)


def _keywords(name: str, op: _Function, given: Mapping[str, Any]) -> dict[str, Any]:
    """NumPy's arguments as the op's. One that the op lacks must make no difference."""
    keywords = {}
    for key, value in given.items():
        if value is _NO_VALUE:
            continue
        if _RENAMED.get(key, key) in _parameters(op):
            keywords[_RENAMED.get(key, key)] = value
        elif not (isinstance(value, str | bool | None) and value in _HARMLESS.get(key, ())):
            cure = _ARGUMENT_CURES.get(key, "leave it out")
            raise DTypeError(
                f"NumPy's {name} cannot take {key}= on tensors: {cure}; or {_ON_THE_HOST}"
            )
    return keywords


def _missing(name: str) -> DTypeError:
    cure = _ON_THE_HOST
    if name in _NEAREST_OPS:
        cure = f"use vk.{_NEAREST_OPS[name]}, or {cure}"
    if name == "resize":
        cure = f"vk.resize resamples images; to repeat elements, use vk.tile, or {cure}"
    return DTypeError(f"NumPy's {name} does not run on tensors; {cure}")
