"""References of the ops that make tensors. They take `device`, and ignore it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value, long_integers
from vkops.testing.reference._elementwise_conversions import astype, quantize
from vkops.testing.reference._rules import (
    is_float,
    narrowed,
)


def _stored(values: Any, dtype: DTypeLike | None, quant: Quant | None) -> Value:
    if dtype is None:
        with long_integers(False):
            return narrowed(values)
    return astype(values, dtype) if quant is None else quantize(values, quant, dtype)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    return _stored(np.full(shape, fill_value), dtype, quant)


def zeros(shape: ShapeLike, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full(shape, 0.0, dtype, **options)


def ones(shape: ShapeLike, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full(shape, 1.0, dtype, **options)


def full_like(
    x: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    x = x if isinstance(x, Quantized) else narrowed(x)
    dtype = x.dtype if dtype is None else dtype
    if quant is None and isinstance(x, Quantized) and x.dtype == dtype:
        quant = x.quant
    return full(x.shape if shape is None else shape, fill_value, dtype, quant=quant)


def zeros_like(x: Any, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full_like(x, 0, dtype, **options)


def ones_like(x: Any, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full_like(x, 1, dtype, **options)


def arange(
    start: float = 0,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    start, stop = (0, start) if stop is None else (start, stop)
    integers = quant is None and dtype is not None and not is_float(np.dtype(dtype))
    return _stored(np.arange(start, stop, step, dtype=np.int64 if integers else None), dtype, quant)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: object = None,
) -> Value:
    values = np.linspace(start, stop, num, endpoint)
    wanted = np.dtype(np.float32 if dtype is None else dtype)
    return astype(values if is_float(wanted) else np.floor(values.astype(np.float32)), wanted)
