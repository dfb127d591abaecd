"""Pooling, with the reduction engine's arithmetic, and resizing, with LiteRT's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import UINT32, Array, is_float, is_long
from vkops._kernels.common import (
    divisor,
    type_code,
    with_vectors,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.dispatch import OUTPUT, Buffer, Dispatch, Input, Scratch, Table, Value
from vkops._kernels.reduce.codes import Blend
from vkops._kernels.reduce.reduction import quad_workgroups
from vkops._kernels.reduce.teams import QUAD, Folding
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant

LONGEST_WINDOW = 2**14  # some drivers end a shader's loops after 65,535 iterations in all
_WORK_PER_CELL = 16
_LARGEST_AREA = 256  # a larger window is folded across, and then down

LONGEST_SIDE = 2**22  # float32 still tells a pixel's centre from its edge
_FIXED_ONE = 1024


class Planes(NamedTuple):
    """An NHWC shape. An NCHW image is a batch of images with one channel each."""

    batch: int
    height: int
    width: int
    channels: int

    @property
    def size(self) -> int:
        return math.prod(self)

    @property
    def pushed(self) -> Value:
        """The shaders' `Image`."""
        return self.size, divisor(self.height), divisor(self.width), divisor(self.channels)


class Slide(NamedTuple):
    """The shader's `Slide`."""

    extent: int
    taps: int
    stride: int = 1
    before: int = 0

    @property
    def cells(self) -> int:
        """The most cells of the image that the window covers."""
        return min(self.taps, self.extent)


@dataclass(frozen=True, eq=False)
class Pooling(Task):
    """The task that folds a window at each pixel of `result`."""

    output: Spec
    result: Planes
    down: Slide
    across: Slide
    folding: Folding

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        if self.down.cells * self.across.cells <= _LARGEST_AREA or self.down.cells == 1:
            return [self._dispatch(Input(0), OUTPUT, device)]
        states = Scratch(self.folding.state_bytes(self._row_states.size))
        return [self._dispatch(Input(0), states, device), self._dispatch(states, OUTPUT, device)]

    @property
    def _row_states(self) -> Planes:
        return self.result._replace(height=self.down.extent)

    def _dispatch(self, source: Buffer, target: Buffer, device: Capabilities) -> Dispatch:
        first, last = isinstance(source, Input), target is OUTPUT
        result = self.result if last else self._row_states
        constants = self.folding.constants(self.output.dtype, self.output, first=first, last=last)
        aligned = result.channels % QUAD == 0 and not is_long(self.output.dtype)
        constants |= {"WORKGROUP": workgroup_size(device), "ALIGNED": aligned}
        push = {
            "result": result.pushed,
            "down": self.down if last else Slide(self.down.extent, taps=1),
            "across": self.across,
            "reading": self.folding.reading(self._row_states.size),
            "writing": self.folding.writing(self.output, result.size),
        }
        workgroups = quad_workgroups(result.size, device)
        work = (
            _WORK_PER_CELL
            * result.size
            * (self.across.cells if first else 1)
            * (self.down.cells if last else 1)
        )
        shader = with_vectors("reduce/pool", device)
        return Dispatch(shader, (source, target), workgroups, constants, push, work)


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
