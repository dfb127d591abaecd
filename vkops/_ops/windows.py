"""Images, and the padding, stride and output size of a window that slides over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from vkops._arguments import Shape, choice, integer_pair, integers, is_sequence
from vkops._errors import ArgumentError, LimitError, ShapeError
from vkops._spec import MAX_ELEMENTS

Pair: TypeAlias = tuple[int, int]
PairLike: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Literal["valid", "same"] | int | Sequence[int | Sequence[int]]


class Image(NamedTuple):
    """The sizes of a batch of images, whichever order its axes are stored in."""

    batch: int
    height: int
    width: int
    channels: int
    channels_first: bool

    @classmethod
    def of(cls, shape: Shape, layout: object) -> "Image":
        channels_first = choice("layout", layout, ("NHWC", "NCHW")) == "NCHW"
        if len(shape) != 4:
            raise ShapeError(
                f"x must have the 4 axes {layout}, not shape {shape}; add any that it lacks "
                "with reshape"
            )
        n, h, w, c = (0, 2, 3, 1) if channels_first else (0, 1, 2, 3)
        return cls(shape[n], shape[h], shape[w], shape[c], channels_first)

    @property
    def shape(self) -> Shape:
        if self.channels_first:
            return self.batch, self.channels, self.height, self.width
        return self.batch, self.height, self.width, self.channels


@dataclass(frozen=True)
class Sweep:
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
        return span(self.taps, self.dilation)

    @property
    def positions(self) -> int:
        """The output's size."""
        return (self.before + self.extent + self.after - self.span) // self.stride + 1


def sweeps(
    image: Image, window: Pair, stride: object, padding: object, dilation: object = 1
) -> tuple[Sweep, Sweep]:
    """The vertical and the horizontal sweep of a (height, width) window over `image`."""
    if min(window) < 1:
        raise ShapeError(f"the window is empty: its size is {window}")
    extents = image.height, image.width
    strides = integer_pair("stride", stride, minimum=1)
    dilations = integer_pair("dilation", dilation, minimum=1)
    spans = span(window[0], dilations[0]), span(window[1], dilations[1])
    pads = resolve_padding(padding, extents, spans, strides)
    padded = extents[0] + sum(pads[0]), extents[1] + sum(pads[1])
    if max(*padded, *spans, *strides, *dilations) > MAX_ELEMENTS:
        raise LimitError(
            f"the padded image {padded}, window {spans}, stride {strides} and dilation "
            f"{dilations} must each be within {MAX_ELEMENTS:,}"
        )
    same = isinstance(padding, str) and padding == "same"  # lets an empty image through
    if not same and (spans[0] > padded[0] or spans[1] > padded[1]):
        raise ShapeError(
            f"the window spans {spans}, more than the padded image's {padded}; pad more, or "
            "check the layout"
        )
    rows, columns = (
        Sweep(extents[i], window[i], strides[i], dilations[i], *pads[i]) for i in (0, 1)
    )
    return rows, columns


def resolve_padding(padding: Any, extents: Pair, spans: Pair, strides: Pair) -> tuple[Pair, Pair]:
    """Any form of `padding` as ((top, bottom), (left, right))."""
    if isinstance(padding, str):
        if choice("padding", padding, ("valid", "same")) == "valid":
            return (0, 0), (0, 0)
        vertical, horizontal = map(_same_padding, extents, spans, strides)
        return vertical, horizontal
    axes = padding if is_sequence(padding) else (padding, padding)
    pads = [integers("padding", axis, minimum=0) for axis in axes]
    if len(pads) != 2 or any(len(pad) not in (1, 2) for pad in pads):
        raise ArgumentError(
            "padding must be 'valid', 'same', a number, (height, width) or "
            f"((top, bottom), (left, right)), not {padding!r}"
        )
    return (pads[0][0], pads[0][-1]), (pads[1][0], pads[1][-1])


def span(taps: int, dilation: int) -> int:
    return (taps - 1) * dilation + 1


def _same_padding(extent: int, span: int, stride: int) -> Pair:
    """What gives ceil(extent / stride) positions. An odd cell goes at the end."""
    total = max((extent - 1) // stride * stride + span - extent, 0)
    return total // 2, total - total // 2
