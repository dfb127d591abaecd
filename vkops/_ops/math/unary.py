"""Functions of one operand. Each is a row that `Unary.check` turns into a task."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from vkops._dtypes import BOOL, INT8, DType, as_float, is_complex, kind_of
from vkops._errors import DTypeError
from vkops._kernels.elementwise import tables
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import looked_up, operands
from vkops._kernels.elementwise.plain import function_step, plain_step
from vkops._kernels.elementwise.tables import FUNCTIONS, Formula, tabulate
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Alias, Task
from vkops._ops.complex.parts import Parts, part
from vkops._ops.creation.basic import zeros_like
from vkops._ops.decorators import MaskedOutput, array_op, ufunc
from vkops._ops.engine import apply, takes_any_shape
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.checks import quantized_result, refuse_out_quant
from vkops._ops.views import read_only
from vkops._quant import Quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


def unchanged(dtype: DType) -> DType:
    return dtype


def not_bool(dtype: DType) -> DType:
    if dtype == BOOL:
        raise DTypeError("bools are not supported; use vk.logical_not, or astype an integer dtype")
    return dtype


@dataclass(frozen=True, eq=False)
class Unary:
    op: int
    on_quantized: Formula
    result_dtype: Callable[[DType], DType] = as_float
    keeps: tuple[str, ...] = ()  # the kinds of dtype whose values it leaves as they are
    fixed_quant: Callable[[DType], Quant] | None = None  # the default, where the range is fixed
    repeats: int = 1  # how many of the step's sources are the operand

    @takes_any_shape
    def check(self, x: Spec, out_quant: Quant | None) -> Task:
        if x.quant is not None:
            default = self.fixed_quant and self.fixed_quant(quantized_dtype(x.dtype))
            return tabulated(self.on_quantized, x, out_quant, default)
        refuse_out_quant(out_quant)
        if kind_of(x.dtype) in self.keeps:
            return Alias(x)
        output = Spec(x.shape, self.result_dtype(x.dtype))
        if self.op in FUNCTIONS:
            return Elementwise(output, function_step(self.op, operands(x)[0], output.dtype))
        return Elementwise(output, plain_step(self.op, operands(x) * self.repeats, output.dtype))


def tabulated(
    formula: Formula, x: Spec, out_quant: Quant | None, default: Quant | None = None
) -> Task:
    output = quantized_result(x, out_quant, default)
    return Elementwise(output, looked_up(operands(x)[0], tabulate(formula, x, output)))


_ABS = Unary(Op.ABS, tables.absolute, unchanged, keeps=("bool", "unsigned"))
_NEGATIVE = Unary(Op.NEGATIVE, tables.real(np.negative), not_bool)
_SIGN = Unary(Op.SIGN, tables.real(np.sign), not_bool)
_SQUARE = Unary(Op.MULTIPLY, tables.real(np.square), lambda d: INT8 if d == BOOL else d, repeats=2)


@ufunc
def abs(x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]) -> Tensor:
    """`|x|`; the lowest signed integer wraps to itself. A quantized `x` needs `out_quant`.

    >>> vk.abs([-2, 3]).tolist()
    [2, 3]
    """
    return apply(_ABS.check, (as_tensor(x),), out_quant)


@ufunc
def negative(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`-x`; integers wrap. A quantized `x` needs `out_quant`.

    >>> vk.negative([-2, 3]).tolist()
    [2, -3]
    """
    return apply(_NEGATIVE.check, (as_tensor(x),), out_quant)


@ufunc
def sign(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """-1, 0 or 1, or NaN for NaN. A quantized `x` needs `out_quant`.

    >>> vk.sign([-2, 0, 3]).tolist()
    [-1, 0, 1]
    """
    return apply(_SIGN.check, (as_tensor(x),), out_quant)


@ufunc
def square(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`x * x`; integers wrap. A quantized `x` needs `out_quant`.

    >>> vk.square([-2, 3]).tolist()
    [4, 9]
    """
    return apply(_SQUARE.check, (as_tensor(x),), out_quant)


@ufunc
def positive(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`+x`: another tensor of the same values."""
    return as_tensor(x)


@array_op
def real(x: TensorLike) -> Tensor:
    """A view of the real parts.

    >>> vk.real([1 + 2j]).tolist()
    [1.0]
    """
    x = as_tensor(x)
    return part(x, 0) if is_complex(x.dtype) else x


@ufunc
def conj(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The complex conjugates.

    >>> vk.conj([1 + 2j]).tolist()
    [(1-2j)]
    """
    x = as_tensor(x)
    return Parts.of(x).conj().joined() if is_complex(x.dtype) else x


@array_op
def imag(x: TensorLike) -> Tensor:
    """A view of the imaginary parts. Those of a real tensor are zeros, and read-only."""
    x = as_tensor(x)
    return part(x, 1) if is_complex(x.dtype) else read_only(zeros_like(x))


# Other names, from NumPy and the Array API.
absolute, conjugate = abs, conj
