"""Where a product's elements are: the host's half of matrix.glsl and window.glsl."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeAlias

from vkops._dtypes import DType
from vkops._kernels.common import ceil_div, divisor
from vkops._kernels.products.codes import Access
from vkops._plan import VECTOR_BYTES, Value, round_up

Pair: TypeAlias = tuple[int, int]


class Lines(NamedTuple):
    """An operand's lines are runs of adjacent elements, each starting at a multiple of `run`."""

    run: int
    unbroken: bool  # whether no vector spans two runs

    def access(self, dtype: DType, lanes: int) -> Access:
        if self.run % lanes == 0:
            return Access.VECTORS
        if self.unbroken:
            return Access.SHIFTED
        return Access.ELEMENTS if self.run * dtype.itemsize % 4 else Access.WORDS

    def constants(self, operand: str, dtype: DType, lanes: int) -> dict[str, int]:
        constants: dict[str, int] = {f"{operand}_ACCESS": (access := self.access(dtype, lanes))}
        if access is Access.SHIFTED:
            constants[f"{operand}_ALIGNMENT"] = math.gcd(self.run * dtype.itemsize, VECTOR_BYTES)
        return constants


class BatchAxis(NamedTuple):
    """A batch axis's size, and which operands have it rather than broadcast along it."""

    size: int
    x: bool
    w: bool
    bias: bool


class Strides(NamedTuple):
    """Where a view's lines of adjacent elements are."""

    start: int
    pitch: int
    inner: int  # along the two batch axes
    outer: int


@dataclass(frozen=True)
class Matrices:
    """x is [rows, depth] and w is [columns, depth], or the other way round if it is "across"."""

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
    x_across: bool = False
    strides: tuple[Strides, Strides] | None = None  # of x and w, once either is a view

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
        axes = tuple(axis._replace(x=False, bias=False) for axis in self.axes if axis.w)
        return Matrices(1, self.columns, self.depth, self.w_across, axes)

    @property
    def x_lines(self) -> Lines:
        return Lines(1, unbroken=False) if self.x_across else self._lines(0, self.depth)

    @property
    def w_lines(self) -> Lines:
        return self._lines(1, self.columns if self.w_across else self.depth)

    def _lines(self, operand: int, length: int) -> Lines:
        return Lines(
            math.gcd(length, *self.strides[operand] if self.strides else ()), unbroken=True
        )

    def constants(self) -> dict[str, int]:
        return {
            "BATCHED": self.batches > 1,
            "BIAS_BY_ROW": self.bias_by_row,
            "STRIDED": self.strides is not None,
            "X_ACROSS": self.x_across,
        }

    def push(self) -> dict[str, Value]:
        bias_columns = self.columns if self.bias_by_column else 1
        has = (axis.x | axis.w << 8 | axis.bias << 16 for axis in self.axes)
        names = ("starts", "pitches", "inner_strides", "outer_strides")
        return {
            **dict(zip(names, zip(*self.strides or (), strict=True), strict=False)),
            "bias_column_stride": int(self.bias_by_column),
            "bias_row_stride": bias_columns * self.bias_by_row,
            "bias_batch_stride": bias_columns * (self.rows if self.bias_by_row else 1),
            "batch_axes": sum(bits << at for at, bits in enumerate(has)) | len(self.axes) << 24,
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
    joined: int = 0  # the depth that each row of the window takes, if it is read as one run

    @property
    def _common(self) -> Pair:
        down, across = map(math.gcd, self.stride, self.dilation)
        return down, across

    @property
    def _tap_step(self) -> Pair:
        """From one tap of a transposed convolution's phase to the next."""
        return _divided(self.stride, self._common)

    @property
    def _pixels(self) -> Pair:
        """Those of one image in one batch."""
        return _divided(self.result, self.stride) if self.transposed else self.result

    @property
    def _taps(self) -> Pair:
        """Those that one batch sums."""
        return _divided(self.window, self._tap_step) if self.transposed else self.window

    @property
    def batches(self) -> int:
        phases = math.prod(map(min, self.stride, self.result)) if self.transposed else 1
        return self.groups * phases

    @property
    def rows(self) -> int:
        return self.images * math.prod(self._pixels)

    @property
    def depth(self) -> int:
        if self.joined:
            return self.window[0] * self.joined
        return math.prod(self._taps) * (1 if self.depthwise else self.channels)

    @property
    def _multiplied(self) -> bool:
        return self.depthwise and self.columns != self.channels

    def simplified(self, dtype: DType) -> "Windows | Matrices":
        """A plain product, if each output pixel reads the input pixel in its own place.

        Otherwise, where a pixel of `dtype` is not whole vectors, as in RGB, the pixels under each
        row of the window are joined into one run.
        """
        in_place = self.window == self.stride == (1, 1) and self.padding == (0, 0)
        plain = self.groups == 1 and not (self.channels_first or self.depthwise)
        if in_place and plain and self.image == self.result:
            return Matrices(self.rows, self.columns, self.channels)
        lanes = VECTOR_BYTES // dtype.itemsize
        if plain and not self.transposed and self.dilation[1] == 1 and self.channels % lanes:
            return replace(self, joined=round_up(self.window[1] * self.channels, lanes))
        return self

    def of_weights(self) -> "Windows | Matrices":
        """A geometry with one batch for each matrix of w, and nothing that depends on x."""
        if self.transposed:
            unseen = replace(self, images=1, image=(1, 1), channels_first=False)
            undilated = replace(unseen, stride=self._tap_step, dilation=(1, 1))
            return replace(undilated, result=self.window, padding=(0, 0))
        if self.joined:
            return replace(self, images=1, image=(1, 1), result=(1, 1), stride=(1, 1))
        axes = (BatchAxis(self.groups, x=False, w=True, bias=False),)
        return Matrices(1, self.columns, self.depth, axes=axes)

    @property
    def x_lines(self) -> Lines:
        scattered = self.channels_first or self._multiplied
        unbroken = bool(self.joined) or (self.depthwise and not scattered)
        return Lines(1 if scattered else self.channels, unbroken)

    @property
    def w_lines(self) -> Lines:
        if self.depthwise:
            return Lines(self.columns if self.w_across else 1, unbroken=self.w_across)
        if self.transposed:
            return Lines(self.channels, unbroken=False)
        return Lines(self.window[1] * self.channels if self.joined else self.depth, unbroken=True)

    def strips(self, length: int) -> int:
        """How many runs of `length` pixels cover the result's rows."""
        return self.images * self.result[0] * ceil_div(self.result[1], length)

    def in_strips(self, length: int) -> dict[str, Value]:
        """What depthwise.comp takes in place of `push`'s values."""
        return {
            "strips": self.strips(length),
            "stride": (self.stride[0], self.stride[1] * length),
            "rows_across": divisor(ceil_div(self.result[1], length)),
        }

    def constants(self) -> dict[str, int]:
        names = "DILATION_DOWN", "DILATION_ACROSS", "COMMON_DOWN", "COMMON_ACROSS"
        dilations = dict(zip(names, self.dilation + self._common, strict=True))
        return (dilations if self.transposed else {}) | {
            "BATCHED": self.batches > 1,
            "GROUPED": self.groups > 1,
            "CHANNELS_FIRST": self.channels_first,
            "TRANSPOSED": self.transposed,
            "MULTIPLIED": self._multiplied,
            "JOINED": bool(self.joined),
        }

    def push(self) -> dict[str, Value]:
        down, across = self._pixels
        return {
            "image": self.image,
            "result": self.result,
            "stride": self.stride,
            "padding": self.padding,
            "spread": self.window if self.transposed else self.dilation,
            "channels": divisor(self.channels),
            "taps_across": divisor(self.joined or self._taps[1]),
            "window_width": self.window[1],
            "rows_down": divisor(down),
            "rows_across": divisor(across),
        }


Geometry: TypeAlias = Matrices | Windows


def _divided(sizes: Pair, by: Pair) -> Pair:
    return ceil_div(sizes[0], by[0]), ceil_div(sizes[1], by[1])


def sizes(geometry: Geometry) -> dict[str, Value]:
    """The push constants that describe `geometry`."""
    names = ("batches", "rows", "columns", "depth")
    return {name: getattr(geometry, name) for name in names} | geometry.push()
