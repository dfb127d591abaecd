"""What GPUs are allowed to get wrong, on lavapipe made to get it wrong."""

import numpy as np
import pytest
from harness import check
from samples import FLUSHED, all_halves, every_exponent

import vkops as vk
from vkops._capabilities import Trait
from vkops._runtime import programs
from vkops._spirv import patches
from vkops.testing import Quantized, assert_matches


@pytest.fixture
def worst(lavapipe):
    with lavapipe._with(traits=lavapipe._capabilities.traits | {Trait.WORST_CASE}) as device:
        yield device


def test_quotients_that_float32_holds_are_exact(worst):
    x = vk.arange(1, 100_001, dtype="float32")
    assert (x / x == 1).all()
    assert (x * 41 / 41 == x).all()
    assert vk.divide(*np.float32([[1e38, 3e38, 1e-37], [1e38, -1.5e38, 1e-37]])).tolist() == [
        1,
        -2,
        1,
    ]
    assert [vk.ones(count, "float32").mean().item() for count in (41, 47, 55)] == [1, 1, 1]


def test_divide_is_within_a_last_place_at_every_exponent(worst):
    a = every_exponent()
    check(
        worst,
        "divide",
        a,
        np.random.default_rng(0).permutation(a),
        tolerance={"ulp": 1, "atol": FLUSHED},
    )


def test_integers_round_to_the_nearest_float_because_that_is_asked_for(worst):
    values = np.int32([16777219, -16777219, 2**31 - 1])
    assert_matches(vk.astype(values, "float32"), values.astype(np.float32))
    with worst._with(traits=worst._capabilities.traits - {Trait.ROUNDS_TO_EVEN}):
        assert vk.astype(values, "float32").tolist() == [16777218, -16777218, 2**31 - 128]


@pytest.mark.parametrize("exact_halves", [False, True])
def test_halves_keep_their_subnormals_and_round_to_even(worst, exact_halves):
    traits = worst._capabilities.traits - {Trait.EXACT_HALVES}
    device = worst._with(traits=traits | {Trait.EXACT_HALVES} if exact_halves else traits)
    halves = all_halves()
    check(device, "astype", halves, "float32")
    finite = halves[:0x7C00].astype(np.float32)
    check(device, "astype", np.append((finite[1:] + finite[:-1]) / 2, np.float32(7e4)), "float16")


def test_the_mode_spoils_what_it_should(worst, monkeypatch):
    """With the shaders told that the built-ins are exact, subnormal halves vanish."""
    monkeypatch.setattr(patches.Edits, "constants", {"EXACT_HALVES": True})
    monkeypatch.setattr(programs, "_constants", programs._constants.__wrapped__)
    with worst._without("float16"):
        assert vk.astype(np.float16([1e-7, 1]), "float32").tolist() == [0, 1]
        assert vk.astype(np.float32([1.0009]), "float16").tolist() == [1]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("scale", [0.1, 1 / 3, 2**-7, 7e-20, 3e25, 1e-36])
def test_quantize_beside_every_tie(worst, dtype, scale):
    quant, reach = vk.Quant(scale), 2 ** (8 * np.dtype(dtype).itemsize - 1) + 2
    ties = ((np.arange(-reach, reach) + 0.5) * quant.scale).astype(np.float32)
    near = (ties.view(np.int32)[:, None] + np.int32([-2, -1, 0, 1, 2])).view(np.float32)
    check(worst, "quantize", near, quant, dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_short_integers_divide_exactly(worst, dtype):
    a = np.arange(256 ** np.dtype(dtype).itemsize).astype(dtype)
    b = a if a.size == 256 else np.int32([0, 1, -1, 2, 3, -7, 41, 255, -32768, 32767]).astype(dtype)
    for op in ("floor_divide", "remainder"):
        check(worst, op, a, b[:, None])


@pytest.mark.parametrize("scales", [(0.07, 0.11), (0.5, 0.25), (1, 255), (1, 256), (0.1, 0.3)])
def test_quantized_bytes_compare_exactly(worst, scales):
    a, b = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    pair = Quantized(a, vk.Quant(scales[0], 0)), Quantized(b, vk.Quant(scales[1], 1))
    for op in ("less", "equal"):
        check(worst, op, *pair)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint32", "bool"])
def test_small_powers_are_products(lavapipe, dtype):
    x = np.arange(-9, 30).astype(dtype)
    for exponent in (2, 3, 2.0):
        for overflow in ("wrap", "saturate"):
            check(lavapipe, "power", x, exponent, overflow=overflow)
    fresh = lavapipe._without()
    vk.asarray(x, device=fresh) ** 2
    assert {launch.task.root.op.name for launch in fresh._launches.values()} == {"MULTIPLY"}


@pytest.mark.parametrize("size", [2, 3, 5, 7, 17, 65])
def test_a_byte_for_each_channel(device, size):
    x = np.random.default_rng(0).integers(0, 256, (37, size), np.uint8)
    check(device, "add", x, x[0])


def test_softmax_of_huge_gaps_and_a_small_beta(device):
    assert vk.softmax(np.float32([3e38, -3e38]), beta=0).tolist() == [0.5, 0.5]
    check(device, "softmax", np.float32([3e38, -3e38, 0]), beta=2e-38, tolerance={"ulp": 8})
