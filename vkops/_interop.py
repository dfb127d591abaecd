"""NumPy's functions on tensors: each runs as the op of its name, or raises.

It also hands `Tensor` the ops that only its methods offer.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import ARGUMENT_HINTS
from vkops._dtypes import BOOL, INT8, DType, as_dtype, kind_of
from vkops._errors import DTypeError
from vkops._ops.creation.from_data import view as view
from vkops._ops.creation.from_data import with_quant as with_quant
from vkops._ops.decorators import OUTPUT_KEYWORDS, MaskedOutput, parameters_of, ufunc
from vkops._ops.indexing.assignment import set_flat as set_flat
from vkops._ops.indexing.assignment import setitem as setitem
from vkops._ops.indexing.getitem import getitem as getitem
from vkops._ops.manipulation.windows import sliding_window_view
from vkops._ops.operands import device_of, holds_tensors, host_array
from vkops._ops.views import copy_on_write as copy_on_write
from vkops._ops.views import in_one_run as in_one_run
from vkops._tensor import Tensor

_Function = Callable[..., Any]

# Values of arguments that an op lacks, which ask for what it does anyway. So does NumPy's default.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "copy": (None, True),
    "order": (None, "C", "K", "A"),
    **dict.fromkeys(("device", "dtype", "kind", "weights"), (None,)),
    **dict.fromkeys(("assume_unique", "overwrite_input", "sorted", "subok"), (True, False)),
}
_READ_NO_VALUES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.common_type),
    *(np.iscomplexobj, np.isrealobj),
}
_ON_THE_HOST = "call it on tensor.numpy() to run it on the host"
_NEAREST_OPS = {
    "logical_and.reduce": "use vk.all",
    "logical_or.reduce": "use vk.any",
    "resize": "vk.resize resamples images; to repeat elements, use vk.tile",
}


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if _has_foreign(map(type, (*args, *kwargs.get("out", ()))), "__array_ufunc__"):
        return NotImplemented
    name, found = ufunc.__name__, _op_for(ufunc)
    if method != "__call__":
        name, found = f"{name}.{method}", getattr(found, method, None)
    if found is None:
        raise _missing(name)
    keywords = _keywords(name, found, kwargs) if kwargs else {}
    if keywords.get("dtype") is not None:
        args = _cast_operands(name, args, keywords["dtype"])
    return found(*args, **keywords)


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
    if (found := _op_for(function)) is None:
        raise _missing(function.__name__)
    if names := _positional(function):
        args, kwargs = (), {**dict(zip(names, args, strict=False)), **kwargs}
    keywords, ours = _keywords(function.__name__, found, kwargs, function), parameters_of(found)
    if "device" in ours and "x" not in ours and keywords.get("device") is None:
        keywords["device"] = device_of(tensor)  # as in np.zeros(3, like=tensor)
    return found(*args, **keywords)


@functools.cache
def _op_for(function: _Function) -> _Function | None:
    """It goes by identity too, so that another library's function of that name is not found."""
    name = function.__name__
    if function in _NUMPYS_MEANING:
        return _NUMPYS_MEANING[function]
    if getattr(np, name, None) is function:
        return getattr(ops, name, None)
    for module in ("linalg", "fft"):
        if getattr(getattr(np, module), name, None) is function:
            return getattr(getattr(ops, module), name, None)
    return None


@functools.cache
def _positional(function: _Function) -> tuple[str, ...]:
    """The names of its arguments by place; none if it takes any number."""
    parameters = parameters_of(function).values()
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return ()
    return tuple(each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)


@functools.cache
def _by_place(function: _Function, found: _Function) -> Mapping[str, str]:
    """The op's name for the argument in each place of NumPy's function."""
    ours = parameters_of(found).values()
    names = (each.name for each in ours if each.kind is each.POSITIONAL_OR_KEYWORD)
    return dict(zip(parameters_of(function), names, strict=False))


def _keywords(
    name: str, found: _Function, given: Mapping[str, Any], function: _Function | None = None
) -> dict[str, Any]:
    """NumPy's arguments as the op's, by name or else by place. Any other must change nothing."""
    ours, keywords = parameters_of(found), {}
    theirs = parameters_of(function) if function else {}
    by_place = _by_place(function, found) if function else {}
    for key, value in given.items():
        own = (
            key
            if key in ours or key in _HARMLESS or key in OUTPUT_KEYWORDS
            else by_place.get(key, key)
        )
        is_default = key in theirs and value is theirs[key].default
        if is_default and (own not in ours or value is parameters_of(np.sum)["keepdims"].default):
            continue
        if own in keywords:
            raise DTypeError(f"NumPy's {name} got {key}= under two names; give one")
        if own in ours or own in OUTPUT_KEYWORDS:
            keywords[own] = value
        elif not _is_harmless(name, key, value):
            hint = ARGUMENT_HINTS.get(key, "leave it out")
            raise DTypeError(
                f"NumPy's {name} cannot take {key}= on tensors: {hint}; or {_ON_THE_HOST}"
            )
    return keywords


def _is_harmless(name: str, key: str, value: Any) -> bool:
    if key == "order" and name in ("ravel", "reshape"):  # there it is the order of the elements
        return value in (None, "C")
    return isinstance(value, str | bool | None) and value in _HARMLESS.get(key, ())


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


def _missing(name: str) -> DTypeError:
    nearest = f"{_NEAREST_OPS[name]}, or " if name in _NEAREST_OPS else ""
    return DTypeError(f"NumPy's {name} does not run on tensors; {nearest}{_ON_THE_HOST}")


def _cast_operands(name: str, operands: Sequence[Any], dtype: DTypeLike) -> list[Any]:
    """A ufunc's `dtype` is that of its operands, where an op's is only that of its result."""
    wanted = as_dtype(dtype)
    if any(getattr(x, "quant", None) for x in operands):
        return list(operands)
    return [_cast(name, x, wanted) for x in operands]


def _cast(name: str, x: Any, dtype: DType) -> Any:
    is_scalar = type(x) in (int, float, complex)  # Python's, which has no dtype of its own
    x = x if is_scalar or isinstance(x, Tensor) else np.asanyarray(x)
    own = np.result_type(x, dtype) if is_scalar else x.dtype
    if not np.can_cast(own, dtype, "same_kind"):
        raise DTypeError(f"NumPy's {name} does not cast {own} to {dtype}; convert it with astype")
    if is_scalar:
        return host_array(x, dtype)
    return x if np.can_cast(own, dtype) else x.astype(dtype)


@ufunc
def conj(x: Tensor, **output: Unpack[MaskedOutput]) -> Tensor:
    """NumPy's has no form for bools."""
    return x.astype(INT8) if x.dtype == BOOL else x.conj()


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    """Text and objects stay arrays. matplotlib passes those beside its data."""
    is_data = [
        isinstance(x, Tensor) or holds_tensors(x) or kind_of(np.asarray(x).dtype) for x in arrays
    ]
    hollow = (
        x if yes else np.zeros(np.shape(x), bool) for x, yes in zip(arrays, is_data, strict=True)
    )
    found = zip(arrays, is_data, ops.broadcast_arrays(*hollow), strict=True)
    return tuple(own if yes else np.broadcast_to(x, own.shape) for x, yes, own in found)


# Where NumPy's function means something other than the op of its name.
_NUMPYS_MEANING: dict[_Function, _Function | None] = {
    np.broadcast_arrays: broadcast_arrays,
    np.conj: conj,
    np.resize: None,
    np.lib.stride_tricks.sliding_window_view: sliding_window_view,
}
