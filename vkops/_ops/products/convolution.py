"""conv2d, depthwise_conv2d and conv2d_transpose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import Activation, integer, integer_pair, integers
from vkops._errors import ShapeError
from vkops._kernels.products.geometry import Windows
from vkops._kernels.products.product import Product
from vkops._ops.engine import op
from vkops._ops.products.arithmetic import Options, check_arithmetic
from vkops._ops.products.matrix import check_channel_bias
from vkops._ops.products.running import run_product
from vkops._ops.windows import Image, Padding, Pair, PairLike, resolve_padding, sweeps
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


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
    layout: str = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: str = "litert",
) -> Tensor:
    """Cross-correlate images with w of [out, height, width, in / groups], in either layout.

    `padding` is "valid", "same", a number, (height, width) or ((top, bottom), (left, right)).
    Quantized operands need `out_quant`, and `rounding` is "litert" or "xnnpack".
    """
    sliding = stride, padding, dilation, layout
    options = activation, dtype, out_quant, rounding
    return run_product(_check_conv2d, x, w, bias, groups, *sliding, *options, packed_by=groups)


@op
def depthwise_conv2d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: PairLike = 1,
    padding: Padding = "valid",
    dilation: PairLike = 1,
    layout: str = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: str = "litert",
) -> Tensor:
    """Filter each channel alone, with w of [1, height, width, in * multiplier].

    Output channel c reads input channel c // multiplier. The keywords are those of `conv2d`.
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
    layout: str = "NHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: str = "litert",
) -> Tensor:
    """Spread each pixel over a window of the result, with w of [out, height, width, in].

    `padding` crops the result. `output_shape`, the whole shape or (height, width), picks among
    the sizes that `conv2d` would bring to x's. The other keywords are those of `conv2d`.
    """
    sliding = stride, padding, output_shape, layout
    options = activation, dtype, out_quant, rounding
    return run_product(_check_transpose, x, w, bias, *sliding, *options, packed_by=stride)


def _check_conv2d(x: Spec, w: Spec, bias: Spec | None, groups: Any, *attributes: Any) -> Product:
    stride, padding, dilation, layout, *options = attributes
    groups = integer("groups", groups, minimum=1)
    image, window = Image.of(x.shape, layout), _window(w, "[out, height, width, in / groups]")
    outputs, inputs = w.shape[0], w.shape[3]
    if image.channels != inputs * groups:
        raise ShapeError(
            f"x of shape {x.shape} has {image.channels} channels in {layout}, but w of shape "
            f"{w.shape} with groups={groups} takes {inputs * groups}"
        )
    if outputs % groups:
        raise ShapeError(f"w's {outputs} output channels do not divide into {groups} groups")
    geometry = _swept(image, outputs, window, stride, padding, dilation)
    if inputs == 1 < groups:
        geometry = replace(geometry, depthwise=True)
    else:
        geometry = replace(geometry, channels=inputs, columns=outputs // groups, groups=groups)
    return _product(x, w, bias, geometry, options)


def _check_depthwise(x: Spec, w: Spec, bias: Spec | None, *attributes: Any) -> Product:
    stride, padding, dilation, layout, *options = attributes
    form = "[1, height, width, in * multiplier]"
    image, window = Image.of(x.shape, layout), _window(w, form)
    inputs, outputs = image.channels, w.shape[3]
    if w.shape[0] != 1 or (outputs % inputs if inputs else outputs):
        raise ShapeError(f"w must be {form}, not {w.shape}; x has {inputs} channels in {layout}")
    geometry = _swept(image, outputs, window, stride, padding, dilation)
    return _product(x, w, bias, replace(geometry, depthwise=True, w_across=True), options)


def _check_transpose(x: Spec, w: Spec, bias: Spec | None, *attributes: Any) -> Product:
    stride, padding, output_shape, layout, *options = attributes
    image, window = Image.of(x.shape, layout), _window(w, "[out, height, width, in]")
    if image.channels != w.shape[3]:
        raise ShapeError(
            f"x of shape {x.shape} has {image.channels} channels in {layout}, but w of shape "
            f"{w.shape} takes {w.shape[3]}"
        )
    result = _transposed_image(image, w.shape[0], window, stride, padding, output_shape)
    # It is the convolution from the result to x, run backwards.
    forward = _swept(result, image.channels, window, stride, padding, 1)
    swapped = replace(forward, image=forward.result, result=forward.image, transposed=True)
    geometry = replace(swapped, channels=forward.columns, columns=forward.channels)
    return _product(x, w, bias, geometry, options)


def _transposed_image(
    image: Image, channels: int, window: Pair, stride: Any, padding: Any, output_shape: Any
) -> Image:
    """An image that the convolution with these attributes would bring to `image`'s size."""
    size, strides = (image.height, image.width), integer_pair("stride", stride, minimum=1)
    pads = resolve_padding(padding, size, window, strides)
    same = isinstance(padding, str) and padding == "same"
    reach = (1, 1) if same else (window[0] - sum(pads[0]), window[1] - sum(pads[1]))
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
    epilogue = check_arithmetic(x, w, bias, shape, Options(*options), channel_axis=axis)
    return Product(geometry.simplified(), epilogue)
