"""float64 in hardware and in integers, against NumPy's bits and mpmath's digits."""

import math

import mpmath
import numpy as np
import pytest
from conftest import GPU_ONLY, named_device

import vkops as vk
from vkops.testing import assert_matches

cases = pytest.mark.parametrize
TINIEST, SMALLEST_NORMAL, LARGEST = 5e-324, np.finfo(float).tiny, np.finfo(float).max
NEAREST_TO_HALF_TURNS = 6381956970095103 * 2.0**797  # of all doubles, to a multiple of pi / 2
_MAGNITUDES = [0, math.inf, TINIEST, SMALLEST_NORMAL, SMALLEST_NORMAL - TINIEST, LARGEST, 1e-160]
_MAGNITUDES += [0.5, 1, 1.5, 2, 2.5, 3, 10, 709.78, 710.4, 745.1, 2**52 - 0.5, 2**53, 1e160]
SPECIALS = np.array([math.nan, NEAREST_TO_HALF_TURNS, *_MAGNITUDES, *(-np.array(_MAGNITUDES))])


@pytest.fixture(params=["as it is", "as a GPU divides", "emulated", "on SwiftShader"])
def form(request):
    """SwiftShader has no float64. A GPU's is not trusted to divide."""
    name = request.param
    device = named_device("swiftshader" if "Swift" in name and not GPU_ONLY else "lavapipe")
    device = device._without("float64") if name == "emulated" else device
    with device._with(kind="discrete") if "GPU" in name else device as device:
        yield device


def any_bits(rng, count):
    return rng.integers(0, 2**64, count, np.uint64).view(float)


def near_subnormal(rng, count):
    bits = rng.integers(0, 2**54, count, np.uint64) >> rng.integers(0, 54, count, np.uint64)
    return bits.view(float) * rng.choice([-1, 1], count)


def pairs(*groups):
    """Each of the special values with each other, after these groups of operands."""
    a, b = zip(*groups, (each.ravel() for each in np.meshgrid(SPECIALS, SPECIALS)), strict=True)
    return np.concatenate(a), np.concatenate(b)


def hard_to_round(count=4000):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, count))
    return pairs(
        (any_bits(rng, count), any_bits(rng, count)),
        (x, y),
        (near_subnormal(rng, count), near_subnormal(rng, count)),
        (near_subnormal(rng, count), x * 3),
        (x * 1e-155, y * 1e-155),  # products about the smallest normal
        (x, -x * (1 + rng.integers(-9, 9, count) * 2.0**-52)),  # sums that cancel
        (x * 10.0 ** rng.integers(0, 18, count), y),
    )


def assert_same_bits(actual, expected):
    actual = actual.numpy()
    assert actual.dtype == expected.dtype
    if expected.dtype.kind == "f":
        actual, expected = (np.where(np.isnan(x), np.nan, x) for x in (actual, expected))
    assert_matches(actual, expected, bitwise=True)


EXACT = """add subtract multiply divide sqrt remainder floor_divide less equal nextafter copysign
floor ceil trunc rint sign abs isnan isinf"""


@cases("op", EXACT.split())
@np.errstate(all="ignore")
def test_arithmetic_has_numpys_bits(form, op):
    operands = hard_to_round()[: getattr(np, op).nin]
    assert_same_bits(getattr(vk, op)(*operands), getattr(np, op)(*operands))


@np.errstate(all="ignore")
def test_conversions_round_once(form):
    x, _ = hard_to_round()
    ties = np.array([1 + 2.0**-24, 1 + 2.0**-11, 2.0**-150, 2.0**-25]) * [[1], [1 + 2.0**-52]]
    x = np.concatenate([x, ties.ravel()])
    for dtype in ("float32", "float16"):
        assert_same_bits(vk.asarray(x).astype(dtype), x.astype(dtype))
        assert_same_bits(vk.asarray(x.astype(dtype)).astype(float), x.astype(dtype).astype(float))
    for dtype in ("int64", "uint64"):
        assert_same_bits(vk.asarray(x.view(dtype)).astype(float), x.view(dtype).astype(float))
        inside = np.abs(x[np.abs(x) < 2.0**63])
        assert_same_bits(vk.asarray(inside).astype(dtype), inside.astype(dtype))


def _gelu(x):
    return x * mpmath.erfc(-x / mpmath.sqrt(2)) / 2


def _sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


_SAME_NAME = """exp expm1 log log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh erf erfc power atan2 hypot"""
EXACTLY = {name: getattr(mpmath, name) for name in _SAME_NAME.split()} | {
    "log2": lambda x: mpmath.log(x, 2),
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": _gelu,
}
BINARY = "power", "atan2", "hypot"
TAKES_ANY_SIZE = {"log", "log2", "log10", "log1p", "rsqrt", "sin", "cos", "tan", "atan", "asinh"}
TAKES_ANY_SIZE |= {"acosh", "atan2", "hypot"}  # the others are 0, 1 or infinite long before


def spread_out(count=60):
    rng = np.random.default_rng(1)

    def up_to(size):
        return rng.uniform(-size, size, count)

    return pairs(
        (any_bits(rng, count), any_bits(rng, count)),
        *((up_to(size), up_to(min(size, 100))) for size in (1, 3, 40, 800)),
        (near_subnormal(rng, count), up_to(1)),
        (up_to(1) * 10 ** up_to(20), up_to(10)),
        (1 + up_to(1) * 10 ** (up_to(8) - 8), up_to(1) * 10 ** (up_to(9) + 9)),
        (np.round(up_to(1e6)) * (np.pi / 2), np.round(up_to(9))),
        (1 + up_to(0.4), up_to(2000)),
    )


def ulps(op, found, *operands):
    """None where the true value is no finite real number, or too far out for mpmath."""
    is_far = op not in TAKES_ANY_SIZE and abs(operands[-1]) > (1e20 if op in BINARY else 1e4)
    if is_far or not all(map(math.isfinite, operands)) or not all(operands):
        return None
    true = EXACTLY[op](*map(mpmath.mpf, operands))
    if not isinstance(true, mpmath.mpf) or not abs(true) <= LARGEST:
        return None
    return float(abs(true - found) / math.ulp(float(true))) if math.isfinite(found) else math.inf


@cases("op", [pytest.param(op, marks=[pytest.mark.slow] * (op != "exp")) for op in EXACTLY])
@np.errstate(all="ignore")
def test_functions_are_within_4_ulp(form, op):
    operands = spread_out()[: 1 + (op in BINARY)]
    found = getattr(vk, op)(*operands).numpy()
    with mpmath.workprec(120):
        errors = [ulps(op, *map(float, each)) for each in zip(found, *operands, strict=True)]
    is_measured = np.array([each is not None for each in errors])
    assert is_measured.sum() > 200
    assert max(each for each in errors if each is not None) <= 4
    rest = [each[~is_measured] for each in operands]
    expected = getattr(vk.testing.reference, op)(*rest)
    assert_matches(found[~is_measured], expected, ulp=2)
    assert np.array_equal(
        *(np.signbit(each[expected == 0]) for each in (found[~is_measured], expected))
    )


def test_a_compiled_chain_rounds_each_step(form):
    def chain(x, y):
        return (x * y - x) / (y + 3)

    x, y = np.random.default_rng(0).standard_normal((2, 1001))
    assert_same_bits(vk.compile(chain)(vk.asarray(x), vk.asarray(y)), chain(x, y))
    assert len(vk.compile(lambda x: x * 2 + 1).explain(vk.asarray(x))) == 1


def test_sums_and_products_keep_their_digits(form):
    x = np.random.default_rng(0).uniform(0.5, 2, (3, 2001))
    assert_matches(vk.sum(x, 1), np.array([*map(math.fsum, x)]), ulp=4)
    assert_matches(vk.cumsum(x, 1), np.cumsum(x.astype(np.longdouble), 1).astype(float), ulp=16)
    assert_matches(vk.std(x + 1e9, 1), np.std(x + 1e9, 1), rtol=1e-12)
    assert_matches(vk.matmul(x, x.T), x @ x.T, rtol=1e-14)
    assert_matches(vk.prod([1e300, 1e300, 1e-300, 3e-300]), np.array(3.0), ulp=4)
    assert vk.sum([TINIEST] * 5).item() == 5 * TINIEST


def test_products_keep_subnormals(form):
    a, b = np.full((5, 3), 3 * TINIEST), np.full((3, 4), 2.0**60)
    assert_same_bits(vk.matmul(a, b), a @ b)
    assert_same_bits(vk.matmul(b.T * 1e-178, b * 1e-178), (b.T * 1e-178) @ (b * 1e-178))


def test_order_tells_apart_neighbours_and_subnormals(form):
    x = np.concatenate([SPECIALS, 1 + np.arange(9)[::-1] * 2.0**-52])
    assert_same_bits(vk.argsort(x), np.argsort(x, kind="stable"))
    finite = x[np.isfinite(x) & (np.abs(x) < 2)]
    assert (vk.argmax(finite).item(), vk.min(np.abs(finite) + TINIEST).item()) == (
        finite.argmax(),
        TINIEST,
    )
    assert_same_bits(vk.searchsorted(np.sort(x), x), np.searchsorted(np.sort(x), x))


def test_a_body_of_ones_own_has_doubles(form, needs_glslang):
    body = "r = a * 0.1lf + sqrt(a) / exp(a); n = int(a);"
    kernel = vk.elementwise(body, inputs={"a": float}, outputs={"r": float, "n": "int32"})
    x = np.linspace(0, 9, 101)
    assert_matches(kernel(x), (x * 0.1 + np.sqrt(x) / np.exp(x), x.astype(np.int32)), ulp=8)


def test_dlpack_keeps_it_both_ways(lavapipe):
    assert_same_bits(vk.from_dlpack(SPECIALS), SPECIALS)
    assert np.from_dlpack(vk.asarray(SPECIALS)).tobytes() == SPECIALS.tobytes()
