"""NumPy's functions where they mean something other than the op of that name, or have no op."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index
from vkops._dtypes import BOOL, INT8, DType, as_dtype, is_float
from vkops._errors import DTypeError
from vkops._ops import elementwise, layout, reduce
from vkops._ops.core import as_tensor, device_of
from vkops._ops.elementwise import functions
from vkops._ops.engine import op
from vkops._ops.host_data import host_array
from vkops._ops.layout.picking import check_range, host_indices
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike

__all__ = ["conj", "reciprocal", "take"]


@op
def reciprocal(x: Tensor) -> Tensor:
    if not is_float(x.dtype):
        raise DTypeError("NumPy's reciprocal truncates integers; write 1 / x, or 1 // x")
    return functions.reciprocal(x)


@op
def conj(x: Tensor) -> Tensor:
    """NumPy's has no form for bools."""
    return x.astype(INT8 if x.dtype == BOOL else x.dtype) if x.quant is None else +x


@op
def take(
    x: Tensor, indices: TensorLike, axis: int | None = None, mode: str | None = None
) -> Tensor:
    if mode not in (None, "raise", "clip"):
        raise DTypeError(f"mode={mode!r} does not run on tensors; pass `indices % size`")
    if mode == "clip":  # NumPy then counts no index from the end, and the op clamps the rest
        if not isinstance(indices, Tensor):
            indices = as_tensor(host_indices(indices), device_of(x))
        indices = elementwise.clip(indices, 0)
    result = layout.take(x, indices, axis)
    if mode == "raise" and isinstance(indices, Tensor) and indices.size:
        if not isinstance(indices._owner, Device):
            raise DTypeError("mode='raise' needs the indices' values; leave it out to clamp them")
        size = x.size if axis is None else x.shape[axis_index(axis, x.ndim)]
        check_range(np.array([reduce.min(indices).item(), reduce.max(indices).item()]), size)
    return result


def cast_operands(ufunc: np.ufunc, operands: Sequence[Any], dtype: DTypeLike) -> list[Any]:
    """A ufunc's `dtype` is that of its operands, where an op's is only that of its result."""
    wanted = as_dtype(dtype)
    if any(getattr(x, "quant", None) for x in operands):
        return list(operands)
    return [_cast(ufunc.__name__, x, wanted) for x in operands]


def _cast(name: str, x: Any, dtype: DType) -> Any:
    is_scalar = type(x) in (int, float)  # Python's, which has no dtype of its own
    x = x if is_scalar or isinstance(x, Tensor) else np.asanyarray(x)
    own = np.result_type(x, dtype) if is_scalar else x.dtype
    if not np.can_cast(own, dtype, "same_kind"):
        raise DTypeError(f"NumPy's {name} does not cast {own} to {dtype}; convert it with astype")
    if is_scalar:
        return host_array(x, dtype)
    return x if np.can_cast(own, dtype) else x.astype(dtype)
