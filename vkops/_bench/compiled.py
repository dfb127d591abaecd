"""Compiled functions. Each is written for a module `m`, which is vkops or its NumPy reference."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import vkops
from vkops._arguments import Shape
from vkops._bench.case import EXACT, BenchCase, Workload, within
from vkops._spec import Spec
from vkops.testing import reference

_ROW = 1024
_CHANNELS = 64
_TERM_ERROR = 1e-4  # a sum of n products of a few units is right to this times the root of n


def _chain(m: Any, a: Any, b: Any) -> Any:
    return ((a + b) * 0.5 - b) * a + 1.0


def _stencil(m: Any, u: Any) -> Any:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def _sum_of_squares(m: Any, x: Any) -> Any:
    return m.sum(x * x, 1)


def _gated(m: Any, x: Any, w: Any) -> Any:
    return x * m.sigmoid(w)


def _with_transposed(m: Any, a: Any, b: Any) -> Any:
    return m.matmul(a, b.T)


def _dense_layer(m: Any, a: Any, b: Any, c: Any) -> Any:
    return m.relu(m.matmul(a, b) + c)


def _residual_block(m: Any, x: Any, w: Any) -> Any:
    return m.relu(m.conv2d(m.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), w) + x)


def _adam(m: Any, weights: Any, gradient: Any, mean: Any, root: Any) -> Any:
    """It returns the new state, so that every call gives the same results."""
    mean = 0.9 * mean + 0.1 * gradient
    squares = 0.999 * (root * root) + 0.001 * (gradient * gradient)
    return weights - 0.001 * (mean / 0.65) / (m.sqrt(squares / 0.01) + 1e-8), mean, squares


def _adam_step(nbytes: int) -> Workload:
    size, tolerance = max(nbytes // 4, 1), within(ulp=4, atol=1e-6)
    return _workload(_adam, *[(size,)] * 4, tolerance=tolerance, moved=7 * 4 * size)


def _workload(function: Callable[..., Any], *shapes: Shape, **more: Any) -> Workload:
    operands = [Spec(shape, "float32") for shape in shapes]
    compiled = vkops.compile(partial(function, vkops))
    return Workload(compiled, partial(function, reference), operands, **more)


def _on_rows(
    function: Callable[..., Any], *others: Shape, ulp: int = 0
) -> Callable[[int], Workload]:
    tolerance = within(ulp=ulp) if ulp else EXACT
    return lambda nbytes: _workload(
        function, (max(nbytes // 4 // _ROW, 3), _ROW), *others, tolerance=tolerance
    )


def _product(function: Callable[..., Any], depth: int, *shapes: Shape) -> Workload:
    tolerance = within(ulp=4, atol=_TERM_ERROR * math.sqrt(depth))
    operations = 2 * math.prod(shapes[0]) * depth
    return _workload(function, *shapes, tolerance=tolerance, operations=operations)


def _on_squares(function: Callable[..., Any], count: int) -> Callable[[int], Workload]:
    def build(nbytes: int) -> Workload:
        side = max(math.isqrt(nbytes) // 4, 1)
        return _product(function, side, *[(side, side)] * count)

    return build


def _on_images(nbytes: int) -> Workload:
    images, filters = (max(nbytes >> 23, 1), 56, 56, _CHANNELS), (_CHANNELS, 3, 3, _CHANNELS)
    return _product(_residual_block, 9 * _CHANNELS, images, filters)


CASES = [
    BenchCase(
        "five chained float32 ops, compiled", lambda n: _workload(_chain, *[(n // 4,)] * 2), 0.90
    ),
    BenchCase("a step of Adam float32, compiled", _adam_step, 0.85),
    BenchCase("5-point stencil float32, compiled", _on_rows(_stencil)),
    BenchCase("(x * x).sum(1) float32, compiled", _on_rows(_sum_of_squares, ulp=16)),
    BenchCase("x * sigmoid(row) float32, compiled", _on_rows(_gated, (_ROW,), ulp=8)),
    BenchCase("a @ b.T float32, compiled", _on_squares(_with_transposed, 2)),
    BenchCase("relu(a @ b + c) float32, compiled", _on_squares(_dense_layer, 3)),
    BenchCase("padded conv2d, residual add and relu float32, compiled", _on_images),
]
