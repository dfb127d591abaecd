"""Running folds and compaction, on every dtype that each takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vkops._dtypes import DTYPES, QUANTIZED_DTYPES, is_float
from vkops.testing._case import Case, random_array, random_quantized
from vkops.testing._values import Value

_SHAPE = (3, 37, 5)
_LONG = 9001  # enough for several chunks


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x, kind = random_array(rng, _SHAPE, dtype), dtype.name
        # Sums cancel, so their error follows the size of the terms, which is a few units.
        summed: dict[str, Any] = {"ulp": 4, "atol": 2e-5}
        yield Case("cumulative_sum", kind, (x,), {"axis": 1, "include_initial": True}, summed)
        yield Case("cumsum", kind, (x, 1), tolerance=summed)
        factors = np.asarray(rng.uniform(0.8, 1.2, _SHAPE), dtype) if is_float(dtype) else x | True
        multiplied = {"ulp": 1, "rtol": 2e-6}
        yield Case("cumulative_prod", kind, (factors,), {"axis": 1}, multiplied)
        yield Case("cumprod", kind, (factors, 1), tolerance=multiplied)
        yield Case("diff", kind, (x,))
        yield from _found(x * (rng.random(_SHAPE) < 0.5), kind)
    yield Case("cumsum", "float32", (rng.random(_LONG, np.float32),), tolerance={"ulp": 8})
    for dtype in QUANTIZED_DTYPES:
        yield from _found(random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}")


def _found(x: Value, kind: str) -> Iterator[Case]:
    for op in ("nonzero", "flatnonzero", "argwhere"):
        yield Case(op, kind, (x,), {"size": 400})
    yield Case("count_nonzero", kind, (x, 1))
