"""Benchmarks of reductions, softmax, pooling and resizing."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, within
from vkops._quant import Quant
from vkops._spec import Spec
from vkops.testing import reference


def _case(
    name: str,
    op: str,
    kind: str,
    shape: tuple[int, ...],
    target: float | None = None,
    **kwargs: Any,
) -> BenchCase:
    """`op` on one operand, whose axis of size -1 takes up the bytes."""

    def build(nbytes: int) -> Workload:
        dtype = np.dtype(kind.removeprefix("quantized "))
        free = max(nbytes // dtype.itemsize // -math.prod(shape), 1)
        sizes = [free if size < 0 else size for size in shape]
        x = Spec(sizes, dtype, None if kind == dtype.name else Quant(0.06, 7))
        tolerance: Mapping[str, Any] = {"ulp": 4, "atol": 1e-5}
        if op == "sum":  # the terms are a few units, and cancel
            terms = math.prod(sizes) if "axis" not in kwargs else sizes[kwargs["axis"]]
            tolerance = {"ulp": 4, "atol": 1e-5 * math.sqrt(terms)}
        elif op == "softmax":
            tolerance = {"ulp": 8, "atol": 2e-38}
        function, expected = (partial(getattr(each, op), **kwargs) for each in (vkops, reference))
        return Workload(function, expected, [x], within(**tolerance))

    return BenchCase(f"{op} {kind}, {name}", build, target)


CASES: list[BenchCase] = [
    *(
        _case(f"last axis of {length}", op, "float32", (-1, length), target, axis=-1)
        for op in ("sum", "softmax")
        for length, target in ((1024, 0.8), (1025, 0.6), (4096, 0.8), (16, None), (3, None))
    ),
    _case("all axes", "sum", "float32", (-1, 1024)),
    _case("first axis", "sum", "float32", (-1, 1024), axis=0),
    _case("first axis, 3 columns", "sum", "float32", (-1, 3), axis=0),
    _case("first axis of 8", "sum", "float32", (8, -1), axis=0),
    _case("last axis of 1024", "sum", "float16", (-1, 1024), axis=-1),
    _case("last axis of 1024", "max", "uint8", (-1, 1024), axis=-1),
    _case("last axis of 1024", "argmax", "float32", (-1, 1024), 0.8, axis=-1),
    _case("last axis of 21", "argmax", "quantized uint8", (-1, 21), axis=-1),
    _case("7x7 pixels", "mean", "quantized int8", (-1, 7, 7, 1280), axis=(1, 2)),
    _case("last axis of 32768", "softmax", "float32", (-1, 32768)),
    _case("21 channels first", "softmax", "float32", (-1, 21, 4096), axis=1),
    _case("last axis of 1001", "softmax", "quantized int8", (-1, 1001)),
    _case("3x3 by 2", "max_pool2d", "float32", (1, -1, 112, 64), size=3, stride=2, padding="same"),
    _case("2x2", "average_pool2d", "quantized int8", (1, -1, 112, 64), size=2, padding="same"),
    _case("64x64 to 48x48", "resize", "float32", (-1, 64, 64, 32), size=48),
    _case("RGB to 224x224", "resize", "uint8", (-1, 256, 256, 3), size=224),
]
