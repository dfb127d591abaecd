"""Reductions, softmax, pooling and resizing, on every dtype that each takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vkops._dtypes import BOOL, DTYPES, QUANTIZED_DTYPES, is_float
from vkops._quant import Quant
from vkops.testing._case import Case, moderate, random_array, random_quantized
from vkops.testing._values import Quantized, Value

_SHAPE = (2, 5, 7, 11)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x = random_array(rng, _SHAPE, dtype)
        x[..., -1] = 1  # so that some bools' minimum is True
        yield from _on(x, dtype.name)
        yield Case("prod", dtype.name, (x, 1), tolerance={"ulp": 4})
        yield from (
            Case(op, dtype.name, (moderate(x), 1), tolerance={"ulp": 4}) for op in ("var", "std")
        )
    for dtype in QUANTIZED_DTYPES:
        yield from _on(random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}")


def _on(x: Value, kind: str) -> Iterator[Case]:
    quantized = isinstance(x, Quantized)
    # Sums cancel, so their error follows the size of the terms, which is a few units.
    summed: dict[str, Any] = {"ulp": 4, "atol": 2e-5}
    yield Case("sum", kind, (x, -1), {"out_quant": Quant(0.3)} if quantized else {}, summed)
    yield Case("mean", kind, (x if isinstance(x, Quantized) else moderate(x), 1), tolerance=summed)
    for op, axis in {"max": 1, "min": 2, "any": 0, "all": 0, "argmax": 3, "argmin": 3}.items():
        yield Case(op, kind, (x, axis))
    yield Case("softmax", kind, (x,), tolerance={"ulp": 8, "atol": 2e-38})
    window = {"stride": 2, "padding": "same"}
    yield Case("max_pool2d", kind, (x, 3), window)
    if is_float(x.dtype) or (x.dtype != BOOL and x.dtype.itemsize < 4):
        yield Case("average_pool2d", kind, (x, 3), window, summed)
        yield Case("resize", kind, (x, (9, 4)), tolerance=summed)
    else:
        yield Case("resize", kind, (x, (9, 4)), {"method": "nearest"})
