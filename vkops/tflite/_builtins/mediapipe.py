"""MediaPipe's custom ops. Their options are the bytes of a C struct of int32."""

import struct
from typing import Literal

import vkops as vk
from vkops._dtypes import FLOAT32
from vkops._errors import ModelError, ShapeError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

_Padding = Literal["same", "valid"]
_PADDINGS: dict[int, _Padding] = {1: "same", 2: "valid"}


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
    batch, rows, columns, channels = x.shape
    if rows % height or columns % width:
        raise ShapeError(f"windows of {height}x{width} do not tile shape {x.shape}")
    grid = batch, rows // height, columns // width
    cells = x.reshape(*grid[:2], height, grid[2], width, channels).swapaxes(2, 3)
    cells = cells.reshape(*grid, height * width, channels)
    return [vk.max(cells, 3), vk.argmax(cells, 3).astype(FLOAT32)]


def max_unpool(call: Call, x: Tensor, places: Tensor) -> Tensor:
    height, width = _window(call, x)
    if places.shape != x.shape:
        raise ShapeError(f"shape {x.shape} has places of shape {places.shape}")
    batch, rows, columns, channels = x.shape
    values, chosen = (each[:, :, None, :, None] for each in (x, places.astype("int32")))
    cells = vk.where(chosen == vk.arange(height * width).reshape(height, 1, width, 1), values, 0)
    return cells.reshape(batch, rows * height, columns * width, channels)


def _window(call: Call, x: Tensor) -> tuple[int, int]:
    _, (across, down, width, height) = _options(call, 4)
    if x.ndim != 4 or (across, down) != (width, height):
        raise ShapeError(f"shape {x.shape} is no image, or the stride is not the window's size")
    return height, width
