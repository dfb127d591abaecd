"""int64 and uint64. SwiftShader and the portable kernels have no 64-bit arithmetic."""

import numpy as np
import pytest
from harness import check, defined, refused, run

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._case import random_array

cases = pytest.mark.parametrize
BOTH = cases("dtype", ["int64", "uint64"])
ARITHMETIC = [
    "add",
    "subtract",
    "multiply",
    "floor_divide",
    "maximum",
    "minimum",
    "squared_difference",
    "power",
]


def edges(dtype):
    """Values around each power of two that a carry, a sign or a float's precision turns on."""
    near = [2**bits + step for bits in (0, 2, 6, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
    limits = np.iinfo(dtype)
    values = {n for each in (*near, 3037000500, 10**18 + 5) for n in (each, -each)}
    return np.array(sorted(n for n in values if limits.min <= n <= limits.max), dtype)


def pairs(first, second=None):
    return edges(first)[:, None], edges(second or first)


def noise(shape, dtype):
    return random_array(np.random.default_rng(0), shape, dtype)


@pytest.mark.slow
@BOTH
@cases("op", ARITHMETIC)
def test_arithmetic_wraps_or_saturates(driver, op, dtype):
    for overflow in ("wrap", "saturate"):
        check(driver, op, *defined(op, *pairs(dtype)), overflow=overflow)


@BOTH
def test_division_is_numpys(driver, dtype):
    a = noise(1001, dtype)
    b = a[::-1] >> (np.arange(1001) % 64).astype(dtype)
    for x, y in ((a, b), pairs(dtype)):
        with np.errstate(all="ignore"):
            assert_matches(run(driver, "floor_divide", x, y), x // y)
            assert_matches(run(driver, "remainder", x, y), x % y)


@BOTH
def test_bits(driver, dtype):
    for op in ("bitwise_xor", "left_shift", "right_shift"):
        check(driver, op, *pairs(dtype))


@cases("dtypes", [("int64", "uint64"), ("int32", "uint32"), ("uint64", "int8")], ids=str)
def test_mixed_signs_compare_exactly(driver, dtypes):
    a, b = pairs(*dtypes)
    assert_matches(run(driver, "less", a, b), a.astype(object) < b.astype(object))


def test_int32_with_uint32_is_int64(lavapipe):
    a, b = pairs("int32", "uint32")
    for op in ("add", "multiply", "maximum", "bitwise_or"):
        assert check(lavapipe, op, a, b).dtype == "int64"
    check(lavapipe, "minimum", a, b, dtype="int32", overflow="saturate")
    check(lavapipe, "multiply", a, a, dtype="int64")
    assert_matches(vk.concatenate([a[:, 0], b]), np.concatenate([a[:, 0], b]))


@BOTH
def test_casts_to_and_from_floats(driver, dtype):
    ties = np.array([(2**24 + 1 << shift) + more for shift in (1, 9, 38) for more in (0, 1)], dtype)
    x = np.concatenate([edges(dtype), ties, noise(99, dtype)])
    floats = check(driver, "astype", x, "float32").numpy()
    special = np.float32([np.nan, np.inf, -np.inf, -0.0, 0.9, -1.5, 3e38, 2**64])
    check(driver, "astype", np.concatenate([floats, -floats, special]), dtype)


@BOTH
@cases("other", ["bool", "int8", "uint32", "int64"])
def test_casts_between_integers(lavapipe, dtype, other):
    for overflow in ("wrap", "saturate"):
        check(lavapipe, "astype", edges(dtype), other, overflow=overflow)
    check(lavapipe, "astype", edges(dtype).astype(other), dtype)


@BOTH
def test_rounding_and_clamping(lavapipe, dtype):
    for decimals in (-1, -18, -19, -20):
        check(lavapipe, "round", edges(dtype), decimals)
    check(lavapipe, "add", *pairs(dtype), activation=(5, 2.0**40))
    check(lavapipe, "clip", edges(dtype), 2**32 + 1, 2**53 + 1)
    check(lavapipe, "max_pool2d", noise((1, 4, 4, 4), dtype), 2, activation=(0, 2.0**62))


@pytest.mark.slow
@BOTH
@cases(("shape", "axis"), [((5, 300), 1), ((70, 3), 0), ((3, 4, 5), (0, 2)), ((20_001,), 0)])
def test_reductions(driver, dtype, shape, axis):
    x = noise(shape, dtype)
    x[::2] &= 2**33 - 1  # so that high words tie
    for op in ("sum", "min"):
        check(driver, op, x, axis)


def test_sums_of_narrower_integers_can_be_64_bit(lavapipe):
    x = np.full(9001, -(2**31), np.int32)
    assert check(lavapipe, "sum", x, dtype="int64").item() == -9001 * 2**31
    check(lavapipe, "cumsum", x, dtype="int64")
    assert vk.mean(vk.asarray([2**62] * 5, "int64")).item() == 2**62


def test_only_the_high_word_tells(lavapipe):
    x = np.int64([2**32, 2**33, 2**33, -(2**32)])
    assert [run(lavapipe, op, x).item() for op in ("all", "argmax", "argmin")] == [True, 1, 3]
    assert run(lavapipe, "where", x, 1, 0).tolist() == [1] * 4


@BOTH
def test_indices_can_be_clipped(driver, dtype):
    indices = edges(dtype)
    expected = np.arange(9, dtype=np.int8)[np.clip(indices.astype(object), 0, 8).astype(int)]
    assert_matches(run(driver, "take", np.arange(9, dtype=np.int8), indices, mode="clip"), expected)


def test_constants_keep_all_their_bits(lavapipe):
    big = 2**62 + 2**32 + 1
    x = vk.asarray([1], "int64")
    assert vk.pad(x, 1, constant_values=-big).tolist() == [-big, 1, -big]
    assert vk.full(3, big, "uint64").tolist() == [big] * 3
    assert vk.arange(big, big + 3, dtype="int64").tolist() == [big, big + 1, big + 2]
    assert (x + big).item() == (x + np.int64([big])).item() == (np.int64(big) + x).item() == big + 1
    assert vk.asarray([2**64 - 1, 1], "uint64").tolist() == [2**64 - 1, 1]
    with pytest.raises(vk.DTypeError, match="-1 does not fit uint64"):
        vk.asarray([2**63, -1], "uint64")


def test_host_data_beside_a_64_bit_tensor_keeps_its_bits(lavapipe):
    x, big = vk.asarray([1], "int64"), np.int64([2**62 + 1])
    assert vk.where(x > 1, x, big).tolist() == vk.clip(x, big).tolist() == big.tolist()
    assert vk.concatenate([big, x]).tolist() == [2**62 + 1, 1]


def test_uint64_with_int64_is_exact_in_a_dtype_that_is_asked_for(lavapipe):
    for op in ("subtract", "multiply"):
        check(lavapipe, op, *pairs("uint64", "int64"), dtype="int64", overflow="saturate")
    assert vk.add(vk.asarray([0, 5], "uint64"), -1, overflow="saturate").tolist() == [0, 4]


def test_chains_fuse(driver):
    def mixed(x, y):
        padded = vk.pad(x, [(0, 0), (1, 1)], constant_values=-(2**40))
        return (padded * 0x1234_5678_9ABC + y ^ padded >> 33) % 1_000_003

    x, y = vk.asarray(noise((3, 5), "int64"), "int64"), vk.asarray(noise(7, "int32"))
    assert_matches(vk.compile(mixed)(x, y), mixed(x, y))
    assert len(vk.compile(mixed).explain(x, y)) == 1


def test_other_kernels_take_no_64_bit_steps(lavapipe):
    def narrow(x, a):
        return x.astype("int32").sum(), (a @ a).astype("int64") << 40

    x, a = vk.asarray(noise(77, "int64"), "int64"), vk.asarray(noise((8, 8), "int8"))
    assert_matches(vk.compile(narrow)(x, a), narrow(x, a))


def test_a_product_of_narrower_integers_can_be_64_bit(lavapipe):
    x = np.full((2, 3), 2**30, np.int32)
    assert_matches(vk.matmul(x, x.T, dtype="int64"), np.full((2, 2), 3 * 2**60))


def test_refusals(lavapipe):
    x = np.ones((2, 2), np.int64)
    refused(vk.DTypeError, "no integer holds.*astype", "bitwise_and", x, x.astype("uint64"))
