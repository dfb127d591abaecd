"""`where=` and `initial=` of the reductions, in terms of the same reductions without them."""

import functools
import math
from collections.abc import Callable
from typing import Any

from vkops import _registry as ops
from vkops._arguments import Axes, broadcast_shapes, real
from vkops._dtypes import BOOL, at_least_float32, is_inexact, part_dtype, promote, value_range
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._ops.logic import where
from vkops._ops.operands import as_tensor, device_of
from vkops._ops.quantization.checks import require_plain
from vkops._ops.reductions import float_result
from vkops._tensor import Tensor, TensorLike

_Reduce = Callable[..., Tensor]


def as_mask(mask: TensorLike, x: Tensor) -> Tensor:
    found = as_tensor(mask, device_of(x))
    if found.dtype != BOOL:
        raise DTypeError(f"where must be bool, not {found.dtype}; compare it with 0")
    return found


def _operands(x: TensorLike, mask: TensorLike) -> tuple[Tensor, Tensor]:
    x = as_tensor(x, device_of(mask))
    chosen = as_mask(mask, x)
    if broadcast_shapes(chosen.shape, x.shape) != x.shape:
        raise ShapeError(f"where has shape {chosen.shape}, which does not broadcast to {x.shape}")
    return x, chosen


def _filled(x: TensorLike, mask: Any, fill: Callable[[Tensor], float]) -> Tensor:
    x, chosen = _operands(x, mask)
    return x if mask is True else where(chosen, x, fill(x))


def _first(initial: Any, result: Tensor) -> Tensor:
    """`initial`, converted as an assignment to `result` would convert it."""
    first = ops.zeros_like(result, shape=())
    first[...] = initial
    return first


def _with_identity(
    combine: str | None,
    identity: bool,
    reduce: _Reduce,
    mask: Any,
    initial: Any,
    /,
    x: TensorLike,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    result = reduce(_filled(x, mask, lambda _: identity), *args, **kwargs)
    if initial is None:
        return result
    if combine is None:
        raise ArgumentError("it takes no initial")
    if result.quant is not None:
        raise ArgumentError("a quantized sum takes no initial; use vk.add on the result")
    combined: Tensor = getattr(ops, combine)(result, _first(initial, result))
    return combined


def _extreme(
    is_max: bool,
    reduce: _Reduce,
    mask: Any,
    initial: Any,
    /,
    x: TensorLike,
    axis: Axes = None,
    **kwargs: Any,
) -> Tensor:
    if initial is None:
        raise ArgumentError("where may leave no element, so give initial= too")

    def loser(x: Tensor) -> float:
        if x.quant is not None or is_inexact(x.dtype):
            return -math.inf if is_max else math.inf
        return not is_max if x.dtype == BOOL else value_range(x.dtype)[not is_max]

    x = _filled(x, mask, loser)
    if not x.size:
        return ops.positive(ops.full_like(x, initial, shape=ops.any(x, axis, **kwargs).shape))
    result = reduce(x, axis, **kwargs)
    first = _first(initial, result)
    if reduce.__name__.startswith("nan") and is_inexact(x.dtype):
        result = where(ops.isnan(result), first, result)
    return (ops.maximum if is_max else ops.minimum)(result, first)


def _moment(
    reduce: _Reduce,
    mask: Any,
    initial: Any,
    /,
    x: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    **options: Any,
) -> Tensor:
    """A mean, a variance or a standard deviation."""
    name, (x, chosen) = reduce.__name__, _operands(x, mask)
    require_plain(x.spec)
    lost = options.pop("correction", options.pop("ddof", 0)) if "mean" not in name else 0
    if unknown := [*options, *["initial"] * (initial is not None)]:
        raise ArgumentError(f"with where=, it takes no {unknown[0]}")
    if name.startswith("nan") and is_inexact(x.dtype):
        chosen = chosen & ~ops.isnan(x)
    chosen, result = ops.broadcast_to(chosen, x.shape), float_result(x.dtype, dtype)

    held = at_least_float32(promote(result, x.dtype) if is_inexact(x.dtype) else result)

    def mean(values: Tensor, keeps: bool, lost: float = 0) -> Tensor:
        count = (chosen.sum(axis, part_dtype(held), keepdims=keeps) - lost).clip(0)
        return where(chosen, values, False).sum(axis, held, keepdims=keeps) / count

    if "mean" in name:
        return mean(x, keepdims).astype(result)
    variance = mean(abs(x - mean(x, True)) ** 2, keepdims, real("ddof", lost)).real
    result = part_dtype(result) if dtype is None else result
    return (ops.sqrt(variance) if "std" in name else variance).astype(result)


# Each takes the reduction, `where`, `initial`, and then the reduction's own arguments.
MASKED_REDUCTIONS: dict[str, _Reduce] = {
    **dict.fromkeys(("sum", "nansum"), functools.partial(_with_identity, "add", False)),
    "prod": functools.partial(_with_identity, "multiply", True),
    "any": functools.partial(_with_identity, None, False),
    "all": functools.partial(_with_identity, None, True),
    **dict.fromkeys(("max", "nanmax"), functools.partial(_extreme, True)),
    **dict.fromkeys(("min", "nanmin"), functools.partial(_extreme, False)),
    **dict.fromkeys(("mean", "var", "std", "nanmean", "nanvar", "nanstd"), _moment),
}
