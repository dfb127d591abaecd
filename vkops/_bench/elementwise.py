"""Binary ops and conversions."""

import functools
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload
from vkops._dtypes import DTYPES
from vkops.testing import reference
from vkops.testing._case import random_array, random_quant, random_quantized


def _workload(op: str, *operands: Any, **attributes: Any) -> Workload:
    function, expected = (getattr(module, op) for module in (vkops, reference))
    return Workload(
        functools.partial(function, **attributes),
        functools.partial(expected, **attributes),
        operands,
    )


def _same_shape(op: str, dtype: str, extra: int = 0) -> BenchCase:
    def build(nbytes: int, rng: np.random.Generator) -> Workload:
        size = nbytes // np.dtype(dtype).itemsize + extra
        return _workload(op, random_array(rng, size, dtype), random_array(rng, size, dtype))

    return BenchCase(f"{op} {dtype}" + ", one element more" * extra, build, 0.95)


def _broadcast(label: str, dtype: str, channels: int) -> BenchCase:
    def build(nbytes: int, rng: np.random.Generator) -> Workload:
        rows = max(nbytes // np.dtype(dtype).itemsize // channels, 1)
        other = {"row": (channels,), "column": (rows, 1), "scalar": ()}[label]
        return _workload("add", *(random_array(rng, s, dtype) for s in ((rows, channels), other)))

    return BenchCase(f"add {dtype} {label}, {channels} channels", build, 0.85)


def _quantized(op: str) -> BenchCase:
    def build(nbytes: int, rng: np.random.Generator) -> Workload:
        quant = random_quant(rng, "int8")
        if op == "quantize":
            real = random_array(rng, nbytes // 4, "float32")
            return _workload(op, real, quant=quant, dtype="int8")
        if op == "dequantize":
            return _workload(op, random_quantized(rng, nbytes // 4, "int8"))
        operands = (random_quantized(rng, nbytes, "int8") for _ in range(2))
        return _workload(op, *operands, out_quant=quant)

    return BenchCase(f"{op} quantized int8", build, 0.70)


CASES = [
    *(_same_shape("add", dtype.name) for dtype in DTYPES),
    _same_shape("add", "float32", extra=1),
    *(
        _same_shape(op, dtype)
        for op in ("subtract", "multiply", "minimum", "maximum")
        for dtype in ("float32", "int8")
    ),
    *(
        _broadcast(label, dtype, channels)
        for dtype in ("float32", "uint8")
        for label, channels in (("row", 256), ("row", 3), ("column", 256), ("scalar", 256))
    ),
    *map(_quantized, ("add", "subtract", "multiply", "quantize", "dequantize")),
]
