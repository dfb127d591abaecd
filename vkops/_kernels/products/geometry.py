"""Where a product's elements are: the host's half of matrix.glsl and window.glsl."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeAlias

from vkops._dtypes import DType
from vkops._kernels.common import ceil_div, divisor
from vkops._kernels.dispatch import VECTOR_BYTES, Value, round_up
from vkops._kernels.index_map import IndexMap, reshaped
from vkops._kernels.layout.codes import Border
from vkops._kernels.products.codes import Access

Pair: TypeAlias = tuple[int, int]

X, W = 0, 1
_BATCH_AXES = 2  # that there are push constants for
_FEW_READERS = 16  # rows or columns, which one tile covers
_BRIEF = 2**21  # multiplications, which take about as long as a dispatch does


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


def strided(geometry: Matrices, operand: int, view: IndexMap) -> Matrices | None:
    """There is one if the view's elements are adjacent along either axis of its matrices."""
    if len(geometry.axes) > _BATCH_AXES or view.border != Border.NONE:
        return None
    seen = reshaped(view, _shape(geometry, operand))
    if seen is None:
        return None
    *batches, lines, along = seen.axes
    turned = along.stride != 1 and along.size > 1
    if turned and lines.stride != 1 and lines.size > 1:
        return None
    dense = (_strides(IndexMap.dense(_shape(geometry, each))) for each in (X, W))
    strides = list(geometry.strides or dense)
    seen = replace(seen, axes=(*batches, along, lines)) if turned else seen
    strides[operand] = _strides(seen)
    return replace(
        geometry,
        strides=(strides[X], strides[W]),
        x_across=geometry.x_across ^ (turned and operand == X),
        w_across=geometry.w_across ^ (turned and operand == W),
    )


def loads_worse(dense: Matrices, viewed: Matrices, operand: int, dtype: DType) -> bool:
    """Whether narrower loads, repeated for each tile, would cost more than a copy of the view."""
    lines = (each.w_lines if operand == W else each.x_lines for each in (dense, viewed))
    before, after = (each.access(dtype, VECTOR_BYTES // dtype.itemsize) for each in lines)
    readers = dense.rows if operand == W else dense.columns
    work = dense.batches * dense.rows * dense.columns * dense.depth
    return after > before and readers > _FEW_READERS and work > _BRIEF


def padded(geometry: Windows, shape: tuple[int, ...], view: IndexMap) -> Windows | None:
    """There is one if the view only puts a border round each image of an x of this shape."""
    seen = reshaped(view, shape)
    if seen is None or seen.border != Border.CONSTANT or geometry.transposed:
        return None
    down, across = seen.axes[-2:] if geometry.channels_first else seen.axes[-3:-1]
    inside = replace(
        seen, axes=tuple(a._replace(size=a.extent, before=0, after=0) for a in seen.axes)
    )
    images = math.prod(shape) // (down.size * across.size)
    if not inside.is_identity() or inside.size != images * down.extent * across.extent:
        return None
    padding = geometry.padding[0] + down.before, geometry.padding[1] + across.before
    return replace(geometry, image=(down.extent, across.extent), padding=padding)


def _shape(geometry: Matrices, operand: int) -> tuple[int, ...]:
    """With an axis for each of the product's batch axes."""
    batches = [axis.size if (axis.x, axis.w)[operand] else 1 for axis in reversed(geometry.axes)]
    matrix = geometry.columns if operand == W else geometry.rows, geometry.depth
    return *batches, *(matrix[::-1] if operand == W and geometry.w_across else matrix)


def _strides(index_map: IndexMap) -> Strides:
    steps = [axis.stride if axis.size > 1 else 0 for axis in reversed(index_map.axes[:-1])]
    return Strides(index_map.offset, *steps, *[0] * (1 + _BATCH_AXES - len(steps)))
