"""Pools over any number of axes. What the 2-D ops cannot do is done one axis at a time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import vkops as vk
from vkops._dtypes import Array
from vkops._model.operators import Visit, integers
from vkops._ops.windows import Sweep
from vkops._tensor import Tensor
from vkops.onnx._ops.reductions import value_range
from vkops.onnx._ops.table import row, widened
from vkops.onnx._ops.windows import as_planes, in_channels_last, stated_sweeps, sweeps, unfolded

_NO_CELL = 2**31 - 1


def _sweeps(x: Tensor, attributes: Mapping[str, Any]) -> tuple[list[Sweep], list[Sweep]]:
    """With the padding that the file asks for, and with what `ceil_mode` adds to that."""
    found = sweeps(x.shape[2:], attributes["kernel_shape"], attributes)
    return found, list(map(_rounded_up, found)) if attributes.get("ceil_mode") else found


def _rounded_up(sweep: Sweep) -> Sweep:
    """The last window may hang over the end, but may not start in the padding."""
    steps = -((sweep.span - sweep.before - sweep.extent - sweep.after) // sweep.stride)
    steps -= steps * sweep.stride >= sweep.before + sweep.extent
    after = steps * sweep.stride + sweep.span - sweep.before - sweep.extent
    return replace(sweep, after=max(after, 0))


def _in_one_op(pool: Callable[..., Tensor], x: Tensor, found: list[Sweep]) -> Tensor | None:
    if len(found) > 2 or any(
        each.dilation > 1 or max(each.before, each.after) >= each.taps for each in found
    ):
        return None
    planes = as_planes(found)
    pooled = in_channels_last(
        pool,
        x if len(found) == 2 else x[:, :, None],
        tuple(each.taps for each in planes),
        stride=tuple(each.stride for each in planes),
        padding=tuple((each.before, each.after) for each in planes),
    )
    return pooled if len(found) == 2 else pooled[:, :, 0]


def _by_axis(
    reduce: Callable[..., Tensor], x: Tensor, found: list[Sweep], fill: float = 0
) -> Tensor:
    for axis, sweep in enumerate(found, 2):
        x = reduce(unfolded(x, axis, sweep, fill), axis + 1)
    return x


@row("MaxPool")
def max_pool(visit: Visit, x: Tensor, **attributes: Any) -> list[Tensor]:
    _, found = _sweeps(x, attributes)
    if len(visit.node.results) > 1:
        return _maxima_and_places(x, found, bool(attributes["storage_order"]))
    pooled = _in_one_op(vk.max_pool2d, x, found)
    return [_by_axis(vk.max, x, found, value_range(x)[0]) if pooled is None else pooled]


def _maxima_and_places(x: Tensor, found: list[Sweep], column_major: bool) -> list[Tensor]:
    shape, places = x.shape, vk.arange(x.size).reshape(x.shape)
    for axis, sweep in enumerate(found, 2):
        windows = unfolded(x, axis, sweep, value_range(x)[0])
        x = windows.max(axis + 1)
        is_top = (windows == vk.expand_dims(x, axis + 1)) | (windows != windows)
        places = vk.where(is_top, unfolded(places, axis, sweep, _NO_CELL), _NO_CELL).min(axis + 1)
    if column_major:
        order = vk.arange(math.prod(shape)).reshape(*shape[:2], *shape[:1:-1])
        places = vk.take(order.transpose(0, 1, *range(len(shape) - 1, 1, -1)), places)
    return [x, places.astype("int64")]


@row("AveragePool")
def average_pool(visit: Visit, x: Tensor, **attributes: Any) -> Tensor:
    stated, found = _sweeps(x, attributes)
    if attributes["count_include_pad"] and any(each.before or each.after for each in stated):
        x = vk.pad(x, [(0, 0), (0, 0), *((each.before, each.after) for each in stated)])
        found = [
            replace(each, extent=size, before=0, after=max(each.after - own.after, 0))
            for each, own, size in zip(found, stated, x.shape[2:], strict=True)
        ]
    if (pooled := _in_one_op(vk.average_pool2d, x, found)) is not None:
        return pooled
    counts = _by_axis(vk.sum, vk.ones((1, 1, *x.shape[2:])), found)
    return (_by_axis(vk.sum, widened(x), found) / counts).astype(x.dtype)


@row("LpPool")
def lp_pool(visit: Visit, x: Tensor, *, p: int, **attributes: Any) -> Tensor:
    totals = _by_axis(vk.sum, abs(widened(x)) ** p, _sweeps(x, attributes)[1])
    return (totals ** (1 / p)).astype(x.dtype)


@row("GlobalAveragePool", "GlobalMaxPool")
def global_pool(visit: Visit, x: Tensor) -> Tensor:
    reduce = vk.max if visit.node.op == "GlobalMaxPool" else vk.mean
    return reduce(x, tuple(range(2, x.ndim)), keepdims=True)


@row("GlobalLpPool")
def global_lp_pool(visit: Visit, x: Tensor, *, p: int) -> Tensor:
    totals = vk.sum(abs(widened(x)) ** p, tuple(range(2, x.ndim)), keepdims=True)
    return (totals ** (1 / p)).astype(x.dtype)


@row("MaxUnpool", static=(2,))
def max_unpool(
    visit: Visit, x: Tensor, places: Tensor, output_shape: Array | None = None, **attributes: Any
) -> Tensor:
    found = stated_sweeps(x.shape[2:], attributes["kernel_shape"], attributes)
    sizes = [(s.extent - 1) * s.stride + s.span - s.before - s.after for s in found]
    shape = [*x.shape[:2], *sizes] if output_shape is None else integers("shape", output_shape)
    result = vk.zeros(math.prod(shape), x.dtype)
    result[places] = x
    return result.reshape(shape)
