"""References of the ops that make tensors. They take `device`, and ignore it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike
from vkops._ops.host_data import host_array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_conversions import astype, quantize


def _stored(values: Any, dtype: DTypeLike | None, quant: Quant | None) -> Value:
    if dtype is None:
        return host_array(values)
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
    x = x if isinstance(x, Quantized) else host_array(x)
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
    integers = quant is None and dtype is not None and np.dtype(dtype).kind != "f"
    return _stored(np.arange(start, stop, step, dtype=np.int64 if integers else None), dtype, quant)
