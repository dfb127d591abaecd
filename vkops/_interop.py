"""NumPy's functions on tensors: each runs as an op, or raises. None copies to the host."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vkops import linalg
from vkops._arguments import ARGUMENT_CURES
from vkops._errors import DTypeError
from vkops._ops import (
    algebra,
    arranging,
    elementwise,
    indexing,
    layout,
    namespace,
    numerics,
    numpy_rules,
    products,
    reduce,
    scan,
    sort,
    statistics,
)
from vkops._ops.core import device_of
from vkops._ops.indexing import getitem as getitem
from vkops._ops.indexing import setitem as setitem
from vkops._ops.namespace import names
from vkops._tensor import Tensor

_Function = Callable[..., Any]

_OPS: dict[str, _Function] = {
    name: getattr(family, name)
    for family in (elementwise, layout, products, reduce, scan, sort, statistics)
    for name in family.__all__
}
_OPS |= {
    name: getattr(family, name)
    for family in (algebra, arranging, indexing, numerics)
    for name in family.__all__
}
_OPS |= {f"linalg.{name}": getattr(linalg, name) for name in linalg.__all__}
_OPS |= {name: getattr(namespace, name) for name in namespace.__all__ if name not in vars(names)}
_ALIASES = {"amax": "max", "amin": "min", "around": "round"}
_ALIASES |= {"degrees": "rad2deg", "radians": "deg2rad"}
_OPS |= {alias: _OPS[name] for alias, name in _ALIASES.items()}
_OPS |= {name: getattr(numpy_rules, name) for name in numpy_rules.__all__}

# By identity, so that aliases such as np.mod are found and another library's ufuncs are not.
_UFUNCS = {
    getattr(np, name): op for name, op in _OPS.items() if type(getattr(np, name, None)) is np.ufunc
}

# The names of each function's positional arguments. NumPy 2.0 cannot tell them for its C functions.
_POSITIONALS = {
    **dict.fromkeys(("sum", "prod"), "a axis dtype out keepdims initial where"),
    **dict.fromkeys(("var", "std"), "a axis dtype out ddof keepdims"),
    **dict.fromkeys(("cumsum", "cumprod"), "a axis dtype out"),
    **dict.fromkeys(("cumulative_sum", "cumulative_prod"), "x"),
    **dict.fromkeys(("nonzero", "flatnonzero", "argwhere"), "a"),
    **dict.fromkeys(("sort", "argsort"), "a axis kind order"),
    "count_nonzero": "a axis",
    "diff": "a n axis prepend append",
    "searchsorted": "a v side sorter",
    "unique": "ar return_index return_inverse return_counts axis",
    **dict.fromkeys(("unique_all", "unique_counts", "unique_inverse", "unique_values"), "x"),
    "isin": "element test_elements assume_unique invert",
    "bincount": "x weights minlength",
    "histogram": "a bins range density weights",
    "median": "a axis out overwrite_input keepdims",
    **dict.fromkeys(("quantile", "percentile"), "a q axis out overwrite_input method keepdims"),
    **dict.fromkeys(("nansum", "nanmean"), "a axis dtype out keepdims initial where"),
    **dict.fromkeys(("nanmax", "nanmin"), "a axis out keepdims initial where"),
    "mean": "a axis dtype out keepdims",
    **dict.fromkeys(("max", "min", "amax", "amin"), "a axis out keepdims initial where"),
    **dict.fromkeys(("any", "all"), "a axis out keepdims"),
    **dict.fromkeys(("argmax", "argmin"), "a axis out"),
    **dict.fromkeys(("round", "around"), "a decimals out"),
    **dict.fromkeys(("zeros", "ones", "empty"), "shape dtype order"),
    **dict.fromkeys(("zeros_like", "ones_like", "empty_like"), "a dtype order subok shape"),
    **dict.fromkeys(("concatenate", "stack"), "arrays axis out"),
    **dict.fromkeys(("squeeze", "expand_dims"), "a axis"),
    **dict.fromkeys(("isclose", "allclose"), "a b rtol atol equal_nan"),
    **dict.fromkeys(("real", "imag"), "val"),
    "array_equal": "a1 a2 equal_nan",
    "arange": "start stop step dtype",
    "astype": "x dtype",
    "broadcast_to": "array shape subok",
    "clip": "a a_min a_max out",
    "copy": "a order subok",
    "eye": "N M k dtype order",
    "flip": "m axis",
    "identity": "n dtype",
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
    # "*" passes them all on as they are.
    **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays"), "*"),
    **dict.fromkeys(("einsum", "gradient", "ix_", "meshgrid"), "*"),
    **dict.fromkeys(("hstack", "vstack", "dstack", "column_stack"), "tup"),
    **dict.fromkeys(("fliplr", "flipud", "matrix_transpose", "unstack"), "m"),
    **dict.fromkeys(("tril", "triu", "diag"), "m k"),
    **dict.fromkeys(("dot", "inner", "outer", "vdot"), "a b out"),
    **dict.fromkeys(("diagonal", "trace"), "a offset axis1 axis2 dtype out"),
    "append": "arr values axis",
    "array": "object dtype",
    "array_split": "ary indices_or_sections axis",
    "average": "a axis weights returned",
    **dict.fromkeys(("convolve", "correlate"), "a v mode"),
    **dict.fromkeys(("hsplit", "vsplit"), "ary indices_or_sections"),
    **dict.fromkeys(("nanstd", "nanvar"), "a axis dtype out ddof keepdims"),
    **dict.fromkeys(("partition", "argpartition"), "a kth axis kind order"),
    **dict.fromkeys(("setdiff1d", "union1d"), "ar1 ar2 assume_unique"),
    "delete": "arr obj axis",
    "digitize": "x bins right",
    "insert": "arr obj values axis",
    "kron": "a b",
    "select": "condlist choicelist default",
    "corrcoef": "x y rowvar bias ddof",
    "cov": "m y rowvar bias ddof fweights aweights",
    "fill_diagonal": "a val wrap",
    "interp": "x xp fp left right period",
    "nan_to_num": "x copy nan posinf neginf",
    "ptp": "a axis out keepdims",
    "trapezoid": "y x dx axis",
    "unravel_index": "indices shape order",
    "cross": "a b axisa axisb axisc axis",
    "put_along_axis": "arr indices values axis",
    "repeat": "a repeats axis",
    "roll": "a shift axis",
    "rot90": "m k axes",
    "take_along_axis": "arr indices axis",
    "tensordot": "a b axes",
    **{f"linalg.{name}": "a b" for name in ("cross", "matmul", "outer", "tensordot", "vecdot")},
    **{f"linalg.{name}": "x" for name in ("diagonal", "matrix_transpose", "trace")},
    **{f"linalg.{name}": "x ord axis keepdims" for name in ("norm", "matrix_norm", "vector_norm")},
    "linalg.matrix_power": "a n",
}
_FUNCTIONS = {
    operator.attrgetter(name)(np): (_OPS[name], text.split())
    for name, text in _POSITIONALS.items()
    if hasattr(np, name.partition(".")[0])  # NumPy 2.0 lacks a few
}
_RENAMED = {
    **dict.fromkeys(("a", "A", "arr", "array", "ary", "m"), "x"),
    **{
        "tup": "arrays",
        "object": "data",
        "val": "x",
        "a1": "a",
        "a2": "b",
        "N": "n_rows",
        "M": "n_cols",
    },
    **{"a_min": "min", "a_max": "max", "newshape": "shape", "v": "values"},
    **{"ar": "x", "element": "x", "test_elements": "values"},
    **{"ar1": "a", "ar2": "b", "obj": "index"},
}

# Values of arguments that an op lacks, which ask for what it does anyway.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "casting": ("same_kind",),
    "copy": (None, True, False),  # tensors are values, so a copy cannot be told from a view
    "device": (None,),
    "dtype": (None,),
    "order": (None, "C", "K", "A"),
    "out": (None,),
    "subok": (True, False),
    "where": (True,),
    **dict.fromkeys(("assume_unique", "overwrite_input", "sorted"), (True, False)),
    **dict.fromkeys(("kind", "weights"), (None,)),
}
_NO_VALUE = inspect.signature(np.sum).parameters["keepdims"].default

_READ_NO_VALUES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.common_type),
    *(np.iscomplexobj, np.isrealobj),
}

_ON_THE_HOST = "call it on tensor.numpy() to run it on the host"
_NEAREST_OPS = {"logical_and.reduce": "all", "logical_or.reduce": "any"}


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if _has_foreign(map(type, args), "__array_ufunc__"):
        return NotImplemented
    if (ufunc, method) == (np.add, "at"):
        return indexing.add_at(*args)
    if method != "__call__":
        if found := getattr(_UFUNCS.get(ufunc), method, None):
            return found(*args, **_keywords(f"{ufunc.__name__}.{method}", found, kwargs))
        raise _missing(f"{ufunc.__name__}.{method}")
    if ufunc not in _UFUNCS:
        raise _missing(ufunc.__name__)
    op = _UFUNCS[ufunc]
    keywords = _keywords(ufunc.__name__, op, kwargs)
    if keywords.get("dtype") is not None:
        args = numpy_rules.cast_operands(ufunc, args, keywords["dtype"])
    return op(*args, **keywords)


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
    if positionals == ["*"]:
        return op(*args, **_keywords(name, op, kwargs))
    keywords = _keywords(name, op, {**dict(zip(positionals, args, strict=False)), **kwargs})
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
        own = key if key in _parameters(op) else _RENAMED.get(key, key)
        if own in keywords:
            raise DTypeError(f"NumPy's {name} got {key}= under two names; give one")
        if own in _parameters(op):
            keywords[own] = value
        elif not (isinstance(value, str | bool | None) and value in _HARMLESS.get(key, ())):
            cure = ARGUMENT_CURES.get(key, "leave it out")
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
