"""Reductions and running totals."""

import math
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import Array, integer_range, is_float
from vkops._model.operators import Visit, integer, integers
from vkops._tensor import Tensor
from vkops.onnx._ops.table import along, axis_of, row, widened

Axes = tuple[int, ...]
Reduce = Callable[[Any, Any, Axes], Any]  # from the ops, x and the axes, which it keeps


def _reduction(name: str, on_host: bool = False) -> Callable[[Reduce], Reduce]:
    def enter(reduce: Reduce) -> Reduce:
        @row(name, static=(1,), on_host=on_host)
        def run(
            visit: Visit,
            x: Any,
            axes: Array | None = None,
            *,
            keepdims: int,
            noop_with_empty_axes: int = 0,
        ) -> Any:
            over = () if axes is None or not axes.size else tuple(integers("axes", axes))
            if not over and not noop_with_empty_axes:
                over = tuple(range(x.ndim))
            result = visit.ops.astype(reduce(visit.ops, x, over), x.dtype)
            return result if keepdims else visit.ops.squeeze(result, over)

        return reduce

    return enter


def value_range(x: Any) -> tuple[float, float]:
    return (-math.inf, math.inf) if is_float(x.dtype) else integer_range(x.dtype)


@_reduction("ReduceSum", on_host=True)
def _sum(ops: Any, x: Any, axes: Axes) -> Any:
    return ops.sum(x, axes, keepdims=True)


@_reduction("ReduceProd", on_host=True)
def _product(ops: Any, x: Any, axes: Axes) -> Any:
    return ops.prod(x, axes, keepdims=True)


@_reduction("ReduceMax", on_host=True)
def _max(ops: Any, x: Any, axes: Axes) -> Any:
    if x.size:
        return ops.max(x, axes, keepdims=True)
    return ops.full(_sum(ops, x, axes).shape, value_range(x)[0], x.dtype)


@_reduction("ReduceMin", on_host=True)
def _min(ops: Any, x: Any, axes: Axes) -> Any:
    if x.size:
        return ops.min(x, axes, keepdims=True)
    return ops.full(_sum(ops, x, axes).shape, value_range(x)[1], x.dtype)


@_reduction("ReduceMean")
def _mean(ops: Any, x: Tensor, axes: Axes) -> Any:
    if is_float(x.dtype):
        return vk.mean(x, axes, keepdims=True)
    total = _sum(ops, x, axes)
    return vk.sign(total) * (abs(total) // math.prod(x.shape[axis] for axis in axes))


@_reduction("ReduceL1")
def _l1(ops: Any, x: Tensor, axes: Axes) -> Any:
    return _sum(ops, abs(x), axes)


@_reduction("ReduceSumSquare")
def _sum_square(ops: Any, x: Tensor, axes: Axes) -> Any:
    return _sum(ops, vk.square(widened(x)), axes)


@_reduction("ReduceL2")
def _l2(ops: Any, x: Tensor, axes: Axes) -> Any:
    return vk.sqrt(_sum_square(ops, x.astype("float32"), axes))


@_reduction("ReduceLogSum")
def _log_sum(ops: Any, x: Tensor, axes: Axes) -> Any:
    return vk.log(_sum(ops, x.astype("float32"), axes))


@_reduction("ReduceLogSumExp")
def _log_sum_exp(ops: Any, x: Tensor, axes: Axes) -> Any:
    x = x.astype("float32")
    top = _max(ops, x, axes)
    top = vk.where(vk.isfinite(top), top, 0)
    return _log_sum(ops, vk.exp(x - top), axes) + top


@row("ArgMax", "ArgMin")
def arg_extreme(
    visit: Visit, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    find = vk.argmax if visit.node.op == "ArgMax" else vk.argmin
    found = find(vk.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
    return (x.shape[axis] - 1 - found if select_last_index else found).astype("int64")


@row("CumSum", "CumProd", static=(1,))
def cumulative(visit: Visit, x: Tensor, axis: Array, *, exclusive: int, reverse: int) -> Tensor:
    run = vk.cumulative_sum if visit.node.op == "CumSum" else vk.cumulative_prod
    over = axis_of(integer("axis", axis), x.ndim)
    totals = run(vk.flip(x, over) if reverse else x, axis=over, include_initial=bool(exclusive))
    totals = totals[along(over, slice(x.shape[over]))].astype(x.dtype)
    return vk.flip(totals, over) if reverse else totals
