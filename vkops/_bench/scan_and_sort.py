"""Benchmarks of scans, compaction, sorting, searching, statistics and random numbers."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, within
from vkops._spec import Spec
from vkops.testing import reference

_TABLE = np.linspace(-9, 9, 4096, dtype=np.float32)  # a sorted vector to search
_MOST_SORTED = 2**26  # bytes; the reference would take a minute for a GPU's usual size


def _case(
    name: str,
    dtype: str,
    shape: tuple[int, ...],
    call: Callable[[ModuleType, Any], Any],
    *,
    target: float | None = None,
    sorts: bool = False,
    **tolerance: float,
) -> BenchCase:
    """`call(vkops or reference, x)`, where x's axis of size -1 takes up the bytes."""

    def build(nbytes: int) -> Workload:
        elements = (min(nbytes, _MOST_SORTED) if sorts else nbytes) // np.dtype(dtype).itemsize
        x = Spec([max(elements // -math.prod(shape), 1) if n < 0 else n for n in shape], dtype)
        ours, expected = (lambda x: call(vkops, x)), (lambda x: call(reference, x))
        return Workload(ours, expected, [x], within(**tolerance))

    op, _, detail = name.partition(", ")
    return BenchCase(f"{op} {dtype}, {detail}", build, target, streams=not sorts)


def _drawn(method: str, dtype: str, *args: int, **tolerance: float) -> BenchCase:
    def build(nbytes: int) -> Workload:
        options = {"size": nbytes // 4, "dtype": dtype}
        return Workload(
            lambda: getattr(vkops.random.default_rng(0), method)(*args, **options),
            lambda: reference.default_rng(0, method, *args, **options),
            [],
            within(**tolerance),
        )

    return BenchCase(f"default_rng {method}", build)


CASES: list[BenchCase] = [
    _case("cumsum, one line", "int32", (-1,), lambda m, x: m.cumsum(x, dtype=x.dtype), target=0.55),
    _case(
        "cumsum, last axis of 1024",
        "float32",
        (-1, 1024),
        lambda m, x: m.cumsum(x, 1),
        target=0.8,
        atol=1e-3,
    ),
    _case("cumsum, first axis", "int32", (-1, 1024), lambda m, x: m.cumsum(x, 0, x.dtype)),
    _case(
        "flatnonzero, half are true", "bool", (-1,), lambda m, x: m.flatnonzero(x, size=x.size // 4)
    ),
    _case("prod, last axis of 16", "int32", (-1, 16), lambda m, x: m.prod(x, 1, x.dtype)),
    _case("var, last axis of 1024", "float32", (-1, 1024), lambda m, x: m.var(x, 1), ulp=8),
    _case("sort, one line", "float32", (-1,), lambda m, x: m.sort(x), sorts=True),
    _case("sort, last axis of 32", "float32", (-1, 32), lambda m, x: m.sort(x), sorts=True),
    _case("argsort, one line", "int32", (-1,), lambda m, x: m.argsort(x), sorts=True),
    _case(
        "argsort, last axis of 1024", "float32", (-1, 1024), lambda m, x: m.argsort(x), sorts=True
    ),
    _case(
        "top_k, 50 of 32000", "float32", (-1, 32_000), lambda m, x: m.top_k(x, 50)[0], sorts=True
    ),
    _case(
        "searchsorted, among 4096",
        "float32",
        (-1,),
        lambda m, x: m.searchsorted(_TABLE, x),
        sorts=True,
    ),
    _case("histogram, 256 bins", "float32", (-1,), lambda m, x: m.histogram(x, 256, (-8, 8))[0]),
    _case("bincount, 256 bins", "uint8", (-1,), lambda m, x: m.bincount(x, length=256)),
    _drawn("random", "float32"),
    _drawn("standard_normal", "float32", ulp=16),
    _drawn("integers", "int32", 0, 1000),
]
