"""Complex numbers, Fourier transforms and decompositions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops.testing._case import Case, random_array

_FUNCTIONS = """abs acos acosh angle asin asinh atan atanh cos cosh exp expm1 log log1p log10 log2
reciprocal sign sin sinh sqrt square tan tanh"""
_EXACT = "argmax conj imag iscomplex isfinite max negative real round sort transpose"
_TAPERS = "bartlett", "blackman", "hamming", "hanning"


def _near(dtype: str, size: float) -> dict[str, Any]:
    """For sums that cancel, whose terms add up to about `size`."""
    return {"ulp": 8, "atol": size * float(np.finfo(dtype).eps)}


def complex_cases(rng: np.random.Generator) -> Iterator[Case]:
    for kind in ("complex64", "complex128"):
        a, b = random_array(rng, (2, 5, 7), kind)
        b[0] = a[0]  # or none would be equal
        yield from (Case(op, kind, (a,)) for op in _EXACT.split())
        yield from (Case(op, kind, (a, b)) for op in ("add", "subtract", "equal", "less"))
        yield from (Case(op, kind, (a, b), {}, {"ulp": 4}) for op in ("multiply", "divide"))
        for op in "sum", "mean", "var", "cumsum", "prod":
            yield Case(op, kind, (a, 1), {}, _near(kind, 30))
        yield Case("matmul", kind, (a, b.T), {}, _near(kind, 200))
        yield Case("where", kind, (a.real > 0, a, b))
        # Each function of emulated doubles takes seconds to build, and has its own real case.
        for op in _FUNCTIONS.split() if kind == "complex64" else ("abs", "sqrt"):
            yield Case(op, kind, (a,), {}, _near(kind, 2))


def fft_cases(rng: np.random.Generator) -> Iterator[Case]:
    # One butterfly, several stages, a prime, and more than shared memory holds.
    for points in 8, 360, 101, 2**14:
        x = random_array(rng, (3, points), "complex64")
        yield Case("fft.fft", "complex64", (x,), {}, _near("complex64", 60 * points**0.5))
    x = random_array(rng, (3, 12), "complex128")
    yield Case("fft.fft", "complex128", (x,), {}, _near("complex128", 200))
    x, near = random_array(rng, (6, 8), "complex64"), _near("complex64", 400)
    for name in "ifft fft2 ifft2 fftn ifftn irfft irfft2 irfftn hfft fftshift ifftshift".split():
        yield Case(f"fft.{name}", "complex64", (x,), {}, near)
    for name in "rfft", "rfft2", "rfftn", "ihfft":
        yield Case(f"fft.{name}", "float32", (x.real,), {}, near)
    for op in "fft.fftfreq", "fft.rfftfreq", *_TAPERS:
        yield Case(op, "size", (9,), {}, _near("float64", 2))
    for op in "geomspace", "logspace":
        yield Case(op, "size", (1, 3, 5), {}, {"ulp": 8})


def linalg_cases(rng: np.random.Generator) -> Iterator[Case]:
    # One invocation has a matrix of 3, a team one of 10, and 40 takes blocks.
    for kind, side in ("float32", 3), ("float32", 10), ("float32", 40), ("complex64", 10):
        yield from _decompositions(rng, kind, side)
    a, b = _positive(rng, "float64", 3), random_array(rng, 3, "float64")
    near = _near("float64", 200)
    yield Case("linalg.solve", "float64", (a, b), {}, near)
    yield Case("polyfit", "float64", (np.arange(3.0), b, 1), {}, near)
    a, b, near = a[0].astype("float32"), b.astype("float32"), _near("float32", 200)
    for name, *operands in (
        ("lstsq", a[:, :2], b),
        ("tensorsolve", a, b),
        ("tensorinv", a, 1),
        *((name, a) for name in ("cond", "matrix_rank", "pinv", "slogdet")),
    ):
        yield Case(f"linalg.{name}", "float32", tuple(operands), {}, near)
    yield Case("roots", "float32", (np.array([1, -5, 4], "float32"),), {}, near, waits=True)


def _positive(rng: np.random.Generator, dtype: str, side: int) -> Array:
    """Two Hermitian matrices whose eigenvalues lie evenly from 1 to 2."""
    turns = np.linalg.qr(random_array(rng, (2, side, side), dtype)).Q
    return np.asarray(turns * np.linspace(1, 2, side) @ turns.conj().mT, dtype)


def _decompositions(rng: np.random.Generator, kind: str, side: int) -> Iterator[Case]:
    a, near = _positive(rng, kind, side), _near(kind, 30 * side)
    yield Case("linalg.solve", kind, (a, random_array(rng, side, kind)), {}, near)
    for name in "inv", "cholesky", "qr", "eigvalsh", "svdvals":
        yield Case(f"linalg.{name}", kind, (a,), {}, near)
    yield Case("linalg.det", kind, (a,), {}, {"ulp": 30 * side})
    vectors = _near(kind, 30 * side**2)  # they move by the error over the gap between values
    for name in "eigh", "svd", "eig", "eigvals":
        waits = name in ("eig", "eigvals")
        yield Case(f"linalg.{name}", kind, (a,), {}, vectors, waits=waits)
