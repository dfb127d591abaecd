"""The attributes that convolutions and pools share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import vkops as vk
from vkops._errors import ModelError, ShapeError
from vkops._ops.windows import Sweep
from vkops._tensor import Tensor
from vkops.onnx._ops.table import Sizes, chosen

# The share of an odd padding that goes in front.
AUTO_PADS = {"NOTSET": None, "": None, "VALID": None, "SAME_UPPER": 0, "SAME_LOWER": 1}


def sweeps(extents: Sizes, window: Sizes, attributes: Mapping[str, Any]) -> list[Sweep]:
    """One for each spatial axis."""
    odd, found = chosen("auto_pad", attributes.get("auto_pad", ""), AUTO_PADS), []
    for sweep in stated_sweeps(extents, window, attributes):
        if odd is not None:
            total = max(
                (sweep.extent - 1) // sweep.stride * sweep.stride + sweep.span - sweep.extent, 0
            )
            sweep = replace(sweep, before=(total + odd) // 2, after=total - (total + odd) // 2)
        found.append(sweep)
    return found


def stated_sweeps(extents: Sizes, window: Sizes, attributes: Mapping[str, Any]) -> list[Sweep]:
    rank = len(extents)
    strides, dilations = (attributes.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = (attributes.get("auto_pad") != "VALID" and attributes.get("pads")) or [0] * 2 * rank
    if not 0 < rank == len(window) == len(strides) == len(dilations) == len(pads) / 2:
        raise ShapeError(f"its window, strides, dilations and pads do not fit {rank} spatial axes")
    if min(*window, *strides, *dilations) < 1 or min(pads) < 0:
        raise ModelError("its window, strides and dilations must be positive, and no pad negative")
    return list(map(Sweep, extents, window, strides, dilations, pads[:rank], pads[rank:]))


def as_planes(found: list[Sweep]) -> list[Sweep]:
    """Those of a sequence, as those of an image of one row."""
    return [Sweep(1, 1, 1, 1, 0, 0), *found][-2:]


def cells(sweep: Sweep) -> Tensor:
    """The place in the padded axis that each position's taps read, as [positions, taps]."""
    if sweep.positions < 1:
        raise ShapeError(f"a window of {sweep.span} is larger than its padded axis")
    starts = vk.arange(sweep.positions) * sweep.stride
    return starts[:, None] + vk.arange(sweep.taps) * sweep.dilation


def unfolded(x: Tensor, axis: int, sweep: Sweep, fill: float = 0) -> Tensor:
    """`x` with one axis made into two: the window's positions, and its taps."""
    widths = [(sweep.before, sweep.after) if each == axis else (0, 0) for each in range(x.ndim)]
    return vk.take(vk.pad(x, widths, constant_values=fill), cells(sweep), axis)


def by_tap_and_position(sweep: Sweep, axis: int, rank: int) -> Tensor:
    """`cells` of one of `rank` axes, shaped to broadcast to [*window, *positions]."""
    shape = [1] * 2 * rank
    shape[axis], shape[rank + axis] = sweep.taps, sweep.positions
    return cells(sweep).T.reshape(shape)


def channels_last(x: Tensor) -> Tensor:
    return vk.moveaxis(x, 1, -1)


def channels_first(x: Tensor) -> Tensor:
    return vk.moveaxis(x, -1, 1)


def in_channels_last(op: Callable[..., Tensor], x: Tensor, *rest: Any, **options: Any) -> Tensor:
    """An op on images, in its faster layout. The compiler cancels neighbours' transposes."""
    return channels_first(op(channels_last(x), *rest, **options))
