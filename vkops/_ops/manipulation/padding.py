"""Padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from vkops._arguments import choice, integers, is_sequence, real
from vkops._dtypes import Array, integer_range, is_complex, is_long
from vkops._errors import ArgumentError, QuantError, ShapeError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.remap import remap
from vkops._kernels.task import Task
from vkops._ops.decorators import op
from vkops._ops.engine import apply, takes_complex
from vkops._ops.manipulation.borders import STATISTICS, with_borders
from vkops._ops.operands import as_tensor, host_array
from vkops._ops.quantization.checks import resized
from vkops._quant import channels
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

Widths: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]] | Array
PadMode: TypeAlias = Literal[
    "constant",
    "edge",
    "reflect",
    "symmetric",
    "wrap",
    "empty",
    "linear_ramp",
    "maximum",
    "minimum",
    "mean",
    "median",
]

_MODES = {border.name.lower(): border for border in Border if border != Border.NONE}
_OPTIONS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(STATISTICS, "stat_length"),
}


@op
def pad(
    x: TensorLike,
    pad_width: Widths,
    mode: PadMode = "constant",
    constant_values: Any = None,
    *,
    stat_length: Widths | None = None,
    end_values: Any = None,
    reflect_type: Literal["even", "odd"] = "even",
) -> Tensor:
    """`x` with a border around it.

    Args:
        x: the tensor.
        pad_width: `(before, after)` for each axis. One number or one pair serves every axis.
        mode: what fills the border, as in NumPy. "edge" repeats the outermost element, "reflect"
            mirrors about it, "symmetric" mirrors and includes it, and "wrap" continues from the
            other end. "maximum", "minimum", "mean" and "median" are those of each line.
        constant_values: those of a "constant" border, given as `pad_width` is; zero by default.
            They are real values, also for a quantized tensor.
        stat_length: how many elements at each end a statistic is of; by default all.
        end_values: where a "linear_ramp" from the edge ends; zero by default.
        reflect_type: "odd" also mirrors the values, about that of the edge.

    >>> vk.pad([1, 2, 3], (2, 1), "reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    x, mode = as_tensor(x), "constant" if mode == "empty" else mode
    given = {
        "constant_values": constant_values,
        "stat_length": stat_length,
        "end_values": end_values,
        "reflect_type": choice("reflect_type", reflect_type, ("even", "odd")) == "odd" or None,
    }
    own = given.pop(_OPTIONS.get(choice("mode", mode, get_args(PadMode)), ""), None)
    for name in (name for name, value in given.items() if value is not None):
        raise ArgumentError(f"{name} does not go with mode {mode!r}; leave it out")
    is_one_value = mode == "constant" and not np.ndim(own) and not is_complex(x.dtype)
    if mode in _MODES and (own is None or is_one_value):
        return apply(_check_pad, (x,), pad_width, mode, own)
    return with_borders(x, width_pairs("pad_width", pad_width, x.ndim), mode, own)


@takes_complex
def _check_pad(x: Spec, pad_width: object, mode: object, constant_values: object) -> Task:
    border = _MODES[choice("mode", mode, _MODES)]
    index_map = IndexMap.dense(x.shape).padded(width_pairs("pad_width", pad_width, x.ndim), border)
    output = resized(x, index_map.shape)
    if border == Border.CONSTANT:
        value = 0 if constant_values is None else constant_values
        return remap(x, output, index_map, fill=fill_bytes(x, value))
    for index, axis in enumerate(index_map.axes):
        if axis.padded and not axis.extent:
            raise ShapeError(
                f"axis {index} of shape {x.shape} is empty, so mode {mode!r} has nothing to "
                "repeat; use mode 'constant'"
            )
    return remap(x, output, index_map)


def width_pairs(name: str, widths: Any, count: int) -> list[tuple[int, int]]:
    """A (before, after) pair for each of `count` axes, broadcast as `np.pad` does."""
    nested = is_sequence(widths) and all(map(is_sequence, widths))
    rows = [integers(name, row, minimum=0) for row in (widths if nested else [widths])]
    if len(rows) not in (1, count) or any(len(row) not in (1, 2) for row in rows):
        raise ShapeError(
            f"{name} must be a number, (before, after), or one such pair for each of {count} "
            f"axes, not {widths!r}"
        )
    return [(row[0], row[-1]) for row in rows] * (count if len(rows) == 1 else 1)


def fill_bytes(x: Spec, value: Any) -> bytes:
    """The element of `x`'s kind that stands for the real `value`."""
    number = real("constant_values", value)
    if x.quant is None:
        # A float would lose a NaN's bits, and the last ones of a 64-bit integer.
        exact = isinstance(value, np.ndarray | np.generic) or (is_long(x.dtype) and number < 2**65)
        scalar = value if exact else number
        return host_array(scalar, x.dtype).tobytes()
    scales, zero_points = channels(x.quant)
    with np.errstate(over="ignore", under="ignore"):
        steps = np.nan_to_num(np.float32(number) / scales).astype(np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps))
    stored = np.clip(rounded + zero_points, *integer_range(x.dtype)).astype(x.dtype)
    if np.any(stored != stored[0]):
        raise QuantError(
            f"padding of {number} is not one stored value in all the channels of {x.quant}; "
            "dequantize first"
        )
    return bytes(stored[:1].data)
