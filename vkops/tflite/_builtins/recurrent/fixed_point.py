"""The integer arithmetic of LiteRT's recurrent kernels, on tensors of plain integers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, INT32, DType
from vkops._errors import ModelError
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.quantized import Result, Scaled, requantize
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.engine import apply
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec
from vkops._tensor import Tensor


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
    offsets = vk.sum(matrix, 1) * -zero_point + (0 if bias is None else bias.stored)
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
