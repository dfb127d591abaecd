"""Math on one operand."""

from __future__ import annotations

import numpy as np

from vkops._dtypes import BOOL, INT8
from vkops._kernels.elementwise import formulas
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.formulas import real
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.unary_checks import Unary, not_bool, unchanged
from vkops._ops.engine import apply, op
from vkops._quant import Quant
from vkops._tensor import Tensor, TensorLike

_ABS = Unary(Op.ABS, formulas.absolute, unchanged, keeps=("bool", "unsigned"))
_NEGATIVE = Unary(Op.NEGATIVE, real(np.negative), not_bool)
_SIGN = Unary(Op.SIGN, real(np.sign), not_bool)
_SQUARE = Unary(Op.MULTIPLY, real(np.square), lambda d: INT8 if d == BOOL else d, repeats=2)
_EXP = Unary(Op.EXP, formulas.exp)
_LOG = Unary(Op.LOG, formulas.log)
_SQRT = Unary(Op.SQRT, formulas.sqrt)
_RSQRT = Unary(Op.RSQRT, formulas.rsqrt)
_SIN = Unary(Op.SIN, real(np.sin))
_COS = Unary(Op.COS, real(np.cos))


@op
def abs(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`|x|`; the lowest signed integer wraps to itself. A quantized `x` needs `out_quant`.

    >>> vk.abs([-2, 3]).tolist()
    [2, 3]
    """
    return apply(_ABS.check, (as_tensor(x),), out_quant)


@op
def negative(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`-x`; integers wrap. A quantized `x` needs `out_quant`.

    >>> vk.negative([-2, 3]).tolist()
    [2, -3]
    """
    return apply(_NEGATIVE.check, (as_tensor(x),), out_quant)


@op
def sign(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """-1, 0 or 1, or NaN for NaN. A quantized `x` needs `out_quant`.

    >>> vk.sign([-2, 0, 3]).tolist()
    [-1, 0, 1]
    """
    return apply(_SIGN.check, (as_tensor(x),), out_quant)


@op
def square(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`x * x`; integers wrap. A quantized `x` needs `out_quant`.

    >>> vk.square([-2, 3]).tolist()
    [4, 9]
    """
    return apply(_SQUARE.check, (as_tensor(x),), out_quant)


@op
def exp(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`e ** x`, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.exp(1.0).item(), 4)
    2.7183
    """
    return apply(_EXP.check, (as_tensor(x),), out_quant)


@op
def log(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The natural logarithm, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.log(2.0).item(), 4)
    0.6931
    """
    return apply(_LOG.check, (as_tensor(x),), out_quant)


@op
def sqrt(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The square root, correctly rounded. A quantized `x` needs `out_quant`.

    >>> vk.sqrt([4.0, 9.0]).tolist()
    [2.0, 3.0]
    """
    return apply(_SQRT.check, (as_tensor(x),), out_quant)


@op
def rsqrt(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`1 / sqrt(x)`, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.rsqrt(4.0).item(), 4)
    0.5
    """
    return apply(_RSQRT.check, (as_tensor(x),), out_quant)


@op
def sin(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The sine of radians, within 4 ulp or 1e-7. A quantized `x` needs `out_quant`.

    >>> round(vk.sin(vk.pi / 6).item(), 4)
    0.5
    """
    return apply(_SIN.check, (as_tensor(x),), out_quant)


@op
def cos(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """The cosine of radians, within 4 ulp or 1e-7. A quantized `x` needs `out_quant`.

    >>> round(vk.cos(vk.pi / 3).item(), 4)
    0.5
    """
    return apply(_COS.check, (as_tensor(x),), out_quant)
