"""Complex arithmetic, products and comparisons."""

import functools
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import broadcast_shapes, flag, real
from vkops._dtypes import is_complex, part_dtype
from vkops._errors import ComplexError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.pairs import OnPairs
from vkops._ops.complex.functions import exp_of, log_of, sqrt_of
from vkops._ops.complex.parts import Parts
from vkops._ops.complex.table import FORMS, complex_dtype, form, parts_of
from vkops._ops.engine import apply, takes_complex
from vkops._ops.operands import as_tensor, is_number, operand_group, plain_operands
from vkops._spec import MAX_RANK, Spec, check_limits
from vkops._tensor import Tensor, TensorLike

_MOST_MULTIPLIED = 100  # as in NumPy, lower whole powers are products, which can be exact


def _arithmetic(op: Op, a: TensorLike, b: TensorLike, *, dtype: DTypeLike | None = None) -> Any:
    a, b = plain_operands(*operand_group(a, b))
    if max(a.ndim, b.ndim) == MAX_RANK:  # the parts take one more axis
        a, b = ops.broadcast_arrays(a, b)
        return _arithmetic(op, a.ravel(), b.ravel(), dtype=dtype).reshape(a.shape)
    common = complex_dtype(dtype, a, b)
    if op is Op.MULTIPLY and not is_complex(b.dtype):
        a, b = b, a
    first = part_dtype(common) if op is Op.MULTIPLY and not is_complex(a.dtype) else common
    return apply(_check_pairs, (a.astype(first, copy=False), b.astype(common, copy=False)), op)


@takes_complex
def _check_pairs(a: Spec, b: Spec, op: Op) -> OnPairs:
    output = Spec(broadcast_shapes(a.shape, b.shape), b.dtype)
    check_limits(Spec(2 * output.size, part_dtype(b.dtype)))
    return OnPairs(output, op, a, b)


for _op in Op.ADD, Op.SUBTRACT, Op.MULTIPLY:
    FORMS[_op.name.lower()] = functools.partial(_arithmetic, _op)


@form
def divide(a: TensorLike, b: TensorLike, *, dtype: DTypeLike | None = None) -> Parts:
    z, w = parts_of(a, b, dtype=dtype)
    return z / w


@form
def negative(x: TensorLike) -> Parts:
    z = Parts.of(x)
    return Parts(-z.re, -z.im)


@form
def square(x: TensorLike) -> Tensor:
    return ops.multiply(x, x)


@form
def reciprocal(x: TensorLike) -> Parts:
    one, z = parts_of(1, x)
    return (one / z).unless((z.re == 0) & (z.im == 0), math.nan, math.nan)


@form
def power(a: TensorLike, b: TensorLike, *, dtype: DTypeLike | None = None) -> Parts:
    z, w, one = parts_of(a, b, 1, dtype=dtype)
    exponent = complex(b) if is_number(b) else math.nan  # type: ignore[arg-type]
    if exponent == 0.5:
        return sqrt_of(z)
    if exponent.imag or not 0 < math.fabs(exponent.real) < _MOST_MULTIPLIED or exponent.real % 1:
        result = _any_power(z, w)
    else:
        result = z
        for bit in f"{int(math.fabs(exponent.real)):b}"[1:]:
            result = result * result * z if bit == "1" else result * result
        if exponent.real > 0:
            return result
        result = one / result
    of_zero = ops.where(w.re > 0, ops.zeros_like(w.re), math.nan)
    result = result.unless((z.re == 0) & (z.im == 0), of_zero, of_zero)
    return result.unless((w.re == 0) & (w.im == 0), 1, 0)


def _any_power(z: Parts, w: Parts) -> Parts:
    """A real power of the size keeps the digits that its logarithm would lose."""
    growth, size = w * log_of(z), ops.hypot(z.re, z.im) ** w.re
    is_plain = (w.im == 0) & (size > 0) & ops.isfinite(size)
    found = exp_of(growth.unless(is_plain, 0, growth.im))
    return found.unless(is_plain, found.re * size, found.im * size)


@form
def abs(x: TensorLike) -> Tensor:
    return ops.hypot(*Parts.of(x).spread())


@form
def sign(x: TensorLike) -> Parts:
    z = Parts.of(x)
    size, (wide, tall) = ops.hypot(z.re, z.im), map(ops.isinf, z.spread())
    unit = Parts(z.re / size, z.im / size).unless(size == 0, 0, 0)
    return unit.unless(wide & ~tall, ops.sign(z.re), 0).unless(tall & ~wide, 0, ops.sign(z.im))


@form
def round(x: TensorLike, decimals: int = 0) -> Parts:
    return Parts(*(ops.round(each, decimals) for each in Parts.of(x).spread()))


@form
def rint(x: TensorLike) -> Parts:
    return round(x)


def _bilinear(product: Callable[[Tensor, Tensor], Tensor], a: Any, b: Any, dtype: Any) -> Parts:
    """Four real products, or two if an operand is real."""
    a, b = operand_group(a, b)
    z, w = parts_of(a, b, dtype=dtype)
    if not is_complex(a.dtype):
        return Parts(*(product(z.re, each) for each in w.spread()))
    if not is_complex(b.dtype):
        return Parts(product(z.re, w.re), product(z.im, w.re))
    re = product(z.re, w.re) - product(z.im, w.im)
    return Parts(re, product(z.re, w.im) + product(z.im, w.re))


@form
def matmul(a: TensorLike, b: TensorLike, *, dtype: DTypeLike | None = None) -> Parts:
    return _bilinear(ops.matmul, a, b, dtype)


@form
def linear(
    x: TensorLike, w: TensorLike, bias: None = None, *, dtype: DTypeLike | None = None
) -> Parts:
    if bias is not None:
        raise ComplexError("a bias is not for complex numbers; add it to the result")
    return _bilinear(ops.linear, x, w, dtype)


@form
def convolve(x: TensorLike, v: TensorLike, mode: Any = "full") -> Parts:
    return _bilinear(functools.partial(ops.convolve, mode=mode), x, v, None)


@form
def equal(a: TensorLike, b: TensorLike) -> Tensor:
    z, w = parts_of(a, b)
    return (z.re == w.re) & (z.im == w.im)


@form
def not_equal(a: TensorLike, b: TensorLike) -> Tensor:
    z, w = parts_of(a, b)
    return (z.re != w.re) | (z.im != w.im)


def _is_before(a: TensorLike, b: TensorLike, on_tie: Callable[..., Tensor]) -> Tensor:
    """NumPy's order: by the real parts, and then by the imaginary ones."""
    z, w = parts_of(a, b)
    is_left = (z.re < w.re) & ~(ops.isnan(z.im) | ops.isnan(w.im))
    return is_left | (z.re == w.re) & on_tie(z.im, w.im)


FORMS["less"] = lambda a, b: _is_before(a, b, ops.less)
FORMS["less_equal"] = lambda a, b: _is_before(a, b, ops.less_equal)
FORMS["greater"] = lambda a, b: _is_before(b, a, ops.less)
FORMS["greater_equal"] = lambda a, b: _is_before(b, a, ops.less_equal)


@form
def maximum(a: TensorLike, b: TensorLike) -> Tensor:
    a, b = operand_group(a, b)
    return ops.where(ops.isnan(a) | (a >= b), a, b)


@form
def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    a, b = operand_group(a, b)
    return ops.where(ops.isnan(a) | (a <= b), a, b)


@form
def clip(x: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    above = as_tensor(x) if min is None else ops.maximum(x, min)
    return above if max is None else ops.minimum(above, max)


@form
def isnan(x: TensorLike) -> Tensor:
    z = Parts.of(x)
    return ops.isnan(z.re) | ops.isnan(z.im)


@form
def isinf(x: TensorLike) -> Tensor:
    z = Parts.of(x)
    return ops.isinf(z.re) | ops.isinf(z.im)


@form
def isfinite(x: TensorLike) -> Tensor:
    z = Parts.of(x)
    return ops.isfinite(z.re) & ops.isfinite(z.im)


@form
def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    a, b = operand_group(a, b)
    allowed = ops.abs(b) * real("rtol", rtol) + real("atol", atol)
    close = (ops.abs(a - b) <= allowed) & ops.isfinite(b) | (a == b)
    return close | ops.isnan(a) & ops.isnan(b) if flag("equal_nan", equal_nan) else close


def _logical(name: str, a: TensorLike, b: TensorLike) -> Any:
    return getattr(ops, name)(*(x != 0 for x in operand_group(a, b)))


for _name in ("logical_and", "logical_or", "logical_xor"):
    FORMS[_name] = functools.partial(_logical, _name)
FORMS["logical_not"] = lambda x: as_tensor(x) == 0
