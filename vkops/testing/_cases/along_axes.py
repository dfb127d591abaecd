"""The ops that work along an axis: reductions, scans, sorts and statistics, on every dtype."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vkops._dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, QUANTIZED_DTYPES, DType, is_float
from vkops._quant import Quant
from vkops.testing import reference
from vkops.testing._case import Case, moderate, random_array, random_quantized
from vkops.testing._values import Quantized, Value

_IMAGES = (2, 5, 7, 11)

_SHAPE = (3, 37, 5)
_LONG_SCAN = 9001  # enough for several chunks
_LONG_SORT = 17_001  # enough for a radix sort, and for a top k to merge
_LONG_COUNT = 40_001  # enough for several workgroups


def _close(dtype: DType) -> dict[str, Any]:
    """For a result of this dtype. Sums cancel, and their terms are a few units."""
    return {"ulp": 4, "atol": 2e-5 if is_float(dtype) and dtype != FLOAT64 else 4e-14}


def reduce_cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x = random_array(rng, _IMAGES, dtype)
        x[..., -1] = 1  # so that some bools' minimum is True
        yield from _reduced(x, dtype.name)
        yield Case("prod", dtype.name, (x, 1), tolerance={"ulp": 4})
        yield from (
            Case(op, dtype.name, (moderate(x), 1), tolerance={"ulp": 4}) for op in ("var", "std")
        )
    for dtype in QUANTIZED_DTYPES:
        yield from _reduced(random_quantized(rng, _IMAGES, dtype), f"quantized {dtype}")


def _reduced(x: Value, kind: str) -> Iterator[Case]:
    quantized = isinstance(x, Quantized)
    summed, blended = _close(x.dtype), _close(FLOAT32)
    yield Case("sum", kind, (x, -1), {"out_quant": Quant(0.3)} if quantized else {}, summed)
    yield Case("mean", kind, (x if isinstance(x, Quantized) else moderate(x), 1), tolerance=summed)
    for op, axis in {"max": 1, "min": 2, "any": 0, "all": 0, "argmax": 3, "argmin": 3}.items():
        yield Case(op, kind, (x, axis))
    yield Case(
        "softmax", kind, (x,), tolerance={"ulp": 16 if x.dtype == FLOAT64 else 8, "atol": 2e-38}
    )
    window = {"stride": 2, "padding": "same"}
    yield Case("max_pool2d", kind, (x, 3), window)
    if is_float(x.dtype) or (x.dtype != BOOL and x.dtype.itemsize < 4):
        yield Case("average_pool2d", kind, (x, 3), window, blended)
        yield Case("resize", kind, (x, (9, 4)), tolerance=blended)
    else:
        yield Case("resize", kind, (x, (9, 4)), {"method": "nearest"})


def scan_cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x, kind = random_array(rng, _SHAPE, dtype), dtype.name
        summed = _close(dtype)
        yield Case("cumulative_sum", kind, (x,), {"axis": 1, "include_initial": True}, summed)
        yield Case("cumsum", kind, (x, 1), tolerance=summed)
        factors = np.asarray(rng.uniform(0.8, 1.2, _SHAPE), dtype) if is_float(dtype) else x | True
        multiplied = {"ulp": 1, "rtol": 4e-15 if dtype == FLOAT64 else 2e-6}
        yield Case("cumulative_prod", kind, (factors,), {"axis": 1}, multiplied)
        yield Case("cumprod", kind, (factors, 1), tolerance=multiplied)
        yield Case("diff", kind, (x,))
        yield from _found(x * (rng.random(_SHAPE) < 0.5), kind)
    yield Case("cumsum", "float32", (rng.random(_LONG_SCAN, np.float32),), tolerance={"ulp": 8})
    for dtype in QUANTIZED_DTYPES:
        yield from _found(random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}")


def _found(x: Value, kind: str) -> Iterator[Case]:
    for op in ("nonzero", "flatnonzero", "argwhere"):
        yield Case(op, kind, (x,), {"size": 400})
    yield Case("count_nonzero", kind, (x, 1))


def sort_cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield from _sorted(random_array(rng, _SHAPE, dtype), dtype.name)
    for dtype in QUANTIZED_DTYPES:
        yield from _sorted(random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}")
    for name in ("uint8", "float32", "int64", "float64"):
        x = random_array(rng, _LONG_SORT, name)
        yield from (Case(op, name, (x,)) for op in ("sort", "argsort"))
        yield Case("top_k", name, (x, 50))


def _sorted(x: Value, kind: str) -> Iterator[Case]:
    yield Case("sort", kind, (x, 1))
    yield Case("argsort", kind, (x,), {"descending": True})
    yield Case("top_k", kind, (x, 3, 1))
    yield Case("searchsorted", kind, (reference.sort(x, None), x))
    yield Case("isin", kind, (x, reference.take(x, np.arange(50))))
    for op in ("unique", "unique_values", "unique_counts", "unique_inverse", "unique_all"):
        yield Case(op, kind, (x,), {"size": 400})


def statistics_cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x, kind = moderate(random_array(rng, _SHAPE, dtype)), dtype.name
        small = rng.integers(0, 100, _LONG_COUNT).astype(dtype)
        yield Case("histogram", kind, (small, 7, (1, 90)))
        if not is_float(dtype):
            yield Case("bincount", kind, (small,), {"length": 90})
        yield Case("median", kind, (x, 1), tolerance=_close(dtype))
        yield Case("quantile", kind, (x, [0.3, 0.9], 1), tolerance=_close(dtype))
        yield Case("percentile", kind, (x, 80, 1), {"method": "lower"})
        if is_float(dtype):
            x = np.where(rng.random(_SHAPE) < 0.2, dtype.type(np.nan), x)
        x[..., -1] = 1  # so that some bools' minimum is True
        for op in ("nansum", "nanmean", "nanmin", "nanmax"):
            yield Case(op, kind, (x, 1), tolerance=_close(dtype))
    yield Case(
        "bincount", "int32", (rng.integers(0, 9000, _LONG_COUNT, np.int32),), {"length": 9000}
    )
    for dtype in QUANTIZED_DTYPES:
        stored, kind = random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}"
        yield Case("histogram", kind, (stored, 7, (-3, 3)))
        yield from (Case(op, kind, (stored, 1)) for op in ("nanmean", "nanmin", "nanmax"))
