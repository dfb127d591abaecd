"""The activations of neural networks, but for those that only clamp."""

from __future__ import annotations

import operator

from vkops._arguments import broadcast_shapes, flag
from vkops._dtypes import DType, integer_range, promote
from vkops._kernels.elementwise import formulas, predicates, quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.binary import refuse_out_quant, require_both_quantized
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.elementwise.unary_checks import Unary, quantized_result
from vkops._ops.engine import apply, op
from vkops._plan import Task
from vkops._quant import Quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


def _zero_to_one(dtype: DType) -> Quant:
    return Quant(2**-8, integer_range(dtype)[0]) if dtype.itemsize == 1 else Quant(2**-15)


def _minus_one_to_one(dtype: DType) -> Quant:
    return Quant(2**-7, integer_range(dtype)[0] + 128) if dtype.itemsize == 1 else Quant(2**-15)


_SIGMOID = Unary(Op.SIGMOID, formulas.sigmoid, fixed_quant=_zero_to_one)
_TANH = Unary(Op.TANH, formulas.tanh, fixed_quant=_minus_one_to_one)
_HARD_SWISH = Unary(Op.HARD_SWISH, formulas.hard_swish)
_GELU = Unary(Op.GELU, formulas.gelu)
_APPROXIMATE_GELU = Unary(Op.APPROXIMATE_GELU, formulas.approximate_gelu)


@op
def sigmoid(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`, within 4 ulp.

    `out_quant` defaults to scale 1/256 from the lowest stored value, or 1/32768 for int16.

    >>> vk.sigmoid(0.0).item()
    0.5
    """
    return apply(_SIGMOID.check, (as_tensor(x),), out_quant)


@op
def tanh(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The hyperbolic tangent, within 4 ulp.

    `out_quant` defaults to scale 1/128 from the middle stored value, or 1/32768 for int16.

    >>> round(vk.tanh(1.0).item(), 4)
    0.7616
    """
    return apply(_TANH.check, (as_tensor(x),), out_quant)


@op
def hard_swish(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`x * relu6(x + 3) / 6`. A quantized `x` needs `out_quant`.

    >>> vk.hard_swish([0.0, 4.0]).tolist()
    [0.0, 4.0]
    """
    return apply(_HARD_SWISH.check, (as_tensor(x),), out_quant)


@op
def gelu(x: TensorLike, approximate: bool = False, *, out_quant: Quant | None = None) -> Tensor:
    """`x` times the normal distribution at `x`, within 4 ulp. A quantized `x` needs `out_quant`.

    With `approximate`, `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.

    >>> round(vk.gelu(1.0).item(), 4)
    0.8413
    """
    row = _APPROXIMATE_GELU if flag("approximate", approximate) else _GELU
    return apply(row.check, (as_tensor(x),), out_quant)


@op
def prelu(x: TensorLike, alpha: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`x * alpha` where `x` is negative, and `x` elsewhere, with broadcasting.

    Quantized operands need `out_quant`. They may differ in dtype; the result has `x`'s.

    >>> vk.prelu([-2.0, 2.0], 0.25).tolist()
    [-0.5, 2.0]
    """
    return apply(_check_prelu, operand_pair(x, alpha), out_quant)


def _check_prelu(x: Spec, alpha: Spec, out_quant: Quant | None) -> Task:
    shape, sources = broadcast_shapes(x.shape, alpha.shape), operands(x, alpha)
    if x.quant is None and alpha.quant is None:
        refuse_out_quant(out_quant)
        output = Spec(shape, promote(x.dtype, alpha.dtype))
        return Elementwise(output, plain_step(Op.PRELU, sources, output.dtype))
    require_both_quantized(x, alpha)
    quantized_dtype(alpha.dtype)
    output = Spec(shape, x.dtype, quantized_result(x, out_quant).quant)
    values, slopes = map(quantized.scaled, sources, (x, alpha))
    if step := quantized.prelu(values, slopes, quantized.Result(output)):
        return Elementwise(output, step)
    sloped = quantized.multiply(values, slopes, quantized.Result(output))
    negative = predicates.sign_test(operator.lt, values)
    kept = quantized.requantized(values, output)
    return Elementwise(output, predicates.where(negative, sloped, kept, output.dtype))
