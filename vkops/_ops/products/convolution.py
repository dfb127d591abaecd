"""conv2d, depthwise_conv2d and conv2d_transpose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import Activation, Layout, RoundingMode, integer, integer_pair, integers
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.products.geometry import Windows
from vkops._kernels.products.product import Product
from vkops._ops.engine import op
from vkops._ops.products.arithmetic import Options, check_arithmetic
from vkops._ops.products.matrix import check_channel_bias
from vkops._ops.products.running import run_product
from vkops._ops.windows import Image, Padding, Pair, PairLike, resolve_padding, span, sweeps
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_GROUPED_WEIGHTS = "[out, height, width, in / groups]"


@op
def conv2d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: PairLike = 1,
    padding: Padding = "valid",
    dilation: PairLike = 1,
    groups: int = 1,
    layout: Layout = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Slide filters over images, as a network's convolution layer does: they are not flipped.

    `activation`, `dtype`, `out_quant` and `rounding` are as in `matmul`.

    Args:
        x: a batch of images.
        w: the filters, [out, height, width, in / groups] in either layout.
        bias: [out].
        stride: the step between two windows: a number, or (height, width).
        padding: a border of real zeros. "valid" is none, and "same" gives `ceil(size / stride)`
            positions. Or a number, (height, width), or ((top, bottom), (left, right)).
        dilation: the step between a window's cells: a number, or (height, width).
        groups: splits the channels into so many groups, each with filters of its own.
        layout: the order of the axes of `x` and of the result. "NHWC" is the faster.

    >>> x, w = np.ones((1, 3, 3, 1)), np.ones((1, 3, 3, 1))
    >>> vk.conv2d(x, w, padding="same")[0, :, :, 0].tolist()
    [[4.0, 6.0, 4.0], [6.0, 9.0, 6.0], [4.0, 6.0, 4.0]]
    """
    sliding = stride, padding, dilation, layout
    options = activation, dtype, out_quant, rounding
    packed_by = groups, dilation, layout
    return run_product(check_conv2d, x, w, bias, groups, *sliding, *options, packed_by=packed_by)


@op
def depthwise_conv2d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: PairLike = 1,
    padding: Padding = "valid",
    dilation: PairLike = 1,
    layout: Layout = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Filter each channel alone, with `w` of [1, height, width, in * multiplier].

    Output channel c reads input channel `c // multiplier`. `bias` has a value for each output
    channel. The keywords are those of `conv2d`.

    >>> x, w = np.ones((1, 2, 2, 2)), np.full((1, 2, 2, 2), [1.0, 10.0])
    >>> vk.depthwise_conv2d(x, w).tolist()
    [[[[4.0, 40.0]]]]
    """
    sliding = stride, padding, dilation, layout
    return run_product(
        _check_depthwise, x, w, bias, *sliding, activation, dtype, out_quant, rounding
    )


@op
def conv2d_transpose(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: PairLike = 1,
    padding: Padding = "valid",
    output_shape: Sequence[int] | None = None,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    layout: Layout = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Spread each pixel over a window of the result, with w of [out, height, width, in / groups].

    `padding` crops the result. `output_shape`, the whole shape or (height, width), picks among
    the sizes that `conv2d` would bring to x's. Or `output_padding` adds so many rows at the bottom
    and columns at the right. The other keywords are those of `conv2d`.

    >>> x, w = np.ones((1, 4, 4, 3)), np.ones((8, 2, 2, 3))
    >>> vk.conv2d_transpose(x, w, stride=2).shape
    (1, 8, 8, 8)
    """
    sliding = stride, padding, dilation, layout, output_shape, output_padding
    options = activation, dtype, out_quant, rounding
    packed_by = groups, stride, dilation
    return run_product(check_transpose, x, w, bias, groups, *sliding, *options, packed_by=packed_by)


def check_conv2d(x: Spec, w: Spec, bias: Spec | None, groups: Any, *attributes: Any) -> Product:
    stride, padding, dilation, layout, *options = attributes
    image, window = Image.of(x.shape, layout), _window(w, _GROUPED_WEIGHTS)
    groups = check_groups(x, w, image.channels, groups, layout)
    outputs, inputs = w.shape[0], w.shape[3]
    geometry = _swept(image, outputs, window, stride, padding, dilation)
    if inputs == 1 < groups:
        geometry = replace(geometry, depthwise=True)
    else:
        geometry = replace(geometry, channels=inputs, columns=outputs // groups, groups=groups)
    return _product(x, w, bias, geometry, options)


def check_groups(x: Spec, w: Spec, channels: int, groups: Any, layout: str) -> int:
    """`groups`, if w's channels and x's divide into so many."""
    count = integer("groups", groups, minimum=1)
    if channels != w.shape[-1] * count:
        raise ShapeError(
            f"x of shape {x.shape} has {channels} channels in {layout}, but w of shape "
            f"{w.shape} with groups={count} takes {w.shape[-1] * count}"
        )
    if w.shape[0] % count:
        raise ShapeError(f"w's {w.shape[0]} output channels do not divide into {count} groups")
    return count


def _check_depthwise(x: Spec, w: Spec, bias: Spec | None, *attributes: Any) -> Product:
    stride, padding, dilation, layout, *options = attributes
    form = "[1, height, width, in * multiplier]"
    image, window = Image.of(x.shape, layout), _window(w, form)
    inputs, outputs = image.channels, w.shape[3]
    if w.shape[0] != 1 or (outputs % inputs if inputs else outputs):
        raise ShapeError(f"w must be {form}, not {w.shape}; x has {inputs} channels in {layout}")
    geometry = _swept(image, outputs, window, stride, padding, dilation)
    return _product(x, w, bias, replace(geometry, depthwise=True, w_across=True), options)


def check_transpose(x: Spec, w: Spec, bias: Spec | None, groups: Any, *attributes: Any) -> Product:
    stride, padding, dilation, layout, output_shape, output_padding, *options = attributes
    image, window = Image.of(x.shape, layout), _window(w, _GROUPED_WEIGHTS)
    groups = check_groups(x, w, image.channels, groups, layout)
    down, across = integer_pair("output_padding", output_padding, minimum=0)
    if output_shape is not None and (down or across):
        raise ArgumentError("output_shape and output_padding both set the size; give one of them")
    dilations = integer_pair("dilation", dilation, minimum=1)
    spans = span(window[0], dilations[0]), span(window[1], dilations[1])
    result = _transposed_image(image, w.shape[0], spans, stride, padding, output_shape)
    # It is the convolution from the result to x, run backwards.
    geometry = replace(
        _swept(result, w.shape[0] // groups, window, stride, padding, dilation),
        image=(image.height, image.width),
        result=(result.height + down, result.width + across),
        channels=w.shape[3],
        groups=groups,
        transposed=True,
    )
    return _product(x, w, bias, geometry, options)


def _transposed_image(
    image: Image, channels: int, spans: Pair, stride: Any, padding: Any, output_shape: Any
) -> Image:
    """An image that the convolution with these attributes would bring to `image`'s size."""
    size, strides = (image.height, image.width), integer_pair("stride", stride, minimum=1)
    pads = resolve_padding(padding, size, spans, strides)
    same = isinstance(padding, str) and padding == "same"
    reach = (1, 1) if same else (spans[0] - sum(pads[0]), spans[1] - sum(pads[1]))
    least = tuple((size[axis] - 1) * strides[axis] + reach[axis] for axis in (0, 1))
    most = tuple(least[axis] + strides[axis] - 1 for axis in (0, 1))
    shape = most if same else least
    if output_shape is not None:
        shape = integers("output_shape", output_shape, minimum=0)
    if not same and (0 in size or min(shape, default=0) < 0):
        raise ShapeError(f"an image of {size} with padding {pads} leaves no result; crop less")
    wanted = shape[1 + image.channels_first :][:2] if len(shape) == 4 else shape
    if len(wanted) == 2 and all(least[axis] <= wanted[axis] <= most[axis] for axis in (0, 1)):
        result = image._replace(height=wanted[0], width=wanted[1], channels=channels)
        if shape in (wanted, result.shape):
            return result
    raise ShapeError(
        f"output_shape must be a (height, width) from {least} to {most}, or a whole shape of that "
        f"size with {image.batch} images and {channels} channels, not {shape}"
    )


def _window(w: Spec, form: str) -> Pair:
    if w.ndim != 4:
        raise ShapeError(f"w must be {form}, not of shape {w.shape}")
    return w.shape[1], w.shape[2]


def _swept(
    image: Image, outputs: int, window: Pair, stride: Any, padding: Any, dilation: Any
) -> Windows:
    down, across = sweeps(image, window, stride, padding, dilation)
    return Windows(
        images=image.batch,
        image=(image.height, image.width),
        result=(down.positions, across.positions),
        channels=image.channels,
        columns=outputs,
        window=window,
        stride=(down.stride, across.stride),
        padding=(down.before, across.before),
        dilation=(down.dilation, across.dilation),
        channels_first=image.channels_first,
    )


def _product(
    x: Spec, w: Spec, bias: Spec | None, geometry: Windows, options: Sequence[Any]
) -> Product:
    channels = geometry.groups * geometry.columns
    check_channel_bias(bias, channels)
    shape = Image(geometry.images, *geometry.result, channels, geometry.channels_first).shape
    axis = 3 if geometry.w_across else 0
    epilogue = check_arithmetic(
        x,
        w,
        bias,
        shape,
        Options(*options),
        channel_axis=axis,
        result_axis=1 if geometry.channels_first else 3,
    )
    return Product(geometry.simplified(x.dtype), epilogue)
