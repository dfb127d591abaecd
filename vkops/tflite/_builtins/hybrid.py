"""A hybrid layer has float activations and int8 weights.

LiteRT rounds each row or image of the activations to 8 bits over its own range, multiplies
integers, and scales the sums back.
"""

import vkops as vk
from vkops._dtypes import INT8, INT16
from vkops._tensor import Tensor


def in_steps(x: Tensor, axes: tuple[int, ...], asymmetric: bool) -> tuple[Tensor, Tensor]:
    """Whole steps from 0, and the size of a step."""
    return (_asymmetric if asymmetric else _symmetric)(x, axes)


def _symmetric(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    reach = vk.max(vk.abs(x), axes, keepdims=True)
    reach = vk.where(reach > 0, reach, 127.0)
    return _rounded(x * (127 / reach)), reach / 127


def _asymmetric(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    low = vk.minimum(vk.min(x, axes, keepdims=True), 0)
    span = vk.maximum(vk.max(x, axes, keepdims=True), 0) - low
    scale = vk.where(span > 0, span / 255, 1.0)
    zero_point = _rounded(-128 - low / scale)
    return vk.subtract(_rounded(x * (1 / scale) + zero_point), zero_point, dtype=INT16), scale


def _rounded(x: Tensor) -> Tensor:
    return vk.quantize(x, vk.Quant(1), INT8).stored
