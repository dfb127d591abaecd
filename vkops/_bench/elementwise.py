"""Binary ops, functions and conversions."""

import functools
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, within
from vkops._dtypes import DTYPES
from vkops._quant import Quant
from vkops._spec import Spec
from vkops.testing import reference
from vkops.testing._cases.elementwise import binary_tolerance, unary_tolerance

_A, _B, _RESULT = Quant(0.07, 3), Quant(0.043, -21), Quant(0.083, 10)


def _workload(op: str, *operands: Spec, **attributes: Any) -> Workload:
    function, expected = (getattr(module, op) for module in (vkops, reference))
    tolerance = (unary_tolerance if len(operands) == 1 else binary_tolerance)(op, operands[0].dtype)
    return Workload(
        functools.partial(function, **attributes),
        functools.partial(expected, **attributes),
        operands,
        within(**tolerance),
    )


def _same_shape(op: str, dtype: str, count: int = 2, extra: int = 0) -> BenchCase:
    def build(nbytes: int) -> Workload:
        return _workload(op, *[Spec(nbytes // np.dtype(dtype).itemsize + extra, dtype)] * count)

    target = 0.95 if count == 2 and op != "divide" else None
    return BenchCase(f"{op} {dtype}" + ", one element more" * extra, build, target)


def _broadcast(label: str, dtype: str, channels: int) -> BenchCase:
    def build(nbytes: int) -> Workload:
        rows = max(nbytes // np.dtype(dtype).itemsize // channels, 1)
        other = {"row": (channels,), "column": (rows, 1), "scalar": ()}[label]
        return _workload("add", Spec((rows, channels), dtype), Spec(other, dtype))

    return BenchCase(f"add {dtype} {label}, {channels} channels", build, 0.85)


def _quantized(op: str) -> BenchCase:
    def build(nbytes: int) -> Workload:
        if op == "quantize":
            return _workload(op, Spec(nbytes // 4, "float32"), quant=_RESULT, dtype="int8")
        if op == "dequantize":
            return _workload(op, Spec(nbytes // 4, "int8", _A))
        a, b = Spec(nbytes, "int8", _A), Spec(nbytes, "int8", _B)
        if op == "requantize":
            return _workload(op, a, quant=_RESULT)
        return _workload(op, a) if op == "sigmoid" else _workload(op, a, b, out_quant=_RESULT)

    return BenchCase(f"{op} quantized int8", build, 0.70)


CASES = [
    *(_same_shape("add", dtype.name) for dtype in DTYPES),
    _same_shape("add", "float32", extra=1),
    *(
        _same_shape(op, dtype)
        for op in ("subtract", "multiply", "minimum", "maximum")
        for dtype in ("float32", "int8")
    ),
    _same_shape("divide", "float32"),
    _same_shape("multiply", "float64"),
    _same_shape("divide", "float64"),
    *(_same_shape(op, "float64", count=1) for op in ("exp", "sin")),
    *(
        _same_shape(op, "float32", count=1)
        for op in ("exp", "sigmoid", "gelu", "silu", "atan", "expm1")
    ),
    _same_shape("gelu", "float16", count=1),
    *(
        _broadcast(label, dtype, channels)
        for dtype in ("float32", "uint8")
        for label, channels in (("row", 256), ("row", 3), ("column", 256), ("scalar", 256))
    ),
    *map(_quantized, ("add", "subtract", "multiply", "quantize", "dequantize")),
    *map(_quantized, ("requantize", "sigmoid")),
]
