"""Ops that resize images, or move blocks of pixels to and from the channel or batch axis.

Each move is a transpose of the image with its axes split. Axes go by letter: n, h, w and c, and y
and x for the row and column within a block.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from vkops._arguments import Layout, choice, flag, integer
from vkops._dtypes import is_signed
from vkops._errors import ArgumentError, LimitError, ShapeError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.remap import remap
from vkops._kernels.reduce.codes import Blend
from vkops._kernels.reduce.images import LONGEST_SIDE, Resizing
from vkops._kernels.task import Task
from vkops._ops.declared import single
from vkops._ops.decorators import op
from vkops._ops.engine import apply
from vkops._ops.manipulation.padding import Widths, fill_bytes, width_pairs
from vkops._ops.nn.windows import Image, Sizes, check_blendable, per_axis, planes_of
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.checks import check_quants, followed, resized
from vkops._ops.quantization.conversions import requantized
from vkops._quant import Quant
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike

_BLOCKS_IN_SPACE = {"h": "hy", "w": "wx"}
_BLOCKS_IN_DEPTH = {"DCR": {"c": "yxc"}, "CRD": {"c": "cyx"}}
_BLOCKS_IN_BATCH = {"n": "yxn"}


@op
def resize(
    x: TensorLike,
    size: Sizes,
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
    return requantized(apply(_check_resize, (single(x),), *attributes), out_quant)


def _check_resize(
    x: Spec,
    size: object,
    method: object,
    align_corners: object,
    half_pixel_centers: object,
    layout: object,
    out_quant: Quant | None,
) -> Resizing:
    image = Image.of(x.shape, layout)
    check_quants(x, out_quant)
    height, width = per_axis("size", size, 2, minimum=0)
    if max(height, width, image.height, image.width) > LONGEST_SIDE:
        raise LimitError(
            f"resizing {image.height, image.width} to {height, width} is past the limit of "
            f"{LONGEST_SIDE:,} a side; work in pieces"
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
        check_blendable(x)
        blend = Blend.FIXED if x.quant is not None and is_signed(x.dtype) else Blend.FLOAT
    result = image._replace(height=height, width=width)
    output = Spec(result.shape, x.dtype, x.quant)
    return Resizing(output, planes_of(image), planes_of(result), blend, corners, centres)


@op
def depth_to_space(
    x: TensorLike, block_size: int, *, layout: Layout = "NHWC", mode: Literal["DCR", "CRD"] = "DCR"
) -> Tensor:
    """Spread each pixel's channels over a square block of pixels.

    Args:
        x: images of shape [n, h, w, c * block_size**2], which become
            [n, h * block_size, w * block_size, c].
        block_size: the side of a block.
        layout: the order of the axes of `x` and of the result.
        mode: the order of x's channels, as in ONNX. "DCR" is (block row, block column, channel),
            and "CRD" is (channel, block row, block column).

    >>> vk.depth_to_space([[[[1, 2, 3, 4]]]], 2)[0, :, :, 0].tolist()
    [[1, 2], [3, 4]]
    """
    return apply(_check_depth_to_space, (as_tensor(x),), block_size, layout, mode)


def _check_depth_to_space(x: Spec, block_size: object, layout: object, mode: object) -> Task:
    order, sizes = _image(x, layout)
    block = integer("block_size", block_size, minimum=1)
    in_depth = _BLOCKS_IN_DEPTH[choice("mode", mode, _BLOCKS_IN_DEPTH)]
    sizes |= {"y": block, "x": block, "c": _quotient("channel count", sizes["c"], block**2)}
    shape, index_map = _move_blocks(order, sizes, in_depth, _BLOCKS_IN_SPACE)
    return remap(x, resized(x, shape), index_map)


@op
def space_to_depth(x: TensorLike, block_size: int, *, layout: Layout = "NHWC") -> Tensor:
    """Make each square block of pixels one pixel: the inverse of `depth_to_space`.

    `block_size` is the side of a block, and must divide the height and the width. `layout` is the
    order of the axes of `x` and of the result.

    >>> vk.space_to_depth(np.zeros((1, 4, 6, 3)), 2).shape
    (1, 2, 3, 12)
    """
    return apply(_check_space_to_depth, (as_tensor(x),), block_size, layout)


def _check_space_to_depth(x: Spec, block_size: object, layout: object) -> Task:
    order, sizes = _image(x, layout)
    block = integer("block_size", block_size, minimum=1)
    sizes |= {"y": block, "h": _quotient("height", sizes["h"], block)}
    sizes |= {"x": block, "w": _quotient("width", sizes["w"], block)}
    shape, index_map = _move_blocks(order, sizes, _BLOCKS_IN_SPACE, _BLOCKS_IN_DEPTH["DCR"])
    return remap(x, resized(x, shape), index_map)


@op
def space_to_batch(
    x: TensorLike,
    block_shape: int | Sequence[int],
    paddings: Widths | None = None,
    *,
    layout: Layout = "NHWC",
) -> Tensor:
    """Make one smaller image of the pixels at each position in a block.

    Args:
        x: images of shape [n, h * p, w * q, c] after padding, which become [p * q * n, h, w, c].
            That batch is ordered (block row, block column, image).
        block_shape: (p, q), or one number for both.
        paddings: `((top, bottom), (left, right))`, a border of real zeros to add first.
        layout: the order of the axes of `x` and of the result.

    >>> vk.space_to_batch(np.zeros((1, 3, 4, 5)), 2, ((0, 1), (0, 0))).shape
    (4, 2, 2, 5)
    """
    return apply(_check_space_to_batch, (as_tensor(x),), block_shape, paddings, layout)


def _check_space_to_batch(x: Spec, block_shape: object, paddings: object, layout: object) -> Task:
    order, sizes = _image(x, layout)
    height, width = per_axis("block_shape", block_shape, 2, minimum=1)
    padding = IndexMap.dense(x.shape).padded(_margins("paddings", paddings, order), Border.CONSTANT)
    padded = dict(zip(order, padding.shape, strict=True))
    sizes |= {"y": height, "h": _quotient("padded height", padded["h"], height)}
    sizes |= {"x": width, "w": _quotient("padded width", padded["w"], width)}
    shape, index_map = _move_blocks(order, sizes, _BLOCKS_IN_SPACE, _BLOCKS_IN_BATCH)
    output = _image_spec(x, shape, (height, width), order)
    fill = fill_bytes(x, 0) if padding.size > x.size else b"\0"
    return remap(x, output, index_map, padding, fill=fill)


@op
def batch_to_space(
    x: TensorLike,
    block_shape: int | Sequence[int],
    crops: Widths | None = None,
    *,
    layout: Layout = "NHWC",
) -> Tensor:
    """Weave several images into one: the inverse of `space_to_batch`.

    Args:
        x: images of shape [p * q * n, h, w, c], which become [n, h * p, w * q, c].
        block_shape: (p, q), or one number for both.
        crops: `((top, bottom), (left, right))`, a border to cut off afterwards.
        layout: the order of the axes of `x` and of the result.

    >>> vk.batch_to_space(np.zeros((4, 2, 2, 5)), 2, ((0, 1), (0, 0))).shape
    (1, 3, 4, 5)
    """
    return apply(_check_batch_to_space, (as_tensor(x),), block_shape, crops, layout)


def _check_batch_to_space(x: Spec, block_shape: object, crops: object, layout: object) -> Task:
    order, sizes = _image(x, layout)
    height, width = per_axis("block_shape", block_shape, 2, minimum=1)
    sizes |= {"y": height, "x": width, "n": _quotient("batch size", sizes["n"], height * width)}
    shape, index_map = _move_blocks(order, sizes, _BLOCKS_IN_BATCH, _BLOCKS_IN_SPACE)
    check_limits(Spec(shape, x.dtype))
    margins = zip(shape, _margins("crops", crops, order), strict=True)
    kept = [range(before, size - after) for size, (before, after) in margins]
    if any(span.start > span.stop for span in kept):
        raise ShapeError(f"crops {crops} are larger than the uncropped result, of shape {shape}")
    cropping = IndexMap.dense(shape).sliced(kept)
    return remap(x, _image_spec(x, cropping.shape, (height, width), order), cropping, index_map)


def _image(x: Spec, layout: object) -> tuple[str, dict[str, int]]:
    """The letters of `x`'s axes, and their sizes."""
    order = "nchw" if Image.of(x.shape, layout).channels_first else "nhwc"
    return order, dict(zip(order, x.shape, strict=True))


def _image_spec(x: Spec, shape: Sequence[int], block: tuple[int, int], order: str) -> Spec:
    """The output of a batch op, where padding or crops can bring a split axis back to its size."""
    split = {"h": block[0] > 1, "w": block[1] > 1}
    origins = [
        axis if shape[axis] == x.shape[axis] and not split.get(letter) else None
        for axis, letter in enumerate(order)
    ]
    return followed(x, shape, origins)


def _quotient(name: str, size: int, block: int) -> int:
    if size % block:
        raise ShapeError(f"the {name}, {size}, must be a multiple of {block} for these blocks")
    return size // block


def _margins(name: str, widths: object, order: str) -> list[tuple[int, int]]:
    pairs = dict(zip("hw", width_pairs(name, 0 if widths is None else widths, 2), strict=True))
    return [pairs.get(letter, (0, 0)) for letter in order]


def _move_blocks(
    order: str, sizes: Mapping[str, int], before: Mapping[str, str], after: Mapping[str, str]
) -> tuple[tuple[int, ...], IndexMap]:
    """The output's shape and map. `before` and `after` spell the axes that are made of several."""
    source = "".join(before.get(letter, letter) for letter in order)
    groups = [after.get(letter, letter) for letter in order]
    shape = tuple(math.prod(sizes[letter] for letter in group) for group in groups)
    index_map = IndexMap.dense([sizes[letter] for letter in source])
    return shape, index_map.transposed([source.index(letter) for letter in "".join(groups)])
