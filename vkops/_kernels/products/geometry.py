"""Where a product's elements are: the host's half of matrix.glsl and window.glsl."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeAlias

from vkops._dtypes import DType
from vkops._kernels.common import ceil_div, divisor
from vkops._kernels.products.codes import Access
from vkops._plan import Value

Pair: TypeAlias = tuple[int, int]


def _access(dtype: DType, lanes: int, run: int, *, one_run: bool) -> Access:
    """For a line made of runs of `run` adjacent elements, each starting at a multiple of `run`."""
    if run % lanes == 0:
        return Access.VECTORS
    if run * dtype.itemsize % 4 == 0:
        return Access.WORDS
    return Access.SHIFTED_WORDS if one_run else Access.ELEMENTS


class BatchAxis(NamedTuple):
    """A batch axis's size, and which operands have it rather than broadcast along it."""

    size: int
    x: bool
    w: bool
    bias: bool


@dataclass(frozen=True)
class Matrices:
    """x is [rows, depth]; w is [depth, columns] if `w_across`, else [columns, depth]."""

    name: ClassVar[str] = "matrix"
    groups: ClassVar[int] = 1
    depthwise: ClassVar[bool] = False
    channels_first: ClassVar[bool] = False

    rows: int
    columns: int
    depth: int
    w_across: bool = False
    axes: tuple[BatchAxis, ...] = ()  # innermost first
    bias_by_row: bool = False
    bias_by_column: bool = True

    @property
    def batches(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    def simplified(self) -> "Matrices":
        """The same product, with the batches that share one w taken as more rows."""
        axes = [axis for axis in self.axes if axis.size != 1]
        rows, bias_by_row = self.rows, self.bias_by_row
        while axes and not axes[0].w and (rows == 1 or axes[0].bias == bias_by_row):
            axis = axes.pop(0)
            rows, bias_by_row = rows * axis.size, axis.bias
        across = self.w_across and self.columns > 1
        return replace(self, rows=rows, w_across=across, axes=tuple(axes), bias_by_row=bias_by_row)

    def of_weights(self) -> "Matrices":
        """A geometry with one batch for each matrix of w, and nothing that depends on x."""
        count = math.prod(axis.size for axis in self.axes if axis.w)
        axes = (BatchAxis(count, x=False, w=True, bias=False),)
        return Matrices(1, self.columns, self.depth, self.w_across, axes)

    def x_access(self, dtype: DType, lanes: int) -> Access:
        return _access(dtype, lanes, self.depth, one_run=True)

    def w_access(self, dtype: DType, lanes: int) -> Access:
        return _access(dtype, lanes, self.columns if self.w_across else self.depth, one_run=True)

    def constants(self) -> dict[str, int]:
        return {}

    def push(self) -> dict[str, Value]:
        bias_columns = self.columns if self.bias_by_column else 1
        return {
            "bias_column_stride": int(self.bias_by_column),
            "bias_row_stride": bias_columns * self.bias_by_row,
            "bias_batch_stride": bias_columns * (self.rows if self.bias_by_row else 1),
            "x_axes": sum(axis.x << place for place, axis in enumerate(self.axes)),
            "w_axes": sum(axis.w << place for place, axis in enumerate(self.axes)),
            "bias_axes": sum(axis.bias << place for place, axis in enumerate(self.axes)),
            "batch_rank": len(self.axes),
            "batch_sizes": [axis.size for axis in self.axes],
        }


@dataclass(frozen=True)
class Windows:
    """A convolution. `channels` and `columns` count one group's inputs and outputs.

    A depthwise convolution is one group, whose columns each read one channel.
    """

    name: ClassVar[str] = "window"
    bias_by_column: ClassVar[bool] = True

    images: int
    image: Pair
    result: Pair
    channels: int
    columns: int
    window: Pair
    stride: Pair
    padding: Pair  # above and to the left
    dilation: Pair = (1, 1)
    groups: int = 1
    channels_first: bool = False
    transposed: bool = False
    depthwise: bool = False
    w_across: bool = False  # for depthwise weights only

    def _per_batch(self, sizes: Pair) -> Pair:
        if not self.transposed:
            return sizes
        return ceil_div(sizes[0], self.stride[0]), ceil_div(sizes[1], self.stride[1])

    @property
    def batches(self) -> int:
        return math.prod(map(min, self.stride, self.result)) if self.transposed else self.groups

    @property
    def rows(self) -> int:
        return self.images * math.prod(self._per_batch(self.result))

    @property
    def depth(self) -> int:
        return math.prod(self._per_batch(self.window)) * (1 if self.depthwise else self.channels)

    @property
    def _multiplied(self) -> bool:
        return self.depthwise and self.columns != self.channels

    def simplified(self) -> "Windows | Matrices":
        """A plain product, if each output pixel reads the input pixel in its own place."""
        in_place = self.window == self.stride == (1, 1) and self.padding == (0, 0)
        plain = self.groups == 1 and not (self.channels_first or self.depthwise)
        if in_place and plain and self.image == self.result:
            return Matrices(self.rows, self.columns, self.channels)
        return self

    def of_weights(self) -> "Windows | Matrices":
        """A geometry with one batch for each matrix of w, and nothing that depends on x."""
        if self.transposed:
            unseen = replace(self, images=1, image=(1, 1), channels_first=False)
            return replace(unseen, result=self.window, padding=(0, 0))
        axes = (BatchAxis(self.groups, x=False, w=True, bias=False),)
        return Matrices(1, self.columns, self.depth, axes=axes)

    def x_access(self, dtype: DType, lanes: int) -> Access:
        scattered = self.channels_first or self._multiplied
        run = 1 if scattered else self.channels
        return _access(dtype, lanes, run, one_run=self.depthwise and not scattered)

    def w_access(self, dtype: DType, lanes: int) -> Access:
        if self.depthwise:
            return _access(
                dtype, lanes, self.columns if self.w_across else 1, one_run=self.w_across
            )
        run = self.channels if self.transposed else self.depth
        return _access(dtype, lanes, run, one_run=not self.transposed)

    def constants(self) -> dict[str, int]:
        return {
            "CHANNELS_FIRST": self.channels_first,
            "TRANSPOSED": self.transposed,
            "MULTIPLIED": self._multiplied,
        }

    def push(self) -> dict[str, Value]:
        down, across = self._per_batch(self.result)
        return {
            "image": self.image,
            "result": self.result,
            "stride": self.stride,
            "padding": self.padding,
            "spread": self.window if self.transposed else self.dilation,
            "channels": divisor(self.channels),
            "taps_across": divisor(self._per_batch(self.window)[1]),
            "rows_down": divisor(down),
            "rows_across": divisor(across),
        }


Geometry: TypeAlias = Matrices | Windows


def sizes(geometry: Geometry) -> dict[str, Value]:
    """The push constants that describe `geometry`."""
    names = ("batches", "rows", "columns", "depth")
    return {name: getattr(geometry, name) for name in names} | geometry.push()
