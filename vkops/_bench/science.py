"""Benchmarks of Fourier transforms, complex numbers and linear systems."""

import math
import operator

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, random_values, within
from vkops._spec import Spec
from vkops.testing import reference
from vkops.testing._values import Value

_LARGEST_SYSTEM = 4096


def _transform(name: str, dtype: str, *lengths: int) -> BenchCase:
    def build(nbytes: int) -> Workload:
        sides = [n or 2 ** ((nbytes // 8).bit_length() // len(lengths)) for n in lengths]
        points = math.prod(sides)
        x = Spec((max(nbytes // np.dtype(dtype).itemsize // points, 1), *sides), dtype)
        ours, expected = (getattr(each.fft, name) for each in (vkops, reference))
        # Its values are sums of so many numbers of a few units.
        return Workload(ours, expected, [x], within(atol=80 * points**0.5 * np.finfo(dtype).eps))

    size = " x ".join(map(str, lengths)) if all(lengths) else "one square"
    return BenchCase(f"{name} {dtype}, {size}", build)


def _multiply(nbytes: int) -> Workload:
    return Workload(operator.mul, operator.mul, [Spec(nbytes // 8, "complex64")] * 2, within(ulp=4))


def _system(name: str, dtype: str, side: int = 0) -> BenchCase:
    """One large matrix, or as many of a small `side` as there are bytes for."""

    def build(nbytes: int) -> Workload:
        n = side or min(math.isqrt(nbytes), _LARGEST_SYSTEM)
        count = max(nbytes // np.dtype(dtype).itemsize // n**2, 1) if side else 1
        specs = [Spec((count, n, n), dtype), Spec(n, dtype)][: 1 + (name == "solve")]

        def values() -> list[Value]:
            a, *b = map(np.asarray, random_values(specs))
            return [(a + a.mT) / (24 * n**0.5) + np.eye(n, dtype=dtype), *b]  # positive definite

        ours, expected = (getattr(each.linalg, name) for each in (vkops, reference))
        operations = None if side else (2 if name == "solve" else 1) * n**3 // 3
        tolerance = within(atol=40 * n**0.5 * np.finfo(dtype).eps)
        return Workload(ours, expected, specs, tolerance, operations, values=values)

    size = f"many of {side} x {side}" if side else "one matrix"
    return BenchCase(f"{name} {dtype}, {size}", build, streams=False)


CASES: list[BenchCase] = [
    *(_transform("fft", "complex64", n) for n in (64, 1024, 4096, 2**16, 1000, 1009)),
    _transform("fft", "complex128", 1024),
    _transform("rfft", "float32", 1024),
    _transform("fft2", "complex64", 256, 256),
    _transform("fft2", "complex64", 0, 0),
    BenchCase("multiply complex64", _multiply),
    *(_system(name, dtype) for name in ("solve", "cholesky") for dtype in ("float32", "float64")),
    _system("inv", "float32", 4),
    _system("cholesky", "float32", 16),
]
