"""Complex numbers: accuracy, special values, views and compiling.

tests/interop/test_numpy_differential.py tries them in every function.
"""

import itertools

import numpy as np
import pytest
from compiled import dispatches, inputs
from harness import refused, run

import vkops as vk
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
DTYPES = ["complex64", pytest.param("complex128", marks=pytest.mark.slow)]
FUNCTIONS = """abs acos acosh asin asinh atan atanh cos cosh exp log log10 log2 sign sin sinh sqrt
tan tanh""".split()


def grid(values, dtype):
    return np.array([complex(*pair) for pair in itertools.product(values, repeat=2)], dtype)


@cases("dtype", DTYPES)
@cases("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_accuracy_far_and_near(name, dtype):
    sizes = np.array([0, 1e-30, 1e-5, 0.3, 0.999, 1, 1.001, 2.5, 40, 1e4, 1e30])
    z = grid([*sizes, *-sizes], dtype)  # with both zeros, for the sides of each cut
    exact = getattr(np, name)(z.astype(np.clongdouble))
    z, exact = (each[abs(exact) < np.finfo(dtype).max] for each in (z, exact))
    found = getattr(vk, name)(z)
    assert_matches(found, exact.astype(found.dtype), ulp=8, atol=np.finfo(dtype).tiny)


@cases("name", [*FUNCTIONS, "negative", "square", "reciprocal", "isnan", "isinf", "isfinite"])
@np.errstate(all="ignore")
def test_infinities_and_nan(name):
    """C leaves some signs open beside a NaN, so there only sizes count."""
    z = grid([0, -0.0, 0.5, -2, np.inf, -np.inf, np.nan], "complex64")
    found, expected = getattr(vk, name)(z).numpy(), getattr(np, name)(z)
    if expected.dtype == z.dtype:
        is_open = np.isnan(expected)
        for each in found, expected:
            each.real[is_open], each.imag[is_open] = (
                abs(each.real[is_open]),
                abs(each.imag[is_open]),
            )
    assert_matches(found, expected, ulp=8)


@cases("dtype", DTYPES)
def test_division_does_not_overflow_on_the_way(dtype):
    large = np.finfo(dtype).max ** 0.9
    a, b = (np.array(each, dtype) for each in ([3 + 4j, 1 - 2j], [1 + 2j, 5j]))
    for scale in large, 1 / large:
        assert_matches(vk.asarray(a * scale) / (b * scale), a / b, ulp=4)


def test_whole_powers_are_exact():
    assert [(vk.asarray(1 + 1j) ** n).item() for n in (0, 2, 5, -2)] == [1, 2j, -4 - 4j, -0.5j]


@cases("dtype", ["complex64", "complex128"])
@cases(
    "shapes",
    [
        [(3, 5)] * 2,
        [(3, 1), (5,)],
        [(), (7,)],
        [(2, 1) * 5, (1, 2) * 5],
        [(2, 1) * 4, (2, 1) * 4 + (2,)],
    ],
)
def test_sums_and_products_broadcast(planned, dtype, shapes):
    a, b = (each.numpy().round() for each in inputs(*shapes, dtype=dtype))
    for op, first in ("add", a), ("subtract", a), ("multiply", a), ("multiply", a.real):
        found = run(planned, op, np.array(first), np.array(b))
        assert_matches(found, getattr(np, op)(first, b))
    assert dispatches(vk.multiply, *inputs((3, 5), (5,), dtype=dtype)) == 1


def test_python_scalars_are_weak():
    found = vk.ones(1, "float32") * 1j, vk.ones(1, "int8") * 1j, vk.ones(1, "complex64") * 2.0
    assert [each.dtype.name for each in found] == ["complex64", "complex128", "complex64"]


def test_the_parts_are_views():
    z = vk.zeros((2, 2), "complex64")
    z.real, z.T[0].imag = 1, [2, 3]
    z.view("float32")[1, 3] = 4
    z[0] *= 1j
    assert z.tolist() == [[-2 + 1j, 1j], [1 + 3j, 1 + 4j]]


@cases("dtype", DTYPES)
def test_compiled_equals_eager(dtype):
    def step(z, c):
        return vk.where(abs(z) < 2, z * z + c, z).T @ c.conj()

    dispatches(step, *inputs((5, 7), (5, 7), dtype=dtype))


def test_imaginary_parts_are_never_dropped():
    z = np.array([1 + 2j])
    refused(vk.DTypeError, "imaginary parts", "astype", z, "float64")
    with pytest.raises(vk.DTypeError, match="imaginary parts"):
        vk.zeros(1)[:] = z
    with pytest.raises(TypeError):
        float(vk.asarray(z))
    for op in "floor", "relu", "softmax", "erf", "cbrt":
        refused(vk.DTypeError, "no complex numbers", op, z)
