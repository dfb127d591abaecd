"""What each reduction accepts, and which fold carries it out."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Shape, axis_indices, flag, integer, is_sequence
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    INT32,
    UINT32,
    DType,
    as_dtype,
    is_float,
    is_long,
    is_unsigned,
)
from vkops._errors import DTypeError, QuantError, ShapeError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.folding import Folding, averaging, extreme, requantizing
from vkops._kernels.reduce.reduction import Reduction
from vkops._kernels.reduce.variance import RowVariance, Spread
from vkops._ops.reduce.quantization import check_quants
from vkops._quant import Quant, per_tensor, quantized_dtype
from vkops._spec import Spec

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class _Axes:
    """The axes of `x` that a call reduces, and the shape that is left."""

    x: Spec
    reduced: tuple[int, ...]
    shape: Shape

    @classmethod
    def of(cls, x: Spec, axis: object, keepdims: object) -> "_Axes":
        check_quants(x)
        # NumPy lets one integer name the only element of a rank-0 array.
        ndim = x.ndim if axis is None or is_sequence(axis) else max(x.ndim, 1)
        reduced = axis_indices(axis, ndim)[: x.ndim]
        kept = flag("keepdims", keepdims)
        sizes = [(1 if i in reduced else size) for i, size in enumerate(x.shape)]
        return cls(x, reduced, tuple(n for i, n in enumerate(sizes) if kept or i not in reduced))

    @property
    def count(self) -> int:
        return math.prod(self.x.shape[axis] for axis in self.reduced)

    def filled(self) -> "_Axes":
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


def check_prod(x: Spec, axis: object, dtype: DTypeLike | None, keepdims: object) -> Reduction:
    require_plain(x)
    return _Axes.of(x, axis, keepdims).task(*accumulating("prod", x.dtype, dtype))


def accumulating(which: str, source: DType, dtype: DTypeLike | None) -> tuple[Folding, DType]:
    """The arithmetic of a plain "sum" or "prod", and the dtype of its result."""
    keeps = is_float(source) or is_long(source)
    usual = source if keeps else UINT32 if is_unsigned(source) else INT32
    result, adds = usual if dtype is None else as_dtype(dtype), which == "sum"
    if result == BOOL:
        return Folding(Fold.TRUTH, flipped=not adds), BOOL
    if is_float(result):
        return Folding(Fold.FLOAT_SUM if adds else Fold.FLOAT_PRODUCT), result
    if is_float(source):
        verb = "sum" if adds else "multiply"
        raise DTypeError(f"cannot {verb} {source} as {result}; convert it first with astype")
    if is_long(result):
        return Folding(Fold.WIDE_SUM if adds else Fold.WIDE_PRODUCT), result
    return Folding(Fold.INTEGER_SUM if adds else Fold.INTEGER_PRODUCT), result


def require_plain(x: Spec) -> None:
    if x.quant is not None:
        raise QuantError("the tensor is quantized; pass vk.dequantize(x), or x.stored")


def check_mean(
    x: Spec, axis: object, dtype: DTypeLike | None, keepdims: object, out_quant: Quant | None
) -> Reduction:
    axes = _Axes.of(x, axis, keepdims)
    if x.quant is not None:
        return _quantized(axes, dtype, x.quant if out_quant is None else out_quant, mean=True)
    check_quants(x, out_quant)
    return axes.task(averaging(x.dtype, axes.count), float_result(x.dtype, dtype))


def float_result(source: DType, dtype: DTypeLike | None) -> DType:
    """The dtype of a mean, and of what is like one."""
    usual = source if is_float(source) else FLOAT32
    result = usual if dtype is None else as_dtype(dtype)
    if not is_float(result):
        raise DTypeError(f"a mean is a float, not {result}; convert it with astype")
    return result


def is_along_rows(x: Spec, axis: object) -> bool:
    """Whether the axes hold neighbouring elements, and at least two of them."""
    axes = _Axes.of(x, axis, False)
    reduced = [each for each in axes.reduced if x.shape[each] > 1]
    return bool(reduced and x.size) and math.prod(x.shape[min(reduced) :]) == axes.count


def check_row_variance(
    x: Spec, axis: object, keepdims: object, ddof: float, dtype: DType, root: bool
) -> RowVariance:
    axes = _Axes.of(x, axis, keepdims)
    divisor = min(max(axes.count - ddof, 0.0), _LARGEST_FLOAT)
    return RowVariance(Spec(axes.shape, dtype), x.dtype, axes.count, divisor, root)


def check_spread(x: Spec, centre: Spec, axis: object, keepdims: object) -> Spread:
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


def check_extreme_at(x: Spec, axis: object, keepdims: object, which: str) -> Reduction:
    axes = _Axes.of(x, None if axis is None else integer("axis", axis), keepdims)
    return axes.filled().task(Folding(Fold.EXTREME_AT, flipped=which == "min"), INT32)


def check_truth(x: Spec, axis: object, keepdims: object, which: str) -> Reduction:
    axes = _Axes.of(x, axis, keepdims)
    zero = 0 if x.quant is None else per_tensor("x", x.quant)[1]
    return axes.task(Folding(Fold.TRUTH, flipped=which == "all", zero=zero), BOOL)
