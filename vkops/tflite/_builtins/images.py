"""Pooling and resizing, and MediaPipe's custom ops, whose options are a C struct of int32."""

import struct
from collections.abc import Callable
from typing import Any, Literal

import vkops as vk
from vkops._dtypes import FLOAT32, Array, is_signed
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integers
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

_Padding = Literal["same", "valid"]
_PADDINGS: dict[int, _Padding] = {1: "same", 2: "valid"}


def pool(op: str) -> Callable[[Call, Tensor], Any]:
    # LiteRT does not rescale, and clamps at the result's scale.
    return lambda call, x: getattr(vk, op)(x.with_quant(call.quant), _size(call), **call.window)


def l2_pool(call: Call, x: Tensor) -> Tensor:
    window: dict[str, Any] = call.window | {"activation": None}
    return call.activated(vk.sqrt(vk.average_pool2d(x * x, _size(call), **window)))


def _size(call: Call) -> tuple[int, int]:
    return call.option("FilterHeight"), call.option("FilterWidth")


def resize(method: Literal["bilinear", "nearest"]) -> Callable[[Call, Tensor, Array], Tensor]:
    def run(call: Call, x: Tensor, size: Array) -> Tensor:
        if x.quant is None and is_signed(x.dtype) and x.dtype.itemsize < 4:
            x = x.with_quant(vk.Quant(1))  # LiteRT blends these in fixed point, scale or none
        return vk.resize(
            x,
            integers("the size", size, 2),
            method=method,
            align_corners=call.option("AlignCorners"),
            half_pixel_centers=call.option("HalfPixelCenters"),
        )

    return run


def _options(call: Call, count: int) -> tuple[_Padding, list[int]]:
    """The padding, and `count` sizes, which come as width and then height."""
    data = call.options.get("options")
    if isinstance(data, bytes) and len(data) >= 4 + 4 * count:
        padding, *sizes = struct.unpack_from(f"<{1 + count}i", data)
        if padding in _PADDINGS and min(sizes) > 0:
            return _PADDINGS[padding], sizes
    raise ModelError(f"its options are not a padding and {count} sizes")


def conv2d_transpose_bias(call: Call, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    padding, (across, down) = _options(call, 2)
    return vk.conv2d_transpose(x, w, bias=bias, stride=(down, across), padding=padding)


def max_pool_with_argmax(call: Call, x: Tensor) -> list[Tensor]:
    """Each window's largest value and, as a float, its place in the window."""
    height, width = _window(call, x)
    _, rows, columns, _ = x.shape
    if rows % height or columns % width:
        raise ShapeError(f"windows of {height}x{width} do not tile shape {x.shape}")
    maxima, places = vk.max_pool2d(x, (height, width), return_indices=True)
    return [maxima, (places // columns % height * width + places % width).astype(FLOAT32)]


def max_unpool(call: Call, x: Tensor, places: Tensor) -> Tensor:
    height, width = _window(call, x)
    if places.shape != x.shape:
        raise ShapeError(f"shape {x.shape} has places of shape {places.shape}")
    size, within = (x.shape[1] * height, x.shape[2] * width), places.astype("int32")
    rows = positions(x.shape[1])[:, None, None] * height + within // width
    columns = positions(x.shape[2])[:, None] * width + within % width
    is_inside = (within >= 0) & (within < height * width)
    return vk.max_unpool(x, vk.where(is_inside, rows * size[1] + columns, size[0] * size[1]), size)


def _window(call: Call, x: Tensor) -> tuple[int, int]:
    _, (across, down, width, height) = _options(call, 4)
    if x.ndim != 4 or (across, down) != (width, height):
        raise ShapeError(f"shape {x.shape} is no image, or the stride is not the window's size")
    return height, width
