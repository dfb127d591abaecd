"""Reductions, running totals and norms. Each norm is worked out in at least float32."""

import math
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT64, Array, is_float, value_range
from vkops._errors import ModelError
from vkops._model.integers import truncated_mean
from vkops._model.operators import Visit, integer, integers
from vkops._ops.declared import single
from vkops._ops.nn.norms import over_neighbours
from vkops._tensor import Tensor
from vkops.onnx._ops.table import (
    along,
    as_real,
    axis_of,
    chosen,
    lined_up,
    opset,
    row,
    widened,
)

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


@_reduction("ReduceSum", on_host=True)
def _sum(ops: Any, x: Any, axes: Axes) -> Any:
    return ops.sum(x, axes, x.dtype, keepdims=True)


@_reduction("ReduceProd", on_host=True)
def _product(ops: Any, x: Any, axes: Axes) -> Any:
    return ops.prod(x, axes, x.dtype, keepdims=True)


@_reduction("ReduceMax", on_host=True)
def _max(ops: Any, x: Any, axes: Axes) -> Any:
    if x.size:
        return ops.max(x, axes, keepdims=True)
    return ops.full(_sum(ops, x, axes).shape, value_range(x.dtype)[0], x.dtype)


@_reduction("ReduceMin", on_host=True)
def _min(ops: Any, x: Any, axes: Axes) -> Any:
    if x.size:
        return ops.min(x, axes, keepdims=True)
    return ops.full(_sum(ops, x, axes).shape, value_range(x.dtype)[1], x.dtype)


@_reduction("ReduceMean")
def _mean(ops: Any, x: Tensor, axes: Axes) -> Any:
    if is_float(x.dtype):
        return vk.mean(x, axes, keepdims=True)
    return truncated_mean(ops, x, axes, keepdims=True)


@_reduction("ReduceL1")
def _l1(ops: Any, x: Tensor, axes: Axes) -> Any:
    return _sum(ops, abs(x), axes)


@_reduction("ReduceSumSquare")
def _sum_square(ops: Any, x: Tensor, axes: Axes) -> Any:
    return _sum(ops, vk.square(widened(x)), axes)


@_reduction("ReduceL2")
def _l2(ops: Any, x: Tensor, axes: Axes) -> Any:
    return vk.sqrt(_sum_square(ops, as_real(x), axes))


@_reduction("ReduceLogSum")
def _log_sum(ops: Any, x: Tensor, axes: Axes) -> Any:
    return vk.log(_sum(ops, as_real(x), axes))


@_reduction("ReduceLogSumExp")
def _log_sum_exp(ops: Any, x: Tensor, axes: Axes) -> Any:
    x = as_real(x)
    top = _max(ops, x, axes)
    top = vk.where(vk.isfinite(top), top, 0)
    return _log_sum(ops, vk.exp(x - top), axes) + top


@row("ArgMax", "ArgMin")
def arg_extreme(
    visit: Visit, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    find = vk.argmax if visit.node.op == "ArgMax" else vk.argmin
    found = find(vk.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
    return x.shape[axis] - 1 - found if select_last_index else found


@row("CumSum", "CumProd", static=(1,))
def cumulative(visit: Visit, x: Tensor, axis: Array, *, exclusive: int, reverse: int) -> Tensor:
    run = vk.cumulative_sum if visit.node.op == "CumSum" else vk.cumulative_prod
    over = axis_of(integer("axis", axis), x.ndim)
    totals = run(
        vk.flip(x, over) if reverse else x,
        axis=over,
        dtype=x.dtype,
        include_initial=bool(exclusive),
    )
    totals = totals[along(over, slice(x.shape[over]))]
    return vk.flip(totals, over) if reverse else totals


def _normal(x: Tensor, axes: Axes, epsilon: float, *, centred: bool = True) -> Tensor:
    """A norm without its scale. The kernels for norms would round float64."""
    if x.dtype != FLOAT64:
        norm = vk.layer_norm if centred else vk.rms_norm
        return norm(x, axis=axes, epsilon=epsilon, dtype="float32")
    x = x - vk.mean(x, axes, keepdims=True) if centred else x
    return x / vk.sqrt(vk.mean(vk.square(x), axes, keepdims=True) + epsilon)


def _per_channel(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    axis = min(1, x.ndim - 1)
    return x * lined_up(widened(scale), axis, x.ndim) + lined_up(widened(bias), axis, x.ndim)


@row("BatchNormalization")
def batch_norm(
    visit: Visit,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    training_mode: int = 0,
) -> Tensor:
    if training_mode or len(visit.node.results) > 1:
        raise ModelError("it is in training mode; export the model for inference")
    if mean.ndim > 1:  # opset 7 without `spatial` has values for each element of an item
        gain = widened(scale) / vk.sqrt(widened(variance) + epsilon)
        return ((widened(x) - mean) * gain + bias).astype(x.dtype)
    if x.dtype == FLOAT64:
        centre = lined_up(mean, min(1, x.ndim - 1), x.ndim)
        return _per_channel(x - centre, scale / vk.sqrt(variance.astype(FLOAT64) + epsilon), bias)
    if x.ndim == 1:  # of one channel, or of one element for each
        x = x[:, None] if scale.size == 1 else x[None]
        return vk.batch_norm(x, mean, variance, scale, bias, epsilon=epsilon).ravel()
    return vk.batch_norm(x, mean, variance, scale, bias, axis=1, epsilon=epsilon)


@row("InstanceNormalization")
def instance_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float
) -> Tensor:
    normal = _normal(x, tuple(range(2, x.ndim)), epsilon)
    return _per_channel(normal, scale, bias).astype(x.dtype)


@row("GroupNormalization")
def group_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int
) -> Tensor:
    grouped = x.reshape(x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    normal = _normal(grouped, (-1,), epsilon)
    if opset(visit) >= 21:  # until then, scale and bias were for each group
        normal = normal.reshape(x.shape)
    return _per_channel(normal, scale, bias).reshape(x.shape).astype(x.dtype)


@row("LayerNormalization")
def layer_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float
) -> list[Tensor]:
    axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
    fits = all(each is None or each.shape == x.shape[axis:] for each in (scale, bias))
    if fits and x.dtype != FLOAT64:
        result = vk.layer_norm(x, scale, bias, axis=axes, epsilon=epsilon)
    else:
        result = _normal(x, axes, epsilon) * scale
        result = (result if bias is None else result + bias).astype(x.dtype)
    if len(visit.node.results) == 1:
        return [result]
    mean = vk.mean(widened(x), axes, keepdims=True)
    variance = vk.mean(vk.square(x - mean), axes, keepdims=True)
    return [result, single(mean), single(vk.rsqrt(variance + epsilon))]


@row("RMSNormalization")
def rms_norm(visit: Visit, x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
    if scale.shape == x.shape[axis:] and FLOAT64 not in (x.dtype, scale.dtype):
        return vk.rms_norm(x, scale, axis=axes, epsilon=epsilon, dtype=scale.dtype)
    return (_normal(x, axes, epsilon, centred=False) * scale).astype(scale.dtype)


@row("LpNormalization")
def lp_norm(visit: Visit, x: Tensor, *, axis: int, p: int) -> Tensor:
    totals = vk.sum(chosen("p", p, {1: vk.abs, 2: vk.square})(widened(x)), axis, keepdims=True)
    norms = totals if p == 1 else vk.sqrt(totals)
    return vk.where(norms == 0, 0, x / norms).astype(x.dtype)


@row("LRN")
def local_response_norm(
    visit: Visit, x: Tensor, *, size: int, alpha: float, beta: float, bias: float
) -> Tensor:
    return over_neighbours(widened(x), size, 1, alpha, beta, bias).astype(x.dtype)
