"""Pooling and resizing."""

from vkops._arguments import Activation, activation_bounds, choice, flag, integer_pair
from vkops._errors import ArgumentError, DTypeError, LimitError, ShapeError
from vkops._kernels.reduce import pool as pooling
from vkops._kernels.reduce import resize as resizing
from vkops._kernels.reduce.codes import Blend, Fold
from vkops._kernels.reduce.folding import Folding, averaging
from vkops._kernels.reduce.images import Planes
from vkops._kernels.reduce.reduction import Reduction
from vkops._ops.core import as_tensor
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
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """The mean of each `size` window's cells inside the image. `stride` defaults to `size`.

    Integers keep their dtype and round ties away from zero. `out_quant` requantizes the result.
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
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """The largest of each `size` window's cells inside the image. `stride` defaults to `size`.

    A NaN in a window gives NaN. `out_quant` requantizes the result.
    """
    attributes = size, stride, padding, activation, layout, out_quant, "max"
    return requantized(apply(_check_pool, (as_tensor(x),), *attributes), out_quant)


@op
def resize(
    x: TensorLike,
    size: PairLike,
    *,
    method: str = "bilinear",
    align_corners: bool = False,
    half_pixel_centers: bool | None = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """Resample images to (height, width), by "bilinear" or "nearest". This is not `np.resize`.

    It samples half-pixel centres, unless told otherwise or aligning corners, and does not
    antialias. `out_quant` requantizes the result.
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
        folding = Folding(Fold.EXTREME, bounds=bounds)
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
        blend = Blend.FIXED if x.quant is not None and x.dtype.kind == "i" else Blend.FLOAT
    result = image._replace(height=height, width=width)
    output = Spec(result.shape, x.dtype, x.quant)
    return resizing.Resizing(output, _planes(image), _planes(result), blend, corners, centres)


def _check_blendable(x: Spec) -> None:
    if x.dtype.kind == "b" or (x.dtype.kind != "f" and x.dtype.itemsize > 2):
        raise DTypeError(
            f"averaging pixels needs floats or 8- or 16-bit integers, not {x.dtype}; convert "
            "them with astype"
        )


def _planes(image: Image) -> Planes:
    if image.channels_first:
        return Planes(image.batch * image.channels, image.height, image.width, 1)
    return Planes(image.batch, image.height, image.width, image.channels)
