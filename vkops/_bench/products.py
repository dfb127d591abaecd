"""Benchmarks of matrix products and convolutions."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

import vkops
from vkops._arguments import Shape
from vkops._bench.case import BenchCase, Workload
from vkops._dtypes import is_float
from vkops._quant import Quant
from vkops._spec import Spec
from vkops.testing import reference
from vkops.testing._case import KINDS, SIXTEEN_BY_EIGHT, Case, Kind, channel_axis, float_tolerance

_FULL_SIZE = 2**28  # the `nbytes` at which products are 4096 cubed, and a batch is 32 images
_SCALE = 0.02
_BYTE_DEVIATION = 74  # of uniform 8-bit values

# From `nbytes` and the size of an element: the shapes of x and w, and the terms in each sum.
Sizes: TypeAlias = Callable[[int, int], tuple[Shape, Shape, int]]


_KINDS = KINDS | {"16x8": SIXTEEN_BY_EIGHT, "float64": Kind("float64", "float64")}


def _case(
    name: str,
    op: str,
    kind: str,
    sizes: Sizes,
    *,
    memory_bound: bool = False,
    target: float | None = None,
    **attributes: Any,
) -> BenchCase:
    def build(nbytes: int) -> Workload:
        x, w, depth = sizes(nbytes, np.dtype(_KINDS[kind].x).itemsize)
        operands, keywords = _operands(op, _KINDS[kind], x, w), dict(attributes)
        if _KINDS[kind].quantized:  # its range is four deviations of the sums, either way
            scale = _SCALE**2 * _BYTE_DEVIATION**2 * math.sqrt(depth) / 32
            keywords["out_quant"] = _centred(_KINDS[kind].x, scale)
        function, expected = (partial(getattr(m, op), **keywords) for m in (vkops, reference))
        output = vkops.validate(function, *operands).output
        assert isinstance(output, Spec)

        def tolerance(*values: Any) -> Mapping[str, Any]:
            floats = is_float(output.dtype)
            return float_tolerance(Case(op, kind, values, attributes)) if floats else {}

        operations = None if memory_bound else 2 * output.size * depth
        return Workload(function, expected, operands, tolerance, operations)

    return BenchCase(f"{op} {kind}, {name}", build, target, streams=False)


def _operands(op: str, kind: Kind, x: Shape, w: Shape) -> tuple[Spec, Spec]:
    if not kind.quantized:
        return Spec(x, kind.x), Spec(w, kind.w)
    w_quant = _centred(kind.w, _SCALE)
    if kind.per_channel:
        axis = channel_axis(op)
        w_quant = Quant(np.linspace(_SCALE / 2, _SCALE, w[axis]), axis=axis)
    return Spec(x, kind.x, _centred(kind.x, _SCALE)), Spec(w, kind.w, w_quant)


def _centred(dtype: str, scale: float) -> Quant:
    """Its zero point is beside the dtype's middle, which would spare the kernels some work."""
    return Quant(scale, {"uint8": 131, "int8": 3, "int16": 0}[dtype])


def _square(extra: int = 0, depth: int | None = None) -> Sizes:
    def sizes(nbytes: int, itemsize: int) -> tuple[Shape, Shape, int]:
        side = max(4096 * math.isqrt(nbytes) // math.isqrt(_FULL_SIZE), 1) + extra
        return (side, depth or side), (depth or side, side), depth or side

    return sizes


def _with_vector(form: str, extra: int = 0) -> Sizes:
    """`form` says which operand is the vector: "x" or "w"."""

    def sizes(nbytes: int, itemsize: int) -> tuple[Shape, Shape, int]:
        side = max(math.isqrt(nbytes // itemsize) // 16 * 16, 1) + extra
        return ((side,), (side, side), side) if form == "x" else ((side, side), (side,), side)

    return sizes


def _layer(side: int, channels: int, w: Shape) -> Sizes:
    def sizes(nbytes: int, itemsize: int) -> tuple[Shape, Shape, int]:
        return (max(32 * nbytes // _FULL_SIZE, 1), side, side, channels), w, math.prod(w[1:])

    return sizes


_MAIN_KINDS = ("float32", "float16", "quantized int8")
_LAYER_KINDS = ("float32", "per-channel int8")

CASES: list[BenchCase] = [
    *(
        _case(name, "matmul", kind, sizes)
        for kind in _MAIN_KINDS
        for name, sizes in (
            ("square", _square()),
            ("square plus 1", _square(extra=1)),
            ("K = 1000", _square(depth=1000)),
        )
    ),
    _case("square", "matmul", "int8", _square()),
    _case("square", "matmul", "float64", _square()),
    _case("square", "linear", "quantized uint8", _square()),
    _case("3x3 on 56x56x64", "conv2d", "16x8", _layer(56, 64, (64, 3, 3, 64)), padding=1),
    *(
        _case(name, op, kind, sizes, memory_bound=True, target=target)
        for name, op, kind, sizes, target in (
            ("matrix times vector", "matmul", "float32", _with_vector("w"), 0.8),
            ("matrix times vector, plus 1", "matmul", "float32", _with_vector("w", 1), 0.6),
            ("vector times matrix", "matmul", "float32", _with_vector("x"), 0.8),
            ("one vector", "linear", "float16", _with_vector("x"), 0.8),
            ("one vector", "linear", "per-channel int8", _with_vector("x"), 0.8),
        )
    ),
    *(
        _case(
            f"ResNet-50 3x3 on {side}x{side}x{c}",
            "conv2d",
            kind,
            _layer(side, c, (c, 3, 3, c)),
            padding=1,
        )
        for kind in ("float32", "float16", "per-channel int8")
        for side, c in ((56, 64), (28, 128), (14, 256), (7, 512))
    ),
    *(
        case
        for kind in _LAYER_KINDS
        for case in (
            _case(
                "RGB 3x3 by 2",
                "conv2d",
                kind,
                _layer(224, 3, (32, 3, 3, 3)),
                stride=2,
                padding="same",
            ),
            _case("1x1, 24 to 144", "conv2d", kind, _layer(56, 24, (144, 1, 1, 24))),
            _case(
                "3x3 on 56x56x144",
                "depthwise_conv2d",
                kind,
                _layer(56, 144, (1, 3, 3, 144)),
                memory_bound=True,
                padding=1,
            ),
        )
    ),
]
