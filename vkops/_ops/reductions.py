"""NumPy's reductions: what each accepts, and which fold carries it out."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import Axes, Shape, axis_indices, flag, integer, is_sequence
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    DType,
    as_dtype,
    is_float,
    is_inexact,
    is_unsigned,
    is_wide,
)
from vkops._errors import DTypeError, QuantError, ShapeError
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.predicates import compare, logical
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.norm import RowVariance, Spread
from vkops._kernels.reduce.reduction import Reduction
from vkops._kernels.reduce.teams import Folding, averaging, extreme, requantizing
from vkops._ops.decorators import MaskedOutput, Output, ReducedOutput, op
from vkops._ops.engine import apply
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.checks import check_quants, require_plain
from vkops._quant import Quant, per_tensor, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@op
def sum(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
    **output: Unpack[ReducedOutput],
) -> Tensor:
    """The sum of the elements. Floats are summed as a tree, in at least float32.

    Args:
        x: the tensor.
        axis: the axis or axes to sum over; all of them by default.
        dtype: the result's. By default floats keep theirs, and integers have 64 bits.
        keepdims: keep those axes, with size 1, so that the result broadcasts against `x`.
        out_quant: the result's quantization, which a quantized `x` needs.
        output: as in NumPy: `out=`, a tensor to write to; `where=`, a mask of the elements that
            count; and `initial=`, a value to start from.

    >>> vk.sum([[1, 2], [3, 4]], axis=1, keepdims=True).tolist()
    [[3], [7]]
    """
    return apply(check_sum, (as_tensor(x),), axis, dtype, keepdims, out_quant)


@op
def prod(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    **output: Unpack[ReducedOutput],
) -> Tensor:
    """The product over `axis`, or over all axes, in the dtype of `sum` or in `dtype`.

    Integers wrap. Of floats, only the whole product can overflow or vanish.

    >>> vk.prod([[1, 2], [3, 4]], axis=0).tolist()
    [3, 8]
    """
    if is_double_product(x := as_tensor(x), dtype):
        return double_product(
            x, dtype, lambda x, which: apply(_check_fold, (x,), which, axis, FLOAT64, keepdims)
        )
    return apply(_check_fold, (x,), "prod", axis, dtype, keepdims)


def is_double_product(x: Tensor, dtype: DTypeLike | None) -> bool:
    return accumulating("prod", x.dtype, dtype)[0].is_double


def double_product(
    x: Tensor, dtype: DTypeLike | None, fold: Callable[[Tensor, str], Tensor]
) -> Tensor:
    """A fold of float64 finds only the product's mantissa. Its exponent is a sum of logarithms."""
    mantissa = fold(x, "prod")
    exponent = ops.rint(fold(ops.log2(abs(x.astype(FLOAT64))), "sum") - ops.log2(abs(mantissa)))
    exponent = ops.where(ops.isfinite(exponent), exponent.clip(-2000, 2000), 0)
    half = exponent // 2
    result: Tensor = mantissa * 2.0**half * 2.0 ** (exponent - half)
    return result if dtype is None else result.astype(dtype)


@op
def mean(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The mean over `axis`, or over all axes. The mean of nothing is NaN.

    Integers give float64 unless `dtype` names another float, and those of up to 32 bits are summed
    exactly. A quantized mean has x's quantization unless `out_quant` is given. `keepdims` is as in
    `sum`.

    >>> vk.mean([[1, 2], [3, 4]], axis=1).tolist()
    [1.5, 3.5]
    """
    return apply(check_mean, (as_tensor(x),), axis, dtype, keepdims, out_quant)


@op
def max(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[ReducedOutput]
) -> Tensor:
    """The largest element, or NaN if there is one. `axis` and `keepdims` are as in `sum`.

    >>> vk.max([[1, 4], [3, 2]], axis=1).tolist()
    [4, 3]
    """
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "max")


@op
def min(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[ReducedOutput]
) -> Tensor:
    """The smallest element, or NaN if there is one. `axis` and `keepdims` are as in `sum`.

    >>> vk.min([[1, 4], [3, 2]], axis=1).tolist()
    [1, 2]
    """
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "min")


@op
def any(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[MaskedOutput]
) -> Tensor:
    """Whether some element has a real value other than 0. `axis` and `keepdims` are as in `sum`.

    >>> vk.any([[0, 0], [0, 2]], axis=1).tolist()
    [False, True]
    """
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "any")


@op
def all(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[MaskedOutput]
) -> Tensor:
    """Whether every element has a real value other than 0. `axis` and `keepdims` are as in `sum`.

    >>> vk.all([[1, 2], [0, 2]], axis=1).tolist()
    [True, False]
    """
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "all")


@op
def argmax(
    x: TensorLike, axis: int | None = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
    """The index of the first largest element, or of the first NaN.

    It counts along `axis`, or else through the flattened tensor. `keepdims` is as in `sum`.

    >>> vk.argmax([[1, 4, 4], [3, 2, 0]], axis=1).tolist()
    [1, 0]
    """
    return extreme_at(as_tensor(x), axis, keepdims, "max")


@op
def argmin(
    x: TensorLike, axis: int | None = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
    """The index of the first smallest element, or of the first NaN.

    It counts along `axis`, or else through the flattened tensor. `keepdims` is as in `sum`.

    >>> vk.argmin([[1, 4, 4], [3, 2, 0]], axis=1).tolist()
    [0, 2]
    """
    return extreme_at(as_tensor(x), axis, keepdims, "min")


def extreme_at(
    x: Tensor, axis: int | None, keepdims: bool, which: str, dtype: DType = INT64
) -> Tensor:
    if is_wide(x.dtype):  # a state has no room for both 64 bits and a place
        best = apply(check_extreme, (x,), axis, True, which)
        x, which = apply(_check_same, (x, best)), "max"
    return apply(check_extreme_at, (x,), axis, keepdims, which, dtype)


def _check_same(a: Spec, b: Spec) -> Elementwise:
    """Whether they are equal. `a` holds NaN only where `b` does."""
    first, second = operands(a, b)
    is_nan = Step(Op.IS_NAN, Domain.PREDICATE, (first,), BOOL)
    same = compare(operator.eq, first, second)
    return Elementwise(
        Spec(a.shape, BOOL), logical(operator.or_, same, is_nan) if is_float(a.dtype) else same
    )


@dataclass(frozen=True)
class _Axes:
    """The axes of `x` that a call reduces, and the shape that is left."""

    x: Spec
    reduced: tuple[int, ...]
    shape: Shape

    @classmethod
    def of(cls, x: Spec, axis: object, keepdims: object) -> _Axes:
        check_quants(x)
        # NumPy lets one integer name the only element of a rank-0 array.
        ndim = x.ndim if axis is None or is_sequence(axis) else builtins.max(x.ndim, 1)
        reduced = axis_indices(axis, ndim)[: x.ndim]
        kept = flag("keepdims", keepdims)
        sizes = [(1 if i in reduced else size) for i, size in enumerate(x.shape)]
        return cls(x, reduced, tuple(n for i, n in enumerate(sizes) if kept or i not in reduced))

    @property
    def count(self) -> int:
        return math.prod(self.x.shape[axis] for axis in self.reduced)

    def filled(self) -> _Axes:
        """These axes, for an op that has no answer when they hold nothing."""
        if not self.count:
            raise ShapeError(
                f"shape {self.x.shape} has no elements along axes {self.reduced}, so no extreme"
            )
        return self

    def task(self, folding: Folding, dtype: DTypeLike, quant: Quant | None = None) -> Reduction:
        output = Spec(self.shape, dtype, quant)
        return Reduction(output, self.x.shape, self.x.dtype, self.reduced, folding)


def check_sum(
    x: Spec, axis: object, dtype: DTypeLike | None, keepdims: object, out_quant: Quant | None
) -> Reduction:
    axes = _Axes.of(x, axis, keepdims)
    if x.quant is not None:
        if out_quant is None:
            raise QuantError("a quantized sum has a new range; give it as out_quant=vk.Quant(...)")
        return _quantized(axes, dtype, out_quant, mean=False)
    check_quants(x, out_quant)
    return axes.task(*accumulating("sum", x.dtype, dtype))


def _check_fold(
    x: Spec, which: str, axis: object, dtype: DTypeLike | None, keepdims: object
) -> Reduction:
    require_plain(x)
    return _Axes.of(x, axis, keepdims).task(*accumulating(which, x.dtype, dtype))


def accumulating(which: str, source: DType, dtype: DTypeLike | None) -> tuple[Folding, DType]:
    """The arithmetic of a plain "sum" or "prod", and the dtype of its result."""
    usual = source if is_float(source) else UINT64 if is_unsigned(source) else INT64
    result, adds = usual if dtype is None else as_dtype(dtype), which == "sum"
    if result == BOOL:
        return Folding(Fold.TRUTH, flipped=not adds), BOOL
    if is_float(result) and FLOAT64 in (source, result):
        return Folding(Fold.DOUBLE_SUM if adds else Fold.DOUBLE_MANTISSA), result
    if is_inexact(result):  # a complex one then takes the op's complex form
        return Folding(Fold.FLOAT_SUM if adds else Fold.FLOAT_PRODUCT), result
    if is_float(source):
        verb = "sum" if adds else "multiply"
        raise DTypeError(f"cannot {verb} {source} as {result}; convert it first with astype")
    if is_wide(result):
        return Folding(Fold.WIDE_SUM if adds else Fold.WIDE_PRODUCT), result
    return Folding(Fold.INTEGER_SUM if adds else Fold.INTEGER_PRODUCT), result


def check_mean(
    x: Spec, axis: object, dtype: DTypeLike | None, keepdims: object, out_quant: Quant | None
) -> Reduction:
    axes = _Axes.of(x, axis, keepdims)
    if x.quant is not None:
        return _quantized(axes, dtype, x.quant if out_quant is None else out_quant, mean=True)
    check_quants(x, out_quant)
    folding, result = averaging(x.dtype, axes.count), float_result(x.dtype, dtype)
    if folding.rounds and FLOAT64 in (x.dtype, result):
        folding = replace(folding, fold=Fold.DOUBLE_SUM)
    return axes.task(folding, result)


def float_result(source: DType, dtype: DTypeLike | None) -> DType:
    """The dtype of a mean, and of what is like one."""
    usual = source if is_inexact(source) else FLOAT64
    result = usual if dtype is None else as_dtype(dtype)
    if not is_inexact(result):
        raise DTypeError(f"a mean is a float, not {result}; convert it with astype")
    return result


def is_along_rows(x: Spec, axis: object) -> bool:
    """Whether the axes hold neighbouring elements, and at least two of them."""
    axes = _Axes.of(x, axis, False)
    reduced = [each for each in axes.reduced if x.shape[each] > 1]
    return bool(reduced and x.size) and math.prod(x.shape[builtins.min(reduced) :]) == axes.count


def check_row_variance(
    x: Spec, axis: object, keepdims: object, ddof: float, dtype: DType, root: bool
) -> RowVariance:
    axes = _Axes.of(x, axis, keepdims)
    divisor = builtins.min(builtins.max(axes.count - ddof, 0.0), _LARGEST_FLOAT)
    return RowVariance(Spec(axes.shape, dtype), x.dtype, axes.count, divisor, root)


def check_spread(x: Spec, centre: Spec, axis: object, keepdims: object) -> Spread:
    if centre.dtype == FLOAT64:
        axes = _Axes.of(Spec(x.shape, FLOAT64), axis, keepdims)
        squares = plain_step(Op.SQUARED_DIFFERENCE, operands(x, centre), FLOAT64)
        return Spread(squares, axes.task(Folding(Fold.DOUBLE_SUM), FLOAT64))
    moments = _Axes.of(Spec(x.shape, FLOAT32), axis, keepdims).task(Folding(Fold.MOMENTS), FLOAT32)
    return Spread(plain_step(Op.SUBTRACT, operands(x, centre), FLOAT32), moments)


def _quantized(axes: _Axes, dtype: DTypeLike | None, out_quant: Quant, *, mean: bool) -> Reduction:
    stored = quantized_dtype(axes.x.dtype)
    result = stored if dtype is None else quantized_dtype(dtype)
    check_quants(axes.x, out_quant, result)
    folding = requantizing(axes.x, out_quant, axes.count, mean=mean)
    return axes.task(folding, result, out_quant)


def check_extreme(x: Spec, axis: object, keepdims: object, which: str) -> Reduction:
    folding = Folding(extreme(x.dtype), flipped=which == "min")
    return _Axes.of(x, axis, keepdims).filled().task(folding, x.dtype, x.quant)


def check_extreme_at(
    x: Spec, axis: object, keepdims: object, which: str, dtype: DType
) -> Reduction:
    axes = _Axes.of(x, None if axis is None else integer("axis", axis), keepdims)
    return axes.filled().task(Folding(Fold.EXTREME_AT, flipped=which == "min"), dtype)


def check_truth(x: Spec, axis: object, keepdims: object, which: str) -> Reduction:
    axes = _Axes.of(x, axis, keepdims)
    zero = 0 if x.quant is None else per_tensor("x", x.quant)[1]
    return axes.task(Folding(Fold.TRUTH, flipped=which == "all", zero=zero), BOOL)


# Other names, from NumPy and the Array API.
amax, amin = max, min
