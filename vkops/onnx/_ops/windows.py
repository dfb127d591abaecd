"""Convolutions and pools, and the attributes that they share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT64, Array
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import Visit, integers
from vkops._ops.creation.ranges import positions
from vkops._ops.nn.convolution import over_many_axes, transposed_over_many_axes
from vkops._ops.nn.pooling import maxima_and_places
from vkops._ops.nn.windows import WindowAxis, same_padding, sliding
from vkops._tensor import Tensor
from vkops.onnx._ops import as_products
from vkops.onnx._ops.table import Sizes, chosen, lined_up, row, widened

# The share of an odd padding that goes in front.
AUTO_PADS = {"NOTSET": None, "": None, "VALID": None, "SAME_UPPER": 0, "SAME_LOWER": 1}

_ByRank = dict[int, Callable[..., Tensor]]
_CONVOLUTIONS: _ByRank = {1: vk.conv1d, 2: vk.conv2d, 3: vk.conv3d}
_TRANSPOSED: _ByRank = {1: vk.conv1d_transpose, 2: vk.conv2d_transpose, 3: vk.conv3d_transpose}


def window_paths(extents: Sizes, window: Sizes, attributes: Mapping[str, Any]) -> list[WindowAxis]:
    """One for each spatial axis."""
    paths = stated_paths(extents, window, attributes)
    if (odd := chosen("auto_pad", attributes.get("auto_pad", ""), AUTO_PADS)) is None:
        return paths
    pads = (
        same_padding(each.extent, each.span, each.stride)[:: -1 if odd else 1] for each in paths
    )
    return [replace(p, before=pad[0], after=pad[1]) for p, pad in zip(paths, pads, strict=True)]


def stated_paths(extents: Sizes, window: Sizes, attributes: Mapping[str, Any]) -> list[WindowAxis]:
    rank = len(extents)
    strides, dilations = (attributes.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = (attributes.get("auto_pad") != "VALID" and attributes.get("pads")) or [0] * 2 * rank
    if not 0 < rank == len(window) == len(strides) == len(dilations) == len(pads) / 2:
        raise ShapeError(f"its window, strides, dilations and pads do not fit {rank} spatial axes")
    if min(*window, *strides, *dilations) < 1 or min(pads) < 0:
        raise ModelError("its window, strides and dilations must be positive, and no pad negative")
    return list(map(WindowAxis, extents, window, strides, dilations, pads[:rank], pads[rank:]))


def keywords(paths: Sequence[WindowAxis]) -> dict[str, Any]:
    """Those of an op that slides along these axes. For sequences they are no tuples."""
    return {name: each[0] if len(paths) == 1 else each for name, each in sliding(paths).items()}


def channels_last(x: Tensor) -> Tensor:
    return vk.moveaxis(x, 1, -1)


def channels_first(x: Tensor) -> Tensor:
    return vk.moveaxis(x, -1, 1)


def in_channels_last(op: Callable[..., Tensor], x: Tensor, *rest: Any, **options: Any) -> Tensor:
    """An op on images, in its faster layout. The compiler cancels neighbours' transposes."""
    return channels_first(op(channels_last(x), *rest, **options))


@row("Conv")
def conv(
    visit: Visit, x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any
) -> Tensor:
    if x.dtype != FLOAT64:
        return convolved(x, w, bias, attributes)
    paths = window_paths(x.shape[2:], w.shape[2:], attributes)
    return _biased(as_products.convolved(x, w, paths, attributes["group"]), bias)


def _biased(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + lined_up(bias, 1, x.ndim)


def convolved(
    x: Tensor, w: Tensor, bias: Tensor | None, attributes: Mapping[str, Any], **options: Any
) -> Tensor:
    """`options` are further keywords of `conv2d`."""
    paths = window_paths(x.shape[2:], w.shape[2:], attributes)
    convolve = _CONVOLUTIONS.get(len(paths), over_many_axes)
    options |= keywords(paths) | {"groups": attributes["group"]}
    return in_channels_last(convolve, x, channels_last(w), bias, **options)


@row("ConvTranspose")
def conv_transpose(
    visit: Visit, x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any
) -> Tensor:
    found, groups = _cropping(x, w, attributes), attributes["group"]
    if x.dtype == FLOAT64:
        return _biased(as_products.spread(x, w, found, groups), bias)
    inputs, outputs, *window = w.shape
    w = w.reshape(groups, inputs // groups, outputs, *window).swapaxes(1, 2)
    w = w.reshape(groups * outputs, inputs // groups, *window)
    options = keywords([replace(each, after=max(each.after, 0)) for each in found])
    extras = [max(-each.after, 0) for each in found]
    options |= {"groups": groups, "output_padding": extras if extras[1:] else extras[0]}
    spread = _TRANSPOSED.get(len(found), transposed_over_many_axes)
    return in_channels_last(spread, x, channels_last(w), bias, **options)


def _cropping(x: Tensor, w: Tensor, attributes: Mapping[str, Any]) -> list[WindowAxis]:
    """Paths whose padding is what to crop from the whole result. A negative one adds to it."""
    stated, found = stated_paths(x.shape[2:], w.shape[2:], attributes), []
    odd = chosen("auto_pad", attributes["auto_pad"], AUTO_PADS)
    extras = attributes.get("output_padding") or [0] * len(stated)
    sizes = attributes.get("output_shape", ())[-len(stated) :] or [None] * len(stated)
    for path, extra, size in zip(stated, extras, sizes, strict=True):
        if size is None and odd is not None:
            size = path.extent * path.stride
        if size is not None:
            total = (path.extent - 1) * path.stride + path.span + extra - size
            before = max(total + (odd != 0), 0) // 2
            path = replace(path, before=before, after=total - before)
        found.append(replace(path, after=path.after - extra))
    return found


@row("Col2Im", static=(1, 2))
def columns_to_image(
    visit: Visit, x: Tensor, image: Array, block: Array, **attributes: Any
) -> Tensor:
    found = stated_paths(integers("image_shape", image), integers("block_shape", block), attributes)
    taps, places = [each.taps for each in found], [each.positions for each in found]
    if x.ndim != 3 or x.shape[1] % math.prod(taps) or x.shape[2] != math.prod(places):
        raise ShapeError(f"shape {x.shape} does not hold blocks of {taps} at {places} places")
    return as_products.folded(x, found)


def _pool_paths(
    x: Tensor, attributes: Mapping[str, Any]
) -> tuple[list[WindowAxis], list[WindowAxis]]:
    """With the padding that the file asks for, and with what `ceil_mode` adds to that."""
    found = window_paths(x.shape[2:], attributes["kernel_shape"], attributes)
    return found, list(map(_rounded_up, found)) if attributes.get("ceil_mode") else found


def _rounded_up(path: WindowAxis) -> WindowAxis:
    """The last window may hang over the end, but may not start in the padding."""
    steps = -((path.span - path.before - path.extent - path.after) // path.stride)
    steps -= steps * path.stride >= path.before + path.extent
    after = steps * path.stride + path.span - path.before - path.extent
    return replace(path, after=max(after, 0))


def _pooled(kind: str, x: Tensor, paths: list[WindowAxis]) -> Any:
    """With its channels last, which is faster."""
    name = chosen("number of axes", len(paths), {n: f"{kind}_pool{n}d" for n in (1, 2, 3)})
    window = [each.taps for each in paths]
    return getattr(vk, name)(channels_last(x), window, **keywords(paths))


@row("MaxPool")
def max_pool(visit: Visit, x: Tensor, **attributes: Any) -> list[Tensor]:
    _, paths = _pool_paths(x, attributes)
    if len(visit.node.results) == 1 and x.dtype != FLOAT64:
        return [channels_first(_pooled("max", x, paths))]
    maxima, places = maxima_and_places(x, paths, 2)
    cells = math.prod(x.shape[2:])
    if attributes["storage_order"]:
        places = positions(cells).reshape(x.shape[:1:-1]).T.take(places)
    planes = vk.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(paths))
    return [maxima, planes * cells + places]


@row("AveragePool")
def average_pool(visit: Visit, x: Tensor, **attributes: Any) -> Tensor:
    stated, found = _pool_paths(x, attributes)
    if attributes["count_include_pad"] and any(each.before or each.after for each in stated):
        x = vk.pad(x, [(0, 0), (0, 0), *((each.before, each.after) for each in stated)])
        found = [
            replace(each, extent=size, before=0, after=max(each.after - own.after, 0))
            for each, own, size in zip(found, stated, x.shape[2:], strict=True)
        ]
    if x.dtype == FLOAT64:
        return _window_sums(x, found) / _window_sums(vk.ones((1, 1, *x.shape[2:])), found)
    return channels_first(_pooled("average", x, found))


def _window_sums(x: Tensor, spatial: list[WindowAxis]) -> Tensor:
    paths = [*(WindowAxis(size, 1, 1, 1, 0, 0) for size in x.shape[:2]), *spatial]
    return vk.reduce_window(x, "sum", [each.taps for each in paths], **keywords(paths))


@row("LpPool")
def lp_pool(visit: Visit, x: Tensor, *, p: int, **attributes: Any) -> Tensor:
    totals = _window_sums(abs(widened(x)) ** p, _pool_paths(x, attributes)[1])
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
    found = stated_paths(x.shape[2:], attributes["kernel_shape"], attributes)
    sizes = [(s.extent - 1) * s.stride + s.span - s.before - s.after for s in found]
    shape = [*x.shape[:2], *sizes] if output_shape is None else integers("shape", output_shape)
    x, places = (each.reshape(1, each.size, 1) for each in (x, places))  # they count over all axes
    return vk.max_unpool(x, places, [math.prod(shape)]).reshape(shape)
