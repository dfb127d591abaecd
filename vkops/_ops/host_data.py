"""Turns arrays, lists and scalars into arrays of a supported dtype."""

import math
from typing import Any

import numpy as np

from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    Array,
    DType,
    as_dtype,
    integer_range,
    is_float,
    is_integer,
    is_long,
    kind_of,
    narrowed,
)
from vkops._errors import DTypeError, QuantError, ShapeError
from vkops._spec import MAX_RANK, Spec, check_limits
from vkops._tensor import Tensor


def host_array(
    data: Any, dtype: DType | None = None, *, stored: bool = False, keeps_long: bool = False
) -> Array:
    """`data` with a supported dtype, or with `dtype`. It may share memory and have any strides.

    `stored` says that it holds a quantized tensor's integers, so fractions are a mistake.
    """
    array = _numeric(data)
    if keeps_long and is_long(array.dtype):
        dtype = as_dtype(array.dtype)
    target = dtype if dtype is not None else narrowed(array.dtype)
    check_limits(Spec(array.shape, target))  # before a conversion allocates that much
    if stored and is_float(array.dtype) and (is_float(target) or np.any(array != np.rint(array))):
        raise QuantError(
            "quant declares stored integers, and these are real values; use vk.quantize"
        )
    if array.dtype == target:
        # A bool array viewed from other bytes can hold values besides 0 and 1.
        return array.view(np.uint8).astype(bool) if target == BOOL else array
    if is_long(target) and is_float(array.dtype) and isinstance(data, list | tuple):
        array = np.array(data, object)  # NumPy reads [2**63, 1] as floats
    if is_integer(target):
        _check_fit(array, target)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return array.astype(target)


def _numeric(data: Any) -> Array:
    if holds_tensors(data):
        raise DTypeError("a list of tensors would pass through the host; join them with vk.stack")
    if isinstance(data, np.ndarray) and np.any(getattr(data, "_mask", False)):
        raise DTypeError("a masked array would lose its mask; pass array.filled(value)")
    if hasattr(data, "detach"):
        data = data.detach()  # PyTorch refuses to export a tensor that tracks gradients
        if str(getattr(data, "dtype", "")) == "torch.bfloat16" and data.is_cpu:  # and this dtype
            data = data.float().numpy().astype(BFLOAT16)
    if getattr(data, "mode", None) in ("P", "PA"):  # a Pillow image would give palette indices
        data = data.convert("RGBA" if data.has_transparency_data else "RGB")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ShapeError(f"the data is not rectangular: {error}") from error
    except (TypeError, RuntimeError) as error:  # PyTorch raises both
        raise DTypeError(f"cannot read {type(data).__name__} as an array: {error}") from error
    if kind_of(array.dtype) is None:
        raise DTypeError(
            f"cannot make a tensor from {type(data).__name__} of dtype {array.dtype}; "
            "pass real numbers of up to 64 bits, or bools"
        )
    return array


def holds_tensors(data: Any, depth: int = 0) -> bool:
    if not isinstance(data, list | tuple) or depth > MAX_RANK:
        return False
    kinds = set(map(type, data))
    nested = list in kinds or tuple in kinds
    return Tensor in kinds or (nested and any(holds_tensors(item, depth + 1) for item in data))


def _check_fit(array: Array, dtype: DType) -> None:
    if not array.size or np.can_cast(array.dtype, dtype):
        return
    lowest, highest = integer_range(dtype)
    for value in np.array([array.min(), array.max()], array.dtype).tolist():
        if math.isnan(value) or not lowest - 1 < value < highest + 1:
            raise DTypeError(
                f"{value} does not fit {dtype}; ask for a dtype that holds it, or convert the "
                "array with astype first"
            )
