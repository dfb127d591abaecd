"""Convolutions over one, two or three axes.

Over three or more, the first one's positions join the batch and its taps the channels, which
leaves a convolution over one axis fewer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import Activation, Layout, RoundingMode, choice, integer, integers
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.products.geometry import Windows
from vkops._kernels.products.product import Product
from vkops._ops.creation.ranges import positions
from vkops._ops.declared import singles
from vkops._ops.decorators import op
from vkops._ops.engine import derived
from vkops._ops.indexing.take import taken
from vkops._ops.linalg.matmul import check_channel_bias, run_product
from vkops._ops.linalg.product_dtypes import Options, check_arithmetic
from vkops._ops.logic import where
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import expanded, moveaxis
from vkops._ops.nn.windows import (
    Image,
    Padding,
    Pair,
    SequenceLayout,
    Sizes,
    VolumeLayout,
    WindowAxis,
    is_channels_first,
    per_axis,
    sliding,
    transposed_axes,
    unfolded,
    window_axes,
)
from vkops._ops.operands import device_of
from vkops._ops.quantization.checks import followed
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_GROUPED_WEIGHTS = "[out, height, width, in / groups]"

_IMAGE_LAYOUTS = {"NWC": "NHWC", "NCW": "NCHW", "NLC": "NHWC", "NCL": "NCHW"}


@op
def conv2d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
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
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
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
    stride: Sizes = 1,
    padding: Padding = "valid",
    output_shape: Sequence[int] | None = None,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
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
    geometry = _geometry(image, outputs, window_axes(image.size, window, stride, padding, dilation))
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
    geometry = _geometry(image, outputs, window_axes(image.size, window, stride, padding, dilation))
    return _product(x, w, bias, replace(geometry, depthwise=True, w_across=True), options)


def check_transpose(x: Spec, w: Spec, bias: Spec | None, groups: Any, *attributes: Any) -> Product:
    stride, padding, dilation, layout, output_shape, output_padding, *options = attributes
    image, window = Image.of(x.shape, layout), _window(w, _GROUPED_WEIGHTS)
    groups = check_groups(x, w, image.channels, groups, layout)
    down, across = _extra_cells(output_padding, output_shape, 2)
    sizes = None if output_shape is None else integers("output_shape", output_shape, minimum=0)
    if sizes is not None and len(sizes) == 4:
        whole = Image.of(sizes, layout)
        if (whole.batch, whole.channels) != (image.batch, w.shape[0]):
            raise ShapeError(
                f"output_shape must be a (height, width), or a whole shape with {image.batch} "
                f"images and {w.shape[0]} channels, not {sizes}"
            )
        sizes = whole.size
    # It is the convolution from the result to x, run backwards.
    axes = transposed_axes(image.size, window, stride, padding, dilation, sizes)
    geometry = replace(
        _geometry(image, w.shape[0] // groups, axes),
        result=(axes[0].extent + down, axes[1].extent + across),
        channels=w.shape[3],
        groups=groups,
        transposed=True,
    )
    return _product(x, w, bias, geometry, options)


def _window(w: Spec, form: str) -> Pair:
    if w.ndim != 4:
        raise ShapeError(f"w must be {form}, not of shape {w.shape}")
    return w.shape[1], w.shape[2]


def _extra_cells(output_padding: Any, output_shape: Any, rank: int) -> tuple[int, ...]:
    extras = per_axis("output_padding", output_padding, rank, minimum=0)
    if output_shape is not None and any(extras):
        raise ArgumentError("output_shape and output_padding both set the size; give one of them")
    return extras


def _geometry(image: Image, outputs: int, axes: Sequence[WindowAxis]) -> Windows:
    down, across = axes
    return Windows(
        images=image.batch,
        image=image.size,
        result=(down.positions, across.positions),
        channels=image.channels,
        columns=outputs,
        window=(down.taps, across.taps),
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


@op
def conv1d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: int = 1,
    padding: Padding = "valid",
    dilation: int = 1,
    groups: int = 1,
    layout: SequenceLayout = "NWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Cross-correlate sequences with w of [out, width, in / groups].

    x and the result are [batch, length, channels] in the layout "NWC" or "NLC", and
    [batch, channels, length] in "NCW" or "NCL". `padding` is "valid", "same", a number or
    (before, after). The other keywords are those of `conv2d`.

    >>> x, w = np.array([[[1.0], [4.0], [9.0]]]), np.array([[[-1.0], [1.0]]])
    >>> vk.conv1d(x, w).ravel().tolist()
    [3.0, 5.0]
    """
    sliding = groups, stride, padding, dilation, layout
    options = activation, dtype, out_quant, rounding
    packed_by = groups, dilation, layout
    return run_product(_check_conv1d, x, w, bias, *sliding, *options, packed_by=packed_by)


@op
def conv1d_transpose(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: int = 1,
    padding: Padding = "valid",
    output_shape: int | Sequence[int] | None = None,
    output_padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
    layout: SequenceLayout = "NWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Spread each element over a window of the result, with w of [out, width, in / groups].

    `padding` crops the result. `output_shape`, the whole shape or the length, picks among the
    lengths that `conv1d` would bring to x's. Or `output_padding` adds so many elements at the end.
    The other keywords are those of `conv1d`.

    >>> x, w = np.array([[[1.0], [2.0]]]), np.array([[[1.0], [10.0]]])
    >>> vk.conv1d_transpose(x, w, stride=2).ravel().tolist()
    [1.0, 10.0, 2.0, 20.0]
    """
    sliding = groups, stride, padding, dilation, layout, output_shape, output_padding
    options = activation, dtype, out_quant, rounding
    packed_by = groups, stride, dilation
    return run_product(_check_transpose, x, w, bias, *sliding, *options, packed_by=packed_by)


def _check_conv1d(*arguments: Any) -> Product:
    return _on_images(check_conv2d, *arguments)


def _check_transpose(*arguments: Any) -> Product:
    *sliding, layout, output_shape, output_padding = arguments[:10]
    shape = None
    if output_shape is not None:
        shape = list(integers("output_shape", output_shape, minimum=0))
        if len(shape) not in (1, 3):
            raise ShapeError(f"output_shape must be a length or a whole shape, not {output_shape}")
        shape.insert(_height_axis(layout) if len(shape) == 3 else 0, 1)
    extra = 0, integer("output_padding", output_padding)
    return _on_images(check_transpose, *sliding, layout, shape, extra, *arguments[10:])


def _on_images(check: Callable[..., Product], x: Spec, w: Spec, *arguments: Any) -> Product:
    bias, groups, stride, padding, dilation, layout, *rest = arguments
    height = _height_axis(layout)
    if x.ndim != 3 or w.ndim != 3:
        raise ShapeError(
            f"x must have the 3 axes {layout} and w be [out, width, in / groups], not {x.shape} "
            f"and {w.shape}; add any axis that they lack with reshape"
        )
    check_groups(x, w, x.shape[layout.index("C")], groups, layout)
    if not isinstance(padding, str):
        if len(ends := integers("padding", padding, minimum=0)) not in (1, 2):
            raise ArgumentError(
                f"padding must be 'valid', 'same', a number or (before, after), not {padding!r}"
            )
        padding = 0, ends
    images, filters = expanded(x, height), expanded(w, 1)
    sliding = (1, integer("stride", stride)), padding, (1, integer("dilation", dilation))
    product = check(images, filters, bias, groups, *sliding, _IMAGE_LAYOUTS[layout], *rest)
    tall = product.output
    output = _without_axis(tall, height)
    return replace(product, epilogue=replace(product.epilogue, output=output))


def _without_axis(x: Spec, axis: int) -> Spec:
    kept = [each for each in range(x.ndim) if each != axis]
    return followed(x, [x.shape[each] for each in kept], kept)


def _height_axis(layout: object) -> int:
    return _IMAGE_LAYOUTS[choice("layout", layout, _IMAGE_LAYOUTS)].index("H")


@op
def conv3d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: VolumeLayout = "NDHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Cross-correlate volumes with w of [out, depth, height, width, in / groups].

    The keywords are those of `conv2d`, with the depth before the height and the width.

    >>> vk.conv3d(np.ones((1, 2, 2, 2, 1)), np.ones((1, 2, 2, 2, 1))).item()
    8.0
    """
    x, w, first = _volumes(x, w, groups, layout)
    options = {"activation": activation, "dtype": dtype, "out_quant": out_quant}
    windows = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    result = over_many_axes(x, w, bias, **windows, **options, rounding=rounding)
    return moveaxis(result, -1, 1) if first else result


def over_many_axes(
    x: Tensor, w: Tensor, bias: Any, *, stride: Any, padding: Any, dilation: Any, **options: Any
) -> Tensor:
    """`conv3d` with channels last, for any number of axes from 3 on."""
    first, *rest = window_axes(x.shape[1:-1], w.shape[1:-1], stride, padding, dilation)
    convolve: Any = conv2d if len(rest) == 2 else over_many_axes
    layers = unfolded(x, 1, first)
    return _by_layer(convolve, layers, w, bias, **sliding(rest), **options)


@op
def conv3d_transpose(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    output_shape: Sequence[int] | None = None,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    layout: VolumeLayout = "NDHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Spread each cell over a window, with w of [out, depth, height, width, in / groups].

    The keywords are those of `conv2d_transpose`, with the depth before the height and the width.

    >>> vk.conv3d_transpose(np.ones((1, 2, 2, 2, 1)), np.ones((1, 2, 2, 2, 1)), stride=2).shape
    (1, 4, 4, 4, 1)
    """
    x, w, first = _volumes(x, w, groups, layout)
    sizes = None if output_shape is None else integers("output_shape", output_shape, minimum=0)
    if sizes is not None and len(sizes) == 5:
        if (sizes[0], sizes[1 if first else 4]) != (len(x), len(w)):
            raise ShapeError(f"output_shape {sizes} lacks {len(x)} volumes or {len(w)} channels")
        sizes = sizes[2:] if first else sizes[1:4]
    options: dict[str, Any] = {"activation": activation, "dtype": dtype, "out_quant": out_quant}
    options |= {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    options |= {"output_shape": sizes, "output_padding": output_padding, "rounding": rounding}
    result = transposed_over_many_axes(x, w, bias, **options)
    return moveaxis(result, -1, 1) if first else result


def transposed_over_many_axes(
    x: Tensor,
    w: Tensor,
    bias: Any,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_padding: Any,
    output_shape: Sequence[int] | None = None,
    **options: Any,
) -> Tensor:
    """`conv3d_transpose` with channels last, for any number of axes from 3 on."""
    extra, *extras = _extra_cells(output_padding, output_shape, x.ndim - 2)
    first, *rest = transposed_axes(
        x.shape[1:-1], w.shape[1:-1], stride, padding, dilation, output_shape
    )
    # The layer of x that each tap brings to each layer of the result, or else one of zeros.
    taps = positions(first.taps, device_of(x)) * first.dilation
    starts = positions(first.extent + extra, device_of(x))[:, None] + first.before - taps
    is_hit = (starts >= 0) & (starts % first.stride == 0)
    sources = where(is_hit, starts // first.stride, x.shape[1]).clip(0, x.shape[1])
    layers = taken(pad(x, [(0, int(axis == 1)) for axis in range(x.ndim)]), sources, 1)
    convolve: Any = conv2d_transpose if len(rest) == 2 else transposed_over_many_axes
    options |= sliding(rest) | {"output_shape": output_shape and output_shape[1:]}
    if isinstance(padding, str):
        options["padding"] = padding
    return _by_layer(convolve, layers, w, bias, output_padding=extras, **options)


def _volumes(x: TensorLike, w: TensorLike, groups: int, layout: str) -> tuple[Tensor, Tensor, bool]:
    """x with its channels last, w, and whether they came first."""
    x, w = singles(x, w)
    first = is_channels_first(x.shape, layout, 3)
    if w.ndim != 5:
        raise ShapeError(f"w must be [out, depth, height, width, in / groups], not {w.shape}")
    check_groups(x.spec, w.spec, x.shape[1 if first else -1], groups, layout)
    return moveaxis(x, 1, -1) if first else x, w, first


def _by_layer(convolve: Any, layers: Tensor, w: Tensor, bias: Any, **options: Any) -> Tensor:
    """`layers` is [batch, positions, taps, ..., channels]."""
    batch, count, *rest = layers.shape
    groups = options["groups"]
    planes = _taps_as_channels(layers.reshape(batch * count, *rest), groups)
    flat = derived(w, _taps_as_channels, lambda: _taps_as_channels(w, 1))
    result: Tensor = convolve(planes, flat, bias, **options)
    return result.reshape(batch, count, *result.shape[1:])


def _taps_as_channels(x: Tensor, groups: int) -> Tensor:
    count, taps, *cells, channels = x.shape
    grouped = x.reshape(count, taps, math.prod(cells) * groups, channels // groups)
    return grouped.swapaxes(1, 2).reshape(count, *cells, taps * channels)
