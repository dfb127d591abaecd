"""The elementwise ops."""

from collections.abc import Iterator

import numpy as np

from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    QUANTIZED_DTYPES,
    Array,
    DType,
    as_float,
    is_float,
    is_signed,
)
from vkops._ops.math.special import ROWS
from vkops._quant import Quant
from vkops.testing._case import Case, random_array, random_quant, random_quantized
from vkops.testing._values import Quantized, Value

BINARY_OPS = (
    "add",
    "subtract",
    "multiply",
    "divide",
    "floor_divide",
    "maximum",
    "minimum",
    "squared_difference",
    "power",
)
QUANTIZED_OPS = tuple(op for op in BINARY_OPS if op not in ("floor_divide", "power"))
EXACT_UNARY_OPS = ("abs", "negative", "sign", "square", "floor", "ceil", "round", "relu", "relu6")
SMOOTH_OPS = ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid", "hard_swish", "gelu")
FLOAT_PAIRS = ("atan2", "hypot", "logaddexp", "copysign", "nextafter")
# These compute in floats whatever they are given, as the ops above do, so floats show them.
SAMPLED_OPS = (*ROWS, *FLOAT_PAIRS, "trunc", "rint", "signbit", "isclose")
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
LOGICAL_OPS = ("logical_and", "logical_or", "logical_xor")
BITWISE_OPS = ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
VALUE_TESTS = ("isnan", "isinf", "isfinite", "logical_not")
_SHAPE = (3, 67)


def binary_tolerance(op: str, output: DType) -> dict[str, float]:
    """The accuracy that docs/ops.md promises. float16 is a float32 result rounded once more."""
    if output == FLOAT64:
        return {"ulp": 4 * (op in ("power", *FLOAT_PAIRS[:3])), "atol": 2e-16 * (op == "logaddexp")}
    if op in FLOAT_PAIRS[:3]:
        floor = 1e-7 if op == "logaddexp" else float(np.finfo(FLOAT32).tiny)
        return {"ulp": 4 if output == FLOAT32 else 1, "atol": floor}
    ulp = {"divide": 2, "power": 8}.get(op, 0)
    return {"ulp": min(ulp, 1) if output in (FLOAT16, BFLOAT16) else ulp}


def unary_tolerance(op: str, output: DType) -> dict[str, float]:
    """The accuracy that docs/math.md promises. float32 subnormal results may become zero."""
    if output == FLOAT64:
        return {"ulp": 4 * (op in (*SMOOTH_OPS, *ROWS) and op not in ("sqrt", "reciprocal"))}
    flushed = float(np.finfo(FLOAT32).tiny)
    if op == "square":
        return {"atol": flushed}
    if op not in (*SMOOTH_OPS, *ROWS) or op == "sqrt":
        return {}
    if output == FLOAT16:
        return {"ulp": 1}
    return {
        "ulp": 1 if output == BFLOAT16 else 4,
        "atol": 1e-7 if op in ("sin", "cos") else flushed,
    }


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _arithmetic(rng)
    for dtype in DTYPES:
        a, b = (random_array(rng, _SHAPE, dtype) for _ in range(2))
        yield from _on_any_values(rng, dtype.name, a, b)
        yield from _on_plain_values(a, b)
    for dtype in QUANTIZED_DTYPES:
        kind, quant = f"quantized {dtype}", random_quant(rng, dtype)
        x, y = (random_quantized(rng, _SHAPE, dtype) for _ in range(2))
        yield from _on_any_values(rng, kind, x, y, quant)
        for op in (*EXACT_UNARY_OPS, *SMOOTH_OPS):
            yield Case(op, kind, (x,), {"out_quant": quant})
    for dtype in (FLOAT64, FLOAT32, FLOAT16):
        yield from _on_floats(*random_array(rng, (2, *_SHAPE), dtype))


def _on_floats(a: Array, b: Array) -> Iterator[Case]:
    kind = a.dtype.name
    for op in (*ROWS, "trunc", "rint", "signbit"):
        yield Case(op, kind, (a,), tolerance=unary_tolerance(op, a.dtype))
    for op in FLOAT_PAIRS:
        yield Case(op, kind, (a, b), tolerance=binary_tolerance(op, a.dtype))
    yield Case("isclose", kind, (a, b), {"rtol": 0.5})


def _on_any_values(
    rng: np.random.Generator, kind: str, a: Value, b: Value, quant: Quant | None = None
) -> Iterator[Case]:
    """The ops that take every dtype, plain or quantized."""
    # Random values alone are seldom zero, equal or special, and the results then all False.
    some_zeros = _with_zeros(a, 2), _with_zeros(b, 3)
    for op in (*COMPARISONS, *LOGICAL_OPS):
        yield Case(op, kind, some_zeros)
    for op in (*VALUE_TESTS, "zeros_like", "ones_like"):
        yield Case(op, kind, some_zeros[:1])
    yield Case("where", kind, (random_array(rng, _SHAPE, BOOL), a, b), {"out_quant": quant})
    yield Case("prelu", kind, (a, b), {"out_quant": quant})
    yield Case("clip", kind, (a, 1, 100))
    yield Case("full_like", kind, (a, 3))
    made = {"dtype": a.dtype, "quant": quant}
    yield Case("zeros", kind, (_SHAPE,), made)
    yield Case("ones", kind, (_SHAPE,), made)
    yield Case("full", kind, (_SHAPE, 3), made)
    if a.dtype != BOOL:
        yield Case("arange", kind, (1, 120, 3), made)


def _with_zeros(x: Value, step: int) -> Value:
    """`x` with real zeros along its first row, and special floats in its second."""
    values = (x.stored if isinstance(x, Quantized) else x).copy()
    values[0, ::step] = x.quant.zero_point if isinstance(x, Quantized) else 0
    if is_float(values.dtype):
        values[1, step : step + 3] = np.nan, np.inf, -np.inf
    return Quantized(values, x.quant) if isinstance(x, Quantized) else values


def _on_plain_values(a: Array, b: Array) -> Iterator[Case]:
    kind = a.dtype.name
    for op in (*EXACT_UNARY_OPS, *SMOOTH_OPS):
        if a.dtype != BOOL or op not in ("negative", "sign"):
            yield Case(op, kind, (a,), tolerance=unary_tolerance(op, as_float(a.dtype)))
    yield Case("remainder", kind, (a, b))
    yield Case("linspace", kind, (0, 100, 67), {"dtype": a.dtype})
    if not is_float(a.dtype):
        yield Case("invert", kind, (a,))
        for op in BITWISE_OPS:
            yield Case(op, kind, (a, (b % 9).astype(b.dtype) if "shift" in op else b))


def _arithmetic(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        a, b = random_array(rng, _SHAPE, dtype), random_array(rng, _SHAPE, dtype)
        for op in BINARY_OPS:
            if dtype != BOOL or op not in ("subtract", "squared_difference"):
                second = b & np.iinfo(dtype).max if op == "power" and is_signed(dtype) else b
                yield Case(op, dtype.name, (a, second), tolerance=binary_tolerance(op, dtype))
        yield Case("astype", dtype.name, (a, "int16" if is_float(dtype) else "float32"))
        yield Case("quantize", dtype.name, (a, random_quant(rng, INT8), INT8))
    for dtype in QUANTIZED_DTYPES:
        kind, quant = f"quantized {dtype}", random_quant(rng, dtype)
        x, y = random_quantized(rng, _SHAPE, dtype), random_quantized(rng, _SHAPE, dtype)
        for op in QUANTIZED_OPS:
            steps = int(op == "squared_difference" and dtype != INT8)  # LiteRT has no such kernel
            yield Case(op, kind, (x, y), {"out_quant": quant}, {"steps": steps})
        yield Case("dequantize", kind, (x, FLOAT32))
        yield Case("requantize", kind, (x, quant))
