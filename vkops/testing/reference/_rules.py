"""The manual's rules for dtypes, activations and scales, written apart from the ops' own."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, Array, DType
from vkops._errors import DTypeError, QuantError
from vkops._quant import Quant
from vkops.testing._values import keeps_long

_NAMED_BOUNDS = {
    "none": (-math.inf, math.inf),
    "relu": (0, math.inf),
    "relu1": (-1, 1),
    "relu6": (0, 6),
}


def is_float(dtype: DType) -> bool:
    return "float" in dtype.name  # ml_dtypes' have names, but no kinds


def is_signed(dtype: DType) -> bool:
    return dtype.name.startswith("int")


def is_unsigned(dtype: DType) -> bool:
    return dtype.name.startswith("uint")


def is_integer(dtype: DType) -> bool:
    return is_signed(dtype) or is_unsigned(dtype)


def narrow_dtype(dtype: DTypeLike) -> DType:
    """The dtype of the same kind that has at most 32 bits."""
    dtype = np.dtype(dtype)
    return np.dtype(f"{dtype.kind}4") if dtype.itemsize > 4 else np.dtype(dtype.type)


def common_dtype(*operands: Any) -> DType:
    """Of dtypes, of arrays as `narrowed` gives them, and of Python's scalars, which adapt."""
    own = [x if type(x) in (bool, int, float) else np.result_type(x) for x in operands]
    names = {each.name for each in own if isinstance(each, np.dtype)}
    if "bfloat16" in names:
        rest = common_dtype(*(FLOAT16 if str(each) == "bfloat16" else each for each in own))
        return BFLOAT16 if rest == FLOAT16 and "float16" not in names else FLOAT32
    common = np.result_type(*own)
    return common if is_integer(common) and names - {"bool"} else narrow_dtype(common)


def narrowed(values: Any) -> Array:
    """`values` as a tensor would hold them."""
    wide = np.asarray(values)
    if keeps_long.get() and is_integer(wide.dtype) and isinstance(values, np.ndarray):
        return wide
    with np.errstate(all="ignore"):
        narrow = wide.astype(narrow_dtype(wide.dtype), copy=False)
    if wide.itemsize > 4 and not is_float(wide.dtype) and (narrow != wide).any():
        raise DTypeError(f"{wide[narrow != wide][0]} does not fit {narrow.dtype}")
    return narrow


def value_range(dtype: DType) -> tuple[int, int]:
    """The lowest and the highest value of an integer or bool dtype."""
    count = 2 if dtype == BOOL else 256**dtype.itemsize
    lowest = -count // 2 if is_signed(dtype) else 0
    return lowest, lowest + count - 1


def clamp_bounds(activation: Any) -> tuple[float, float]:
    is_name = activation is None or isinstance(activation, str)
    low, high = _NAMED_BOUNDS[activation or "none"] if is_name else activation
    return float(low), float(high)


def scale_and_zero(quant: Quant) -> tuple[float, int]:
    if not (isinstance(quant.scale, float) and isinstance(quant.zero_point, int)):
        raise QuantError("this reference takes one scale, not one per channel")
    return quant.scale, quant.zero_point


def channels_last(x: Array, layout: str) -> Array:
    return np.moveaxis(x, 1, -1) if layout[1] == "C" else x


def window_padding(padding: Any, size: Array, span: Array, stride: Array) -> Array:
    """[before, after] for each axis."""
    if isinstance(padding, str):
        total = np.maximum((-(-size // stride) - 1) * stride + span - size, 0) * (padding == "same")
        return np.stack([total // 2, total - total // 2], axis=1)
    axes = [padding] * len(size) if np.isscalar(padding) or len(padding) > len(size) else padding
    return np.array([np.broadcast_to(axis, 2) for axis in axes], int).reshape(-1, 2)
