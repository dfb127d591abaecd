"""Eager ops on views and in place. Each case is written for a module `m`: vkops or NumPy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, within
from vkops._spec import Spec

_ROW = 1024


def _there_and_back(m: Any, x: Any, y: Any) -> Any:
    x += y
    x -= y
    return x


def _workload(function: Callable[..., Any], *operands: Spec, **more: Any) -> Workload:
    def reference(*arrays: Any) -> Any:
        return function(np, *(each.copy() for each in arrays))

    return Workload(partial(function, vkops), reference, operands, **more)


def _rows(nbytes: int) -> Spec:
    return Spec((max(nbytes // 4 // _ROW, 3), _ROW), "float32")


def _in_place(nbytes: int) -> Workload:
    x = Spec(max(nbytes // 4, 1), "int32")
    return _workload(_there_and_back, x, x, moved=6 * x.nbytes)


def _with_transposed(nbytes: int) -> Workload:
    side = max(math.isqrt(nbytes) // 4, 1)
    square, tolerance = Spec((side, side), "float32"), within(ulp=4, atol=1e-4 * math.sqrt(side))
    return _workload(
        lambda m, a, b: a @ b.T, square, square, tolerance=tolerance, operations=2 * side**3
    )


CASES = [
    BenchCase(
        "u[2:] - u[:-2] float32", lambda n: _workload(lambda m, u: u[2:] - u[:-2], _rows(n)), 0.85
    ),
    BenchCase("a @ b.T float32", _with_transposed),
    BenchCase("x += y and x -= y int32", _in_place, 0.95),
    BenchCase(
        "x[1:, ::2] float32",
        lambda n: _workload(lambda m, x: x[1:, ::2], _rows(n), moved=0),
        streams=False,
    ),
    BenchCase(
        "x.T float32", lambda n: _workload(lambda m, x: x.T, _rows(n), moved=0), streams=False
    ),
]
