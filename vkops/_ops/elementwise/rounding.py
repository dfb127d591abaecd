"""Rounding to whole numbers or to decimals."""

from __future__ import annotations

import numpy as np

from vkops._arguments import integer
from vkops._dtypes import UINT32, UINT64, is_float, is_long
from vkops._errors import ArgumentError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Literal, constant, operands
from vkops._kernels.elementwise.formulas import real
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.binary import refuse_out_quant
from vkops._ops.elementwise.unary_checks import Unary, tabulated, unchanged
from vkops._ops.engine import apply, op
from vkops._plan import Alias, Task
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_FLOOR = Unary(Op.FLOOR, real(np.floor), unchanged, keeps=("bool", "signed", "unsigned"))
_CEIL = Unary(Op.CEIL, real(np.ceil), unchanged, keeps=("bool", "signed", "unsigned"))
_ROUND = Unary(Op.ROUND, real(np.rint), unchanged, keeps=("bool", "signed", "unsigned"))
_TRUNC = Unary(Op.TRUNCATE, real(np.trunc), unchanged, keeps=("bool", "signed", "unsigned"))
_RINT = Unary(Op.ROUND, real(np.rint))
_MOST_DECIMALS = 38  # float32 holds no higher power of ten


@op
def floor(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The nearest whole number that is not larger. A quantized `x` needs `out_quant`.

    >>> vk.floor([-1.5, 1.5]).tolist()
    [-2.0, 1.0]
    """
    return apply(_FLOOR.check, (as_tensor(x),), out_quant)


@op
def ceil(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The nearest whole number that is not smaller. A quantized `x` needs `out_quant`.

    >>> vk.ceil([-1.5, 1.5]).tolist()
    [-1.0, 2.0]
    """
    return apply(_CEIL.check, (as_tensor(x),), out_quant)


@op
def trunc(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The nearest whole number towards zero. A quantized `x` needs `out_quant`.

    >>> vk.trunc([-1.5, 1.5]).tolist()
    [-1.0, 1.0]
    """
    return apply(_TRUNC.check, (as_tensor(x),), out_quant)


@op
def rint(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """As `round`, but integers give floats. A quantized `x` needs `out_quant`.

    >>> vk.rint([0.5, 1.5]).tolist()
    [0.0, 2.0]
    """
    return apply(_RINT.check, (as_tensor(x),), out_quant)


@op
def round(x: TensorLike, decimals: int = 0, *, out_quant: Quant | None = None) -> Tensor:
    """`x` rounded to `decimals` places, ties to even. A quantized `x` needs `out_quant`.

    >>> vk.round([15, 25, 26], -1).tolist()
    [20, 20, 30]
    """
    return apply(_check_round, (as_tensor(x),), decimals, out_quant)


def _check_round(x: Spec, decimals: int, out_quant: Quant | None) -> Task:
    decimals = integer("decimals", decimals)
    if abs(decimals) > _MOST_DECIMALS:
        raise ArgumentError(f"decimals must be between -38 and 38, not {decimals}")
    if decimals == 0:
        return _ROUND.check(x, out_quant)
    if x.quant is not None:
        return tabulated(real(lambda values: np.round(values, decimals)), x, out_quant)
    refuse_out_quant(out_quant)
    power = 10 ** abs(decimals)
    if is_float(x.dtype):
        rounding = Op.ROUND_TO_DECIMALS if decimals > 0 else Op.ROUND_TO_MULTIPLE
        unit = constant(np.array(float(power), np.float32))
    elif decimals > 0:
        return Alias(x)
    elif power < 2**32:
        rounding, unit = Op.ROUND_TO_MULTIPLE, Literal(power, UINT32)
    elif power < 2**64 and is_long(x.dtype):
        rounding, unit = Op.ROUND_TO_MULTIPLE, Literal(power, UINT64)
    else:  # every value is nearest to 0
        rounding, unit = Op.MULTIPLY, Literal(0, UINT32)
    return Elementwise(x, plain_step(rounding, (*operands(x), unit), x.dtype))
