"""Random programs of every family of op give the same bits compiled as eagerly.

VKOPS_TEST_GRAPHS sets how many seeds run.
"""

import os
import random

import pytest
from compiled import dispatches, inputs

import vkops as vk
from ci.as_gpu import as_gpu

QUANT = vk.Quant(0.07, -3)
SIZES = (1, 3, 4, 8, 16, 20)
SEEDS = range(int(os.environ.get("VKOPS_TEST_GRAPHS", "24")))


class Program:
    """Each family's method takes a value of any shape, and gives another."""

    def __init__(self, seed, arguments):
        self.random, self.values = random.Random(seed), list(arguments)

    def run(self):
        families = [self.layout] * 4 + [self.elementwise] * 4 + [self.product, self.reduction] * 2
        families += [self.convolution, self.other]
        for _ in range(10):
            x = self.random.choice(self.values[-2:])
            if x.size > 50_000 or x.ndim > 5:
                x = x.ravel()[:960].reshape(-1, 1 if x.size < 960 else 20)
            self.values.append(self.random.choice(families)(x if x.ndim else x[None]))
        return self.values[-1], self.random.choice(self.values)

    def pick(self, *options):
        return self.random.choice(options)

    def shaped(self, *shape):
        """An earlier value, or a view of one, or else a constant."""
        for value in self.random.sample(self.values, len(self.values)):
            if value.shape == shape:
                return value
            if value.ndim == len(shape) and all(map(int.__ge__, value.shape, shape)):
                return value[tuple(slice(-size, None) for size in shape)]
        return inputs(shape, dtype=self.pick("float32", "float16"), seed=len(self.values))[0]

    def layout(self, x):
        axis, order = self.random.randrange(x.ndim), self.random.sample(range(x.ndim), x.ndim)
        cut = slice(self.random.randrange(x.shape[axis]), None, self.pick(1, 1, 2, -1))
        widths = [self.pick((0, 0), (0, 0), (1, 1), (4, 0)) for _ in x.shape]
        return self.pick(
            lambda: x.transpose(order),
            lambda: x[(slice(None),) * axis + (cut,)],
            lambda: vk.flip(x, axis),
            lambda: vk.broadcast_to(x, (2, *x.shape)),
            lambda: vk.pad(x, widths, constant_values=self.pick(0, 2)),
            lambda: vk.pad(x, widths, "edge"),
            lambda: vk.tile(x, 2),
            lambda: x.reshape(-1, x.shape[axis]),
        )()

    def elementwise(self, x):
        other = self.shaped(*(self.pick(size, size, 1) for size in x.shape))
        return self.pick(
            lambda: x + other,
            lambda: x * other - x,
            lambda: vk.where(x > other, x, 0.5),
            lambda: vk.tanh(x),
            lambda: x + vk.arange(x.shape[-1]),
            lambda: x.astype(self.pick("float16", "float32", "int16", "uint8")),
            lambda: vk.dequantize(vk.sigmoid(quantized(x))),
        )()

    def product(self, x):
        x, depth, columns = (
            x.astype(self.pick("float32", "float16")),
            x.shape[-1],
            self.pick(*SIZES),
        )
        w = self.pick(lambda: self.shaped(depth, columns), lambda: self.shaped(columns, depth).T)()
        return self.pick(
            lambda: x @ w.astype(x.dtype),
            lambda: x @ (x.swapaxes(-1, -2) if x.ndim > 1 else x),
            lambda: vk.dequantize(vk.matmul(quantized(x), quantized(w), out_quant=vk.Quant(0.5))),
        )()

    def convolution(self, x):
        x = x.astype("float32").reshape(1, -1, x.shape[-2] if x.ndim > 1 else 1, x.shape[-1])
        x = vk.pad(x, ((0, 0), (1, 1), (0, 2), (0, 0)))
        return self.pick(
            lambda: vk.conv2d(x, self.shaped(4, 2, 3, x.shape[-1]).astype("float32")),
            lambda: vk.depthwise_conv2d(x, self.shaped(1, 3, 3, x.shape[-1]).astype("float32")),
            lambda: vk.max_pool2d(x, 2),
        )()

    def reduction(self, x):
        reduce = self.pick(vk.sum, vk.sum, vk.mean, vk.max, vk.argmin)
        return reduce(x, self.random.randrange(x.ndim), keepdims=True).astype("float32")

    def other(self, x):
        return self.pick(
            lambda: vk.softmax(x.astype("float32")),
            lambda: vk.concatenate([x, x[::-1]]),
            lambda: vk.take(x, x.argmax(0).ravel()[:3], 0),
        )()


def quantized(x):
    return vk.quantize(x.astype("float32"), QUANT, "int8")


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_equals_eager(lavapipe, seed):
    choose = random.Random(seed)
    shapes = [[choose.choice(SIZES) for _ in range(rank)] for rank in (2, 3, 3)]
    with (lavapipe, lavapipe, as_gpu(lavapipe), lavapipe._without("all"))[seed % 4]:
        arguments = inputs(*shapes, seed=seed)
        assert dispatches(lambda *values: Program(seed, values).run(), *arguments) <= 60
