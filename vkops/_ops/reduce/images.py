"""Pooling and resizing."""

from __future__ import annotations

from typing import Literal

from vkops._arguments import Activation, Layout, activation_bounds, choice, flag, integer_pair
from vkops._dtypes import BOOL, is_float, is_long, is_signed
from vkops._errors import ArgumentError, DTypeError, LimitError, ShapeError
from vkops._kernels.reduce import pool as pooling
from vkops._kernels.reduce import resize as resizing
from vkops._kernels.reduce.codes import Blend
from vkops._kernels.reduce.folding import Folding, averaging, extreme
from vkops._kernels.reduce.images import Planes
from vkops._kernels.reduce.reduction import Reduction
from vkops._ops.core import as_tensor
from vkops._ops.elementwise import maximum
from vkops._ops.engine import apply, op
from vkops._ops.reduce.quantization import check_quants, requantized
from vkops._ops.windows import Image, Padding, PairLike, Sweep, sweeps
from vkops._plan import Task
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def average_pool2d(
    x: TensorLike,
    size: PairLike,
    *,
    stride: PairLike | None = None,
    padding: Padding = "valid",
    activation: Activation = None,
    layout: Layout = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """The mean of each window of an image. Integers keep their dtype, and round ties away from 0.

    Args:
        x: a batch of images, of floats or of 8- or 16-bit integers.
        size: the window: a number, or (height, width).
        stride: the step between two windows; `size` by default.
        padding: as in `conv2d`, but the border never counts as cells of a window.
        activation: clamps the result, as in `matmul`.
        layout: the order of the axes of `x` and of the result.
        out_quant: requantizes the result, which otherwise has x's quantization.

    >>> x = np.reshape([1.0, 2.0, 3.0, 6.0], (1, 2, 2, 1))
    >>> vk.average_pool2d(x, 2).item()
    3.0
    """
    attributes = size, stride, padding, activation, layout, out_quant, "average"
    return requantized(apply(_check_pool, (as_tensor(x),), *attributes), out_quant)


@op
def max_pool2d(
    x: TensorLike,
    size: PairLike,
    *,
    stride: PairLike | None = None,
    padding: Padding = "valid",
    activation: Activation = None,
    layout: Layout = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """The largest value in each window of an image, or NaN if the window holds one.

    It takes every dtype. The arguments are those of `average_pool2d`.

    >>> vk.max_pool2d(np.reshape([1, 6, 3, 2], (1, 2, 2, 1)), 2).item()
    6
    """
    x = as_tensor(x)
    if is_long(x.dtype) and activation is not None:  # the kernel's clamp has 32 bits
        pooled = max_pool2d(x, size, stride=stride, padding=padding, layout=layout)
        return maximum(pooled, pooled, activation=activation, out_quant=out_quant)
    attributes = size, stride, padding, activation, layout, out_quant, "max"
    return requantized(apply(_check_pool, (x,), *attributes), out_quant)


@op
def resize(
    x: TensorLike,
    size: PairLike,
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    align_corners: bool = False,
    half_pixel_centers: bool | None = None,
    layout: Layout = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """Resample images to another size, without antialiasing. This is not `np.resize`.

    Args:
        x: a batch of images.
        size: the new (height, width), or one number for both.
        method: "nearest" takes every dtype; "bilinear" takes floats and 8- and 16-bit integers.
        align_corners: put the centres of the corner pixels on those of the input.
        half_pixel_centers: treat a pixel as a square whose centre is at i + 0.5, as image
            libraries do. It is the default, unless corners are aligned.
        layout: the order of the axes of `x` and of the result.
        out_quant: requantizes the result, which otherwise has x's quantization.

    >>> vk.resize(np.reshape([0.0, 4.0], (1, 1, 2, 1)), (1, 4)).ravel().tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    attributes = size, method, align_corners, half_pixel_centers, layout, out_quant
    return requantized(apply(_check_resize, (as_tensor(x),), *attributes), out_quant)


def _check_pool(
    x: Spec,
    size: object,
    stride: object,
    padding: object,
    activation: object,
    layout: object,
    out_quant: Quant | None,
    which: str,
) -> Task:
    image = Image.of(x.shape, layout)
    check_quants(x, out_quant)
    bounds = activation_bounds(activation)
    window = integer_pair("size", size, minimum=1)
    rows, columns = sweeps(image, window, window if stride is None else stride, padding)
    down, across = _slide(rows), _slide(columns)
    if which == "max":
        folding = Folding(extreme(x.dtype), bounds=bounds)
    else:
        _check_blendable(x)
        folding = averaging(x.dtype, down.cells * across.cells, bounds)
    result = image._replace(height=rows.positions, width=columns.positions)
    output = Spec(result.shape, x.dtype, x.quant)
    if _covers_all(rows) and _covers_all(columns):
        return Reduction(output, _planes(image), x.dtype, (1, 2), folding)
    if max(down.cells, across.cells) > pooling.LONGEST_SIDE:
        raise LimitError(
            f"a window of {window} is past the limit of {pooling.LONGEST_SIDE:,} a side; "
            "pool in two steps"
        )
    return pooling.Pooling(output, _planes(result), down, across, folding)


def _slide(sweep: Sweep) -> pooling.Slide:
    last_start = (sweep.positions - 1) * sweep.stride - sweep.before
    if sweep.positions and (sweep.before >= sweep.taps or max(last_start, 0) >= sweep.extent):
        raise ShapeError(
            f"padding {sweep.before, sweep.after} around {sweep.extent} cells leaves a window of "
            f"{sweep.taps} with none of them; pad by less than the window's size"
        )
    return pooling.Slide(sweep.extent, sweep.taps, sweep.stride, sweep.before)


def _covers_all(sweep: Sweep) -> bool:
    return sweep.positions == 1 and sweep.taps - sweep.before >= sweep.extent


def _check_resize(
    x: Spec,
    size: object,
    method: object,
    align_corners: object,
    half_pixel_centers: object,
    layout: object,
    out_quant: Quant | None,
) -> resizing.Resizing:
    image = Image.of(x.shape, layout)
    check_quants(x, out_quant)
    height, width = integer_pair("size", size, minimum=0)
    if max(height, width, image.height, image.width) > resizing.LONGEST_SIDE:
        raise LimitError(
            f"resizing {image.height, image.width} to {height, width} is past the limit of "
            f"{resizing.LONGEST_SIDE:,} a side; work in pieces"
        )
    if height * width and not image.height * image.width:
        raise ShapeError(f"shape {x.shape} has no pixels to sample")
    corners = flag("align_corners", align_corners)
    centres = (
        not corners
        if half_pixel_centers is None
        else flag("half_pixel_centers", half_pixel_centers)
    )
    blend = Blend.NEAREST
    if choice("method", method, ("bilinear", "nearest")) == "bilinear":
        if corners and centres:
            raise ArgumentError("bilinear takes align_corners or half_pixel_centers, not both")
        _check_blendable(x)
        blend = Blend.FIXED if x.quant is not None and is_signed(x.dtype) else Blend.FLOAT
    result = image._replace(height=height, width=width)
    output = Spec(result.shape, x.dtype, x.quant)
    return resizing.Resizing(output, _planes(image), _planes(result), blend, corners, centres)


def _check_blendable(x: Spec) -> None:
    if x.dtype == BOOL or (not is_float(x.dtype) and x.dtype.itemsize > 2):
        raise DTypeError(
            f"averaging pixels needs floats or 8- or 16-bit integers, not {x.dtype}; convert "
            "them with astype"
        )


def _planes(image: Image) -> Planes:
    if image.channels_first:
        return Planes(image.batch * image.channels, image.height, image.width, 1)
    return Planes(image.batch, image.height, image.width, image.channels)
