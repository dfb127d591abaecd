"""A whole model: int8 MobileNet v2's layers, with random weights in place of trained ones."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._bench.case import BenchCase, Workload
from vkops._dtypes import Array
from vkops.testing import Quantized, reference
from vkops.testing._values import on_device

_SIDE, _CLASSES = 224, 1001
# Expansion, output channels, repeats and first stride of each group of inverted residual blocks.
_GROUPS = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_IMAGE = vk.Quant(2 / 255, 127)
_PIXELS, _RELU6, _LINEAR = vk.Quant(2 / 255, -1), vk.Quant(6 / 255, -128), vk.Quant(0.08, 3)
_WEIGHT_DEVIATION = 73  # of uniform int8 values


class _Network:
    """One pass through the layers, in `ops`: vkops, or its NumPy references."""

    def __init__(self, ops: Any, place: Callable[[Any], Any]) -> None:
        self.ops, self.place = ops, place
        self.rng = np.random.default_rng(0)
        self.operations = 0

    def scores(self, image: Any) -> Any:
        x = self.layer(self.ops.requantize(image, _PIXELS, "int8"), 32, size=3, stride=2)
        for expansion, channels, repeats, stride in _GROUPS:
            for step in [stride] + [1] * (repeats - 1):
                y = x if expansion == 1 else self.layer(x, x.shape[3] * expansion)
                y = self.layer(self.layer(y, None, size=3, stride=step), channels, linear=True)
                x = self.ops.add(x, y, out_quant=_LINEAR) if y.shape == x.shape else y
        x = self.ops.mean(
            self.layer(x, 1280), (1, 2), keepdims=True, out_quant=vk.Quant(0.02, -128)
        )
        x = self.ops.softmax(self.ops.reshape(self.layer(x, _CLASSES, linear=True), (1, _CLASSES)))
        return self.ops.requantize(x, vk.Quant(1 / 256), "uint8")

    def layer(
        self, x: Any, channels: int | None, size: int = 1, stride: int = 1, linear: bool = False
    ) -> Any:
        """A convolution; depthwise if `channels` is None. Its scales keep the values spread out."""
        op, axis = (self.ops.depthwise_conv2d, 3) if channels is None else (self.ops.conv2d, 0)
        shape = (channels or 1, size, size, x.shape[3])
        depth = math.prod(shape) // shape[axis]
        scales = self.rng.uniform(1, 1.6, shape[axis]) / (_WEIGHT_DEVIATION * math.sqrt(depth))
        w = Quantized(self.rng.integers(-127, 128, shape, np.int8), vk.Quant(scales, axis=axis))
        bias = self.rng.integers(-1000, 1000, shape[axis], np.int32)
        result = {
            "activation": None if linear else "relu6",
            "out_quant": _LINEAR if linear else _RELU6,
        }
        y = op(x, self.place(w), self.place(bias), stride=stride, padding="same", **result)
        self.operations += 2 * depth * math.prod(y.shape)
        return y


def _mobilenet(nbytes: int) -> Workload:
    side = min(_SIDE, math.isqrt(nbytes // 3))
    image = vk.Spec((1, side, side, 3), "uint8")

    @vk.compile
    def model(x: vk.Tensor) -> Any:
        network = _Network(vk, functools.partial(on_device, device=vk.default_device()))
        return network.scores(x.with_quant(_IMAGE)).stored

    def expected(x: Array) -> Any:
        return _Network(reference, lambda value: value).scores(Quantized(x, _IMAGE)).stored

    counting = _Network(vk, functools.partial(on_device, device=None))
    assert vk.validate(counting.scores, vk.Spec(image.shape, image.dtype, _IMAGE))
    return Workload(model, expected, [image], operations=counting.operations, transfers=True)


CASES = [BenchCase("int8 MobileNet v2, NumPy in to NumPy out", _mobilenet)]
