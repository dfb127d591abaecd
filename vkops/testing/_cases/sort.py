"""Sorting, searching and sets, on every dtype."""

from collections.abc import Iterator

import numpy as np

from vkops._dtypes import DTYPES, QUANTIZED_DTYPES
from vkops.testing import reference
from vkops.testing._case import Case, random_array, random_quantized
from vkops.testing._values import Value

_SHAPE = (3, 37, 5)
_LONG = 17_001  # enough for a radix sort, and for a top k to merge


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield from _on(random_array(rng, _SHAPE, dtype), dtype.name)
    for dtype in QUANTIZED_DTYPES:
        yield from _on(random_quantized(rng, _SHAPE, dtype), f"quantized {dtype}")
    for name in ("uint8", "float32", "int64"):
        x = random_array(rng, _LONG, name)
        yield from (Case(op, name, (x,)) for op in ("sort", "argsort"))
        yield Case("top_k", name, (x, 50))


def _on(x: Value, kind: str) -> Iterator[Case]:
    yield Case("sort", kind, (x, 1))
    yield Case("argsort", kind, (x,), {"descending": True})
    yield Case("top_k", kind, (x, 3, 1))
    yield Case("searchsorted", kind, (reference.sort(x, None), x))
    yield Case("isin", kind, (x, reference.take(x, np.arange(50))))
    for op in ("unique", "unique_values", "unique_counts", "unique_inverse", "unique_all"):
        yield Case(op, kind, (x,), {"size": 400})
