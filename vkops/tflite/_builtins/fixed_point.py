"""The integer arithmetic of LiteRT's recurrent kernels, with each of its roundings.

The sigmoid and tanh are tables of every int16, in the order of the values, as gemmlowp's 16-bit
fixed point gives them. Their results have 15 bits of fraction.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, INT16, INT32, Array, DType
from vkops._errors import ModelError
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.quantized import Result, Scaled, requantize
from vkops._kernels.elementwise.tables import rounding_shift
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.engine import apply
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec
from vkops._tensor import Tensor

_EVERY_INPUT = np.arange(-(2**15), 2**15)
_ONE = 2**15 - 1

_FRACTION = 10  # bits, of the mean and of the normalized values
_LONG_ONE = 2**28  # with 3 whole bits
HALF_ROOT_TWO = 1518500250  # with none


def scale_of(owner: Any) -> np.float32:
    """That of a quantization, or of what has one. LiteRT works out its ratios in float32."""
    return np.float32(_parameters(owner)[0])


def zero_point_of(owner: Any) -> int:
    return _parameters(owner)[1]


def _parameters(owner: Any) -> tuple[float, int]:
    if (quant := getattr(owner, "quant", owner)) is None:
        raise ModelError("an integer layer needs a scale on each of its tensors")
    return per_tensor("each tensor", quant)


def integer_dense(
    weights: Sequence[Tensor], bias: Tensor | None, zero_point: int
) -> Callable[[Tensor], Tensor]:
    """The int32 sums of stored values, less their zero point, times these matrices."""
    if any(w.dtype != INT8 or w.ndim != 2 for w in weights):
        raise ModelError("an integer layer needs int8 matrices as its weights")
    matrix = vk.concatenate([w.stored for w in weights])
    offsets = vk.sum(matrix, 1, INT32) * -zero_point + (0 if bias is None else bias.stored)
    return lambda x: vk.linear(x, matrix, offsets)


def rescaled(x: Tensor, ratio: Any) -> Tensor:
    """int32 times a real number, by a 31-bit multiplier and with two roundings."""
    if not 0 <= ratio < math.inf:
        raise ModelError(f"its scales have a ratio of {ratio}")
    return apply(_check_rescaled, (x.astype(INT32),), float(ratio)).stored


def _check_rescaled(x: Spec, ratio: float) -> Elementwise:
    output = Spec(x.shape, INT32, Quant(1))
    return Elementwise(output, requantize(Scaled(operands(x)[0], ratio, 0), Result(output)))


def shifted(x: Tensor, bits: Any) -> Tensor:
    """`x` over 2^bits, with ties away from zero. `bits` is at least 1."""
    return vk.right_shift(x + (1 << bits - 1) - (x < 0), bits)


def product(a: Tensor, b: Tensor) -> Tensor:
    return a.astype(INT32) * b.astype(INT32)


def saturated(x: Tensor, dtype: DType) -> Tensor:
    return vk.astype(x, dtype, overflow="saturate")


@functools.cache
def sigmoid_table() -> Array:
    """For inputs with 3 whole bits."""
    positive = _clamped(2 * _half_reciprocal(_exp(-np.abs(_EVERY_INPUT), 3)))
    table = np.where(_EVERY_INPUT > 0, positive, _ONE - positive)
    return np.where(_EVERY_INPUT == 0, 2**14, table).astype(INT16)


@functools.cache
def tanh_table(whole_bits: int) -> Array:
    size = _clamped(4 * (_half_reciprocal(_exp(-np.abs(_EVERY_INPUT), whole_bits + 1)) - 2**13))
    return np.asarray(np.sign(_EVERY_INPUT) * size, INT16)


def _times(a: Array, b: Array | int) -> Array:
    return np.asarray((a * b + 2**14) // 2**15)


def _clamped(x: Array) -> Array:
    return np.asarray(np.clip(x, -(2**15), _ONE))


def _constant(value: float) -> int:
    return round(value * 2**15)


def _exp(x: Array, whole_bits: int) -> Array:
    """Of x <= 0: a series for what is left of it below 1/4, times a factor for each other bit."""
    quarter = 2 ** (13 - whole_bits)
    rest = x % quarter - quarter
    y = (rest << whole_bits) + 2**12  # the series is about -1/8
    square = _times(y, y)
    higher = rounding_shift(_times(square, square), 2) + _times(square, y)
    series = y + rounding_shift(_times(higher, _constant(1 / 3)) + square, 1)
    centre = _constant(math.exp(-1 / 8))
    result = _clamped(centre + _times(series, centre))
    for bit in range(min(whole_bits + 2, 7)):
        lessened = _times(result, _constant(math.exp(-(2.0**bit) / 4)))
        result = np.where((rest - x) & (quarter << bit), lessened, result)
    return np.where(x == 0, _ONE, np.where(x < -128 * quarter, 0, result))


def _half_reciprocal(x: Array) -> Array:
    """2 / (1 + x) with 2 whole bits, by three Newton steps."""
    half = (x + _ONE + 1) // 2
    estimate = _constant(12 / 17) + _times(half, _constant(-8 / 17))
    for _ in range(3):
        estimate = estimate + _clamped(4 * _times(estimate, 2**13 - _times(half, estimate)))
    return estimate


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    wide, count = x.astype("int64"), x.shape[-1]
    total = vk.sum(wide, -1, keepdims=True) << _FRACTION
    mean = vk.sign(total) * (vk.abs(total) // count)
    squares = vk.sum(wide * wide, -1, keepdims=True) * (4**_FRACTION // count)
    variance = (squares - mean * mean) >> 2 * _FRACTION
    least = int(np.clip(10000 * scale_of(weight), 1, 2**30))
    multiplier, bits = inverse_root(vk.where(variance < 1, least, variance))
    normalized = high((wide << _FRACTION) - mean, multiplier)
    normalized = vk.where(bits > 0, shifted(normalized, vk.maximum(bits, 1)), normalized)
    scaled = normalized.astype(INT32) * weight.stored + bias.stored
    return saturated(rescaled(shifted(scaled, _FRACTION), float(scale_of(weight)) * 2**12), INT16)


def inverse_root(x: Tensor) -> tuple[Tensor, Tensor]:
    """As a 31-bit multiplier and a shift to the right, by five Newton steps."""
    quarterings = vk.sum(
        x.astype(INT32) < 2 ** np.arange(1, 28, 2, dtype=INT32), -1, INT32, keepdims=True
    )
    is_large = x >= 2**29
    half = shifted(vk.where(is_large, x >> 2, x << 2 * quarterings) >> 1, 1)
    root = vk.full_like(x, _LONG_ONE)
    for _ in range(5):
        cube = doubled(high(high(root, root), root), 6)
        root = doubled(high(root, _LONG_ONE * 3 // 2) - high(half, cube), 3)
    bits = 11 - quarterings + is_large
    multiplier = high(root, HALF_ROOT_TWO) << vk.maximum(-bits, 0)
    return vk.where(x > 1, multiplier, 2**31 - 1), vk.where(x > 1, bits, 0)


def high(a: Tensor, b: Tensor | int) -> Tensor:
    return (a * b + 2**30) >> 31


def doubled(x: Tensor, times: int) -> Tensor:
    return vk.clip(x << times, -(2**31), 2**31 - 1)
