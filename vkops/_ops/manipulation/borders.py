"""The borders of `pad` that take more than one copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops import _registry as ops
from vkops._dtypes import is_inexact
from vkops._errors import ShapeError
from vkops._ops.operands import plain_operands
from vkops._tensor import Tensor

STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}


def with_borders(x: Tensor, widths: Sequence[tuple[int, int]], mode: str, option: Any) -> Tensor:
    """Axis by axis, so that a corner comes from the borders before it."""
    (x,) = plain_operands(x)
    try:
        options = np.broadcast_to(np.array(np.asarray(option), object), (x.ndim, 2))
    except ValueError:
        raise ShapeError(f"{option!r} must be a number, a pair, or a pair for each axis") from None
    for axis, (pair, (first, last)) in enumerate(zip(widths, options, strict=True)):
        lines = x.swapaxes(0, axis)
        if any(pair) and not len(lines) and mode != "constant":
            raise ShapeError(f"axis {axis} of shape {x.shape} is empty; use mode 'constant'")
        if mode in ("reflect", "symmetric"):
            lines = _mirrored(lines, *pair, skipped=int(mode == "reflect"))
        elif any(pair):
            before = _border(lines, pair[0], mode, first)
            lines = ops.concatenate(
                [before, lines, _border(lines[::-1], pair[1], mode, last)[::-1]]
            )
        x = lines.swapaxes(0, axis)
    return x


def _border(lines: Tensor, width: int, mode: str, option: Any) -> Tensor:
    """What comes before the first of `lines`."""
    if mode == "linear_ramp":
        ramp: Tensor = ops.linspace(option or 0, lines[0], width, False, dtype=lines.dtype)
        return ramp
    value = option
    if mode != "constant":
        value = getattr(ops, STATISTICS[mode])(lines[:option], 0)
        value = value if is_inexact(lines.dtype) else ops.round(value)
    return ops.full_like(lines, value, shape=(width, *lines.shape[1:]))


def _mirrored(lines: Tensor, before: int, after: int, skipped: int) -> Tensor:
    period = len(lines) - skipped
    if not period:
        return ops.repeat(lines, before + 1 + after, 0)
    for width in before, after:
        while width:
            # Whole periods, so that a border wider than the tensor repeats it.
            count = min(width, (len(lines) - skipped) // period * period)
            image = (2 * lines[:1] - lines[skipped : skipped + count][::-1]).astype(lines.dtype)
            lines, width = ops.concatenate([image, lines]), width - count
        lines = lines[::-1]
    return lines
