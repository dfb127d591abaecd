"""Pooling and resizing."""

from collections.abc import Callable
from typing import Any, Literal

import vkops as vk
from vkops._dtypes import Array, is_signed
from vkops._model.operators import integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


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
