"""Turns arrays, lists and scalars into arrays of a supported dtype."""

import math
from typing import Any

import numpy as np

from vkops._dtypes import NARROWED, Array, DType, as_dtype, integer_range
from vkops._errors import DTypeError, QuantError, ShapeError
from vkops._spec import MAX_RANK, Spec, check_limits
from vkops._tensor import Tensor


def host_array(data: Any, dtype: DType | None = None, *, stored: bool = False) -> Array:
    """`data` with a supported dtype, or with `dtype`. It may share memory and have any strides.

    `stored` says that it holds a quantized tensor's integers, so fractions are a mistake.
    """
    array = _numeric(data)
    target = dtype if dtype is not None else _natural_dtype(array)
    check_limits(Spec(array.shape, target))  # before a conversion allocates that much
    if (
        stored
        and array.dtype.kind == "f"
        and (target.kind == "f" or np.any(array != np.rint(array)))
    ):
        raise QuantError(
            "quant declares stored integers, and these are real values; use vk.quantize"
        )
    if array.dtype == target:
        # A bool array viewed from other bytes can hold values besides 0 and 1.
        return array.view(np.uint8).astype(bool) if target.kind == "b" else array
    if target.kind in "iu":
        _check_fit(array, target)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return array.astype(target)


def _numeric(data: Any) -> Array:
    if _holds_tensors(data):
        raise DTypeError("a list of tensors would pass through the host; join them with vk.stack")
    if isinstance(data, np.ndarray) and np.any(getattr(data, "_mask", False)):
        raise DTypeError("a masked array would lose its mask; pass array.filled(value)")
    if hasattr(data, "detach"):
        data = data.detach()  # PyTorch refuses to export a tensor that tracks gradients
    if getattr(data, "mode", None) in ("P", "PA"):  # a Pillow image would give palette indices
        data = data.convert("RGBA" if data.has_transparency_data else "RGB")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ShapeError(f"the data is not rectangular: {error}") from error
    except (TypeError, RuntimeError) as error:  # PyTorch raises both
        raise DTypeError(f"cannot read {type(data).__name__} as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DTypeError(
            f"cannot make a tensor from {type(data).__name__} of dtype {array.dtype}; "
            "pass real numbers of up to 64 bits, or bools"
        )
    return array


def _holds_tensors(data: Any, depth: int = 0) -> bool:
    if not isinstance(data, list | tuple) or depth > MAX_RANK:
        return False
    kinds = set(map(type, data))
    nested = list in kinds or tuple in kinds
    return Tensor in kinds or (nested and any(_holds_tensors(item, depth + 1) for item in data))


def _natural_dtype(array: Array) -> DType:
    return NARROWED[array.dtype.kind] if array.itemsize > 4 else as_dtype(array.dtype)


def _check_fit(array: Array, dtype: DType) -> None:
    if not array.size or np.can_cast(array.dtype, dtype):
        return
    lowest, highest = integer_range(dtype)
    for value in (array.min().item(), array.max().item()):
        if math.isnan(value) or not lowest - 1 < value < highest + 1:
            raise DTypeError(
                f"{value} does not fit {dtype}; ask for a dtype that holds it, or convert the "
                "array with astype first"
            )
