"""Public ops again, on small plain arrays in NumPy, for shape arithmetic.

The real op checks each call and settles its result's dtype, so only the values are worked out here.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import Activation, activation_bounds
from vkops._dtypes import FLOAT32, Array, DType, integer_range, is_float, is_integer, promote
from vkops._errors import ShapeError
from vkops._kernels.fixed_point import stored_bounds
from vkops._spec import Spec

# It takes the result's dtype, and then the op's arguments.
Compute = Callable[..., Any]


def _twin(name: str, compute: Compute) -> Callable[..., Any]:
    def on_host(
        *arguments: Any, quant: None = None, out_quant: None = None, **keywords: Any
    ) -> Any:
        status = vk.validate(getattr(vk, name), *_specs(arguments), **keywords)
        if status.output is None:
            raise ShapeError(status.reason)
        keywords.pop("dtype", None)
        if isinstance(status.output, Spec):
            dtype = status.output.dtype
            return np.asarray(compute(dtype, *arguments, **keywords)).astype(dtype)
        return compute(None, *arguments, **keywords)

    return on_host


def _specs(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_specs, value))
    return Spec(value.shape, value.dtype) if isinstance(value, np.ndarray) else value


def _as_numpy(function: Callable[..., Any]) -> Compute:
    return lambda _, *arguments, **keywords: function(*arguments, **keywords)


def _arithmetic(function: Callable[..., Any]) -> Compute:
    """Integers wrap in the result's dtype, and narrow floats are worked on in float32."""

    def compute(dtype: DType, *operands: Any, activation: Activation = None) -> Array:
        working = FLOAT32 if is_float(dtype) else dtype
        result = function(*(np.asarray(x).astype(dtype).astype(working) for x in operands))
        return _clip(working, result, *activation_bounds(activation))

    return compute


def _comparison(function: np.ufunc) -> Compute:
    def compute(_: DType, a: Any, b: Any) -> Any:
        common = np.result_type(a, b)
        if is_float(common):  # NumPy would compare an int32 with a float32 in float64
            a, b = (np.asarray(x, promote(common)) for x in (a, b))
        return function(a, b)

    return compute


def _power(a: Array, b: Array) -> Any:
    if is_float(a.dtype):
        return np.float_power(a, b)
    # Only 1 and -1 have negative powers that do not truncate to 0.
    return np.power(np.where((b < 0) & (np.abs(a) != 1), 0, a), np.where(b < 0, b % 2 + 2, b))


def _clip(dtype: DType, x: Array, low: float | None = None, high: float | None = None) -> Array:
    bounds = -np.inf if low is None else low, np.inf if high is None else high
    if not is_float(dtype):
        bounds = stored_bounds(bounds, None, dtype)
    return np.asarray(np.clip(np.asarray(x).astype(dtype), *bounds))


def _astype(dtype: DType, x: Array, _: DType, overflow: str = "wrap") -> Array:
    if not is_integer(dtype) or (not is_float(x.dtype) and overflow == "wrap"):
        return x
    lowest, highest = integer_range(dtype)
    inside = np.nan_to_num(x).astype(dtype)
    return np.where(x <= lowest, lowest, np.where(x >= highest, highest, inside))


def _fold(function: Callable[..., Any]) -> Compute:
    def compute(dtype: DType, x: Array, axis: Any = None, **options: bool) -> Any:
        is_real = is_float(x.dtype) or is_float(dtype)
        return function(x, axis, np.float64 if is_real else dtype, **options)

    return compute


def _cumulative_sum(x: Array, axis: int, dtype: DType, include_initial: bool = False) -> Array:
    return np.cumsum(np.insert(x, 0, 0, axis) if include_initial else x, axis, dtype)


def _mean(_: DType, x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    total = functools.partial(np.sum, axis=axis, dtype=np.float64, keepdims=keepdims)
    return total(x) / total(np.ones_like(x))  # np.mean would warn of no elements


def _clamped(indices: Array, size: int) -> Any:
    return np.clip(np.asarray(indices, np.int64), -size, size - 1)


def _take(x: Array, indices: Array, axis: int | None = None) -> Any:
    return np.take(x, _clamped(indices, x.size if axis is None else x.shape[axis]), axis)


def _gather_nd(x: Array, indices: Array) -> Any:
    return x[tuple(map(_clamped, np.moveaxis(indices, -1, 0), x.shape))]


def _pad(x: Array, widths: Any, mode: Any = "constant", **fill: Any) -> Any:
    return np.pad(x, widths, mode, **fill) if x.ndim else x


def _numpys(kind: Callable[[Any], Compute], names: str) -> dict[str, Compute]:
    return {name: kind(getattr(np, name)) for name in names.split()}


_COMPUTES: dict[str, Compute] = {
    **_numpys(_arithmetic, "add subtract multiply divide floor_divide remainder maximum minimum"),
    **_numpys(_arithmetic, "abs negative sign square sqrt floor ceil round"),
    **_numpys(_arithmetic, "bitwise_xor right_shift"),
    **_numpys(_comparison, "equal not_equal less less_equal greater greater_equal"),
    **_numpys(_as_numpy, "logical_and logical_or logical_not where"),
    **_numpys(_as_numpy, "reshape squeeze expand_dims transpose moveaxis flip tile broadcast_to"),
    **_numpys(_as_numpy, "concatenate stack split arange zeros full"),
    **_numpys(_as_numpy, "max min any all argmax argmin"),
    "squared_difference": _arithmetic(lambda a, b: np.square(a - b)),
    "power": _arithmetic(_power),
    "clip": _clip,
    "astype": _astype,
    **_numpys(_fold, "sum prod"),
    "cumulative_sum": _fold(_cumulative_sum),
    "mean": _mean,
    "take": _as_numpy(_take),
    "gather_nd": _as_numpy(_gather_nd),
    "pad": _as_numpy(_pad),
}

HOST_OPS = SimpleNamespace(**{name: _twin(name, compute) for name, compute in _COMPUTES.items()})
