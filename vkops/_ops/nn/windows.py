"""Windows that slide over sequences, images and volumes: their padding, stride and positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from vkops._arguments import Shape, choice, integers, is_sequence
from vkops._dtypes import BOOL, is_float
from vkops._errors import ArgumentError, DTypeError, LimitError, ShapeError
from vkops._kernels.reduce.images import Planes
from vkops._ops.creation.ranges import positions
from vkops._ops.indexing.take import taken
from vkops._ops.manipulation.padding import pad
from vkops._ops.operands import device_of
from vkops._runtime.device import Device
from vkops._spec import MAX_ELEMENTS, Spec
from vkops._tensor import Tensor

Pair: TypeAlias = tuple[int, int]
Sizes: TypeAlias = int | Sequence[int]  # one for each axis, or one for all
SequenceLayout: TypeAlias = Literal["NWC", "NCW", "NLC", "NCL"]
VolumeLayout: TypeAlias = Literal["NDHWC", "NCDHW"]
Padding: TypeAlias = Literal["valid", "same"] | int | Sequence[int | Sequence[int]]

_LAYOUTS = {1: ("NWC", "NCW", "NLC", "NCL"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}
_AXES = {1: "(length,)", 2: "(height, width)", 3: "(depth, height, width)"}


def is_channels_first(shape: Shape, layout: object, rank: int) -> bool:
    """For a tensor that has `rank` axes beside its batch and its channels."""
    first = choice("layout", layout, _LAYOUTS[rank])[1] == "C"
    if len(shape) != rank + 2:
        raise ShapeError(
            f"x must have the {rank + 2} axes {layout}, not shape {shape}; add any that it lacks "
            "with reshape"
        )
    return first


class Image(NamedTuple):
    """The sizes of a batch of images, whichever order its axes are stored in."""

    batch: int
    height: int
    width: int
    channels: int
    channels_first: bool

    @classmethod
    def of(cls, shape: Shape, layout: object) -> Image:
        channels_first = is_channels_first(shape, layout, 2)
        n, h, w, c = (0, 2, 3, 1) if channels_first else (0, 1, 2, 3)
        return cls(shape[n], shape[h], shape[w], shape[c], channels_first)

    @property
    def size(self) -> Pair:
        return self.height, self.width

    @property
    def shape(self) -> Shape:
        if self.channels_first:
            return self.batch, self.channels, self.height, self.width
        return self.batch, self.height, self.width, self.channels


@dataclass(frozen=True)
class WindowAxis:
    """A window's path along one axis.

    At position p, tap t reads the input at `p * stride + t * dilation - before`.
    """

    extent: int  # the input's size
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def positions(self) -> int:
        """The output's size."""
        return (self.before + self.extent + self.after - self.span) // self.stride + 1


def window_axes(
    extents: Shape, window: Shape, stride: Any, padding: Any, dilation: Any = 1
) -> list[WindowAxis]:
    """The path of a window along each axis, from an op's arguments."""
    axes = stated_axes(extents, window, stride, padding, dilation)
    padded = tuple(each.before + each.extent + each.after for each in axes)
    spans = tuple(each.span for each in axes)
    # "same" lets an empty image through.
    if not _is_same(padding) and any(each.positions < 1 for each in axes):
        raise ShapeError(
            f"the window spans {spans}, more than the padded image's {padded}; pad more, or "
            "check the layout"
        )
    return axes


def transposed_axes(
    extents: Shape, window: Shape, stride: Any, padding: Any, dilation: Any, sizes: Any
) -> list[WindowAxis]:
    """Those of the convolution whose result has `extents`. `sizes` picks among its inputs'."""
    axes, same = stated_axes(extents, window, stride, padding, dilation), _is_same(padding)
    least = tuple(
        (each.extent - 1) * each.stride + (1 if same else each.span - each.before - each.after)
        for each in axes
    )
    most = tuple(size + each.stride - 1 for size, each in zip(least, axes, strict=True))
    sizes = (most if same else least) if sizes is None else tuple(sizes)
    if not same and (0 in extents or min(sizes, default=0) < 0):
        pads = sliding(axes)["padding"]
        raise ShapeError(f"an image of {extents} with padding {pads} leaves no result; crop less")
    bounds = zip(least, sizes, most, strict=False)
    if len(sizes) != len(axes) or not all(low <= size <= high for low, size, high in bounds):
        raise ShapeError(
            f"output_shape must be a {_AXES.get(len(axes))} from {least} to {most}, or a whole "
            f"shape of that size, not {sizes}"
        )
    return window_axes(sizes, window, stride, padding, dilation)


def stated_axes(
    extents: Shape, window: Shape, stride: Any, padding: Any, dilation: Any
) -> list[WindowAxis]:
    """As `window_axes`, though a window may be larger than its axis."""
    if min(window, default=1) < 1:
        raise ShapeError(f"the window is empty: its size is {window}")
    strides = per_axis("stride", stride, len(extents), minimum=1)
    dilations = per_axis("dilation", dilation, len(extents), minimum=1)
    spans = tuple((taps - 1) * step + 1 for taps, step in zip(window, dilations, strict=True))
    pads = _pads(padding, extents, spans, strides)
    padded = tuple(extent + sum(pair) for extent, pair in zip(extents, pads, strict=True))
    if max((0, *padded, *spans, *strides, *dilations)) > MAX_ELEMENTS:
        raise LimitError(
            f"the padded image {padded}, window {spans}, stride {strides} and dilation "
            f"{dilations} must each be within {MAX_ELEMENTS:,}"
        )
    paths = zip(extents, window, strides, dilations, pads, strict=True)
    return [WindowAxis(*path, *pair) for *path, pair in paths]  # type: ignore[call-arg]


def sliding(axes: Sequence[WindowAxis]) -> dict[str, Any]:
    """The keywords that give these axes."""
    return {
        "stride": tuple(each.stride for each in axes),
        "dilation": tuple(each.dilation for each in axes),
        "padding": tuple((each.before, each.after) for each in axes),
    }


def per_axis(name: str, value: Any, rank: int, *, minimum: int) -> Shape:
    items = integers(name, value, minimum=minimum)
    if len(items) not in (1, rank):
        each = _AXES.get(rank, f"one for each of {rank} axes")
        raise ArgumentError(f"{name} must be one integer or {each}, not {value!r}")
    return items * rank if len(items) == 1 else items


def same_padding(extent: int, span: int, stride: int) -> Pair:
    """What gives ceil(extent / stride) positions. An odd cell goes at the end."""
    total = max((extent - 1) // stride * stride + span - extent, 0)
    return total // 2, total - total // 2


def _is_same(padding: object) -> bool:
    return isinstance(padding, str) and padding == "same"


def _pads(padding: Any, extents: Shape, spans: Shape, strides: Shape) -> list[Pair]:
    """Any form of `padding` as (before, after) for each axis."""
    rank = len(extents)
    if isinstance(padding, str):
        is_valid = choice("padding", padding, ("valid", "same")) == "valid"
        return [(0, 0)] * rank if is_valid else list(map(same_padding, extents, spans, strides))
    axes = padding if is_sequence(padding) else [padding] * rank
    pads = [integers("padding", axis, minimum=0) for axis in axes]
    if rank == 1 and [*map(len, pads)] == [1, 1]:
        pads = [pads[0] + pads[1]]
    if len(pads) != rank or any(len(each) not in (1, 2) for each in pads):
        raise ArgumentError(
            f"padding must be 'valid', 'same', a number, {_AXES.get(rank, 'one for each axis')} or "
            f"(before, after) for each of those, not {padding!r}"
        )
    return [(each[0], each[-1]) for each in pads]


def window_cells(path: WindowAxis, device: Device | None = None) -> Tensor:
    """The place in the padded axis that each position's taps read, as [positions, taps]."""
    starts, taps = (positions(max(n, 0), device) for n in (path.positions, path.taps))
    return starts[:, None] * path.stride + taps * path.dilation


def unfolded(x: Tensor, axis: int, path: WindowAxis, fill: float = 0) -> Tensor:
    """`x` with one axis made into two: the window's positions, and its taps."""
    widths = [(path.before, path.after) if each == axis else (0, 0) for each in range(x.ndim)]
    x = pad(x, widths, constant_values=fill)
    if path.span == path.taps == path.stride and x.shape[axis] % path.taps == 0:
        return x.reshape(*x.shape[:axis], path.positions, path.taps, *x.shape[axis + 1 :])
    return taken(x, window_cells(path, device_of(x)), axis)


def check_blendable(x: Spec) -> None:
    if x.dtype == BOOL or (not is_float(x.dtype) and x.dtype.itemsize > 2):
        raise DTypeError(
            f"averaging pixels needs floats or 8- or 16-bit integers, not {x.dtype}; convert "
            "them with astype"
        )


def planes_of(image: Image) -> Planes:
    if image.channels_first:
        return Planes(image.batch * image.channels, image.height, image.width, 1)
    return Planes(image.batch, image.height, image.width, image.channels)
