"""Binary ops and conversions."""

from collections.abc import Iterator

import numpy as np

from vkops._dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, INT8, QUANTIZED_DTYPES, DType
from vkops.testing._case import Case, random_array, random_quant, random_quantized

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
_SHAPE = (3, 67)


def binary_tolerance(op: str, output: DType) -> dict[str, float]:
    """The accuracy that docs/ops.md promises. float16 is a float32 result rounded once more."""
    ulp = {"divide": 2, "power": 8}.get(op, 0)
    return {"ulp": min(ulp, 1) if output == FLOAT16 else ulp}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        a, b = random_array(rng, _SHAPE, dtype), random_array(rng, _SHAPE, dtype)
        for op in BINARY_OPS:
            if dtype != BOOL or op not in ("subtract", "squared_difference"):
                yield Case(op, dtype.name, (a, b), tolerance=binary_tolerance(op, dtype))
        yield Case("astype", dtype.name, (a, "int16" if dtype.kind == "f" else "float32"))
        yield Case("quantize", dtype.name, (a, random_quant(rng, INT8), INT8))
    for dtype in QUANTIZED_DTYPES:
        kind, quant = f"quantized {dtype}", random_quant(rng, dtype)
        x, y = random_quantized(rng, _SHAPE, dtype), random_quantized(rng, _SHAPE, dtype)
        for op in QUANTIZED_OPS:
            steps = int(op == "squared_difference" and dtype != INT8)  # LiteRT has no such kernel
            yield Case(op, kind, (x, y), {"out_quant": quant}, {"steps": steps})
        yield Case("dequantize", kind, (x, FLOAT32))
        yield Case("requantize", kind, (x, quant))
