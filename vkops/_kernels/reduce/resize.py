"""Resizing: where each output row and column samples, in LiteRT's own arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import UINT32, Array, is_float, is_long
from vkops._kernels.common import (
    type_code,
    with_vectors,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.reduce.codes import Blend
from vkops._kernels.reduce.folding import QUAD
from vkops._kernels.reduce.images import Planes
from vkops._kernels.reduce.reduction import quad_workgroups
from vkops._plan import OUTPUT, Dispatch, Input, Table, Task, Value
from vkops._spec import Spec
from vkops._variants import Variant

LONGEST_SIDE = 2**22  # float32 still tells a pixel's centre from its edge
_FIXED_ONE = 1024


@dataclass(frozen=True, eq=False)
class Resizing(Task):
    """The task that samples `source` at each pixel of `result`."""

    output: Spec
    source: Planes
    result: Planes
    blend: Blend
    align_corners: bool
    half_pixel: bool

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        rows = self._samples(self.source.height, self.result.height)
        columns = self._samples(self.source.width, self.result.width)
        dtype, channels = self.output.dtype, self.result.channels
        if is_long(dtype):  # only ever copied, so each word can be a channel
            dtype, channels = UINT32, 2 * channels
        together = channels if channels < QUAD else 1
        lanes = self.result._replace(channels=channels // together)
        constants = {
            "TOGETHER": together,
            "WORKGROUP": workgroup_size(device),
            "TYPE": type_code(
                np.dtype(f"u{dtype.itemsize}") if self.blend is Blend.NEAREST else dtype
            ),
            "ALIGNED": channels % QUAD == 0,
            "BLEND": self.blend,
        }
        push: dict[str, Value] = {
            "result": lanes.pushed,
            "source_height": self.source.height,
            "source_width": self.source.width,
        }
        buffers = Input(0), OUTPUT, Table(np.concatenate([rows, columns]))
        return [
            Dispatch(
                with_vectors("reduce/resize", device),
                buffers,
                quad_workgroups(lanes.size, device),
                constants,
                push,
            )
        ]

    def _samples(self, extent: int, count: int) -> Array:
        """A row per output: the two inputs that it lies between, and the second one's weight."""
        trim = int(self.align_corners and count > 1)
        points = self._points(count, extent - trim, count - trim)
        table = np.zeros((count, QUAD), np.uint32)
        table[:, 0] = first = np.clip(np.floor(points), 0, extent - 1)
        table[:, 1] = np.clip(np.ceil(points), 0, extent - 1)
        weights = points - first
        # Past an edge, both inputs are one pixel. Only LiteRT's float32 blend of integers can tell.
        if self.blend is Blend.FIXED or is_float(self.output.dtype):
            weights[table[:, 0] == table[:, 1]] = 0
        fixed = self.blend is Blend.FIXED
        table[:, 2] = weights * _FIXED_ONE if fixed else weights.astype(np.float32).view(np.uint32)
        return table

    def _points(self, count: int, source_span: int, result_span: int) -> Array:
        """Each output's position in the input."""
        if self.blend is Blend.FIXED:
            step = (_FIXED_ONE * source_span + result_span // 2) // result_span
            start = step // 2 - _FIXED_ONE // 2 if self.half_pixel else 0
            return (start + step * np.arange(count)) / _FIXED_ONE
        offset = np.float32(0.5 * self.half_pixel)
        scale = np.float32(source_span) / np.float32(result_span)
        points: Array = (np.arange(count, dtype=np.float32) + offset) * scale
        if self.blend is Blend.NEAREST:
            points = np.floor(points.astype(np.float64) + 0.5 * self.align_corners)
            return points
        return points - offset
