"""The manual's rules for dtypes, activations and scales, written apart from the ops' own."""

import math
from typing import Any

import numpy as np

from vkops._dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, Array, DType
from vkops._errors import QuantError
from vkops._quant import Quant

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


def common_dtype(*operands: Any) -> DType:
    """Of dtypes, of arrays, and of Python's scalars, which adapt."""
    own = [x if type(x) in (bool, int, float) else np.result_type(x) for x in operands]
    names = {each.name for each in own if isinstance(each, np.dtype)}
    if "bfloat16" in names:
        rest = common_dtype(*(FLOAT16 if str(each) == "bfloat16" else each for each in own))
        return rest if rest != FLOAT16 else FLOAT32 if "float16" in names else BFLOAT16
    return np.result_type(*own)


def single(dtype: DType) -> DType:
    """What the ops of networks take this dtype as."""
    return FLOAT32 if dtype == FLOAT64 else dtype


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
