"""Histograms, order statistics and the reductions that pass over NaN, on each dtype they take."""

from collections.abc import Iterator

import numpy as np

from vkops._dtypes import DTYPES, QUANTIZED_DTYPES, is_float
from vkops.testing._case import Case, moderate, random_array, random_quantized

_SHAPE = (3, 37, 5)
_LONG = 40_001  # enough for several workgroups
_CLOSE = {"ulp": 4, "atol": 2e-5}  # sums cancel, and their terms are a few units


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x, kind = moderate(random_array(rng, _SHAPE, dtype)), dtype.name
        small = rng.integers(0, 100, _LONG).astype(dtype)
        yield Case("histogram", kind, (small, 7, (1, 90)))
        if not is_float(dtype):
            yield Case("bincount", kind, (small,), {"length": 90})
        yield Case("median", kind, (x, 1), tolerance=_CLOSE)
        yield Case("quantile", kind, (x, [0.3, 0.9], 1), tolerance=_CLOSE)
        yield Case("percentile", kind, (x, 80, 1), {"method": "lower"})
        if is_float(dtype):
            x = np.where(rng.random(_SHAPE) < 0.2, dtype.type(np.nan), x)
        x[..., -1] = 1  # so that some bools' minimum is True
        for op in ("nansum", "nanmean", "nanmin", "nanmax"):
            yield Case(op, kind, (x, 1), tolerance=_CLOSE)
    yield Case("bincount", "int32", (rng.integers(0, 9000, _LONG, np.int32),), {"length": 9000})
    for dtype in QUANTIZED_DTYPES:
        stored, kind = random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}"
        yield Case("histogram", kind, (stored, 7, (-3, 3)))
        yield from (Case(op, kind, (stored, 1)) for op in ("nanmean", "nanmin", "nanmax"))
