"""vk.random. Seeds are fixed, so the statistical checks, at about five sigma, cannot flicker."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest
from harness import guarded

import vkops as vk
from vkops.random import default_rng
from vkops.testing import reference
from vkops.testing._cases import family_cases
from vkops.testing.reference._random import philox


def assert_frequencies(counts, chances):
    expected = np.sum(counts) * np.asarray(chances)
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected)).all()


def test_the_reference_gives_the_published_answers():
    """Those of Random123's known-answer tests."""
    assert philox([0] * 4, [0, 0]).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    counter, key = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(counter, key).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


def test_every_device_draws_the_same(planned):
    with guarded(planned):
        for case in family_cases("random"):
            case.check(planned)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 2, "bool"),
        (-128, 128, "int8"),
        (5, 6, "uint16"),
        (0, 2**32, "uint32"),
        (-9, 9, "int64"),
        (-(2**63), 2**63, "int64"),
        (2**63, 2**63 + 2**32 + 1, "uint64"),
    ],
)
def test_integers_of_any_dtype(lavapipe, low, high, dtype):
    expected = reference.default_rng(3, "integers", low, high, size=301, dtype=dtype)
    found = default_rng(3).integers(low, high - 1, 301, dtype, endpoint=True).numpy()
    assert (found.dtype, found.tolist()) == (dtype, expected.tolist())
    assert low <= int(found.min()) <= int(found.max()) < high


def test_integers_have_no_bias(lavapipe):
    """Without rejection, every third of these would be twice as likely."""
    x = default_rng(0).integers(3 * 2**30, size=30_000, dtype="uint32").numpy()
    assert_frequencies(np.bincount(x % 3), [1 / 3] * 3)


def test_draws_differ_and_seeds_repeat(lavapipe):
    rng, again = default_rng([1, 2]), default_rng([1, 2])
    first, second = rng.random(999).numpy(), rng.random(999).numpy()
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.16
    assert [again.random(999).tolist() for _ in range(2)] == [first.tolist(), second.tolist()]
    assert default_rng().random(9).tolist() != default_rng().random(9).tolist()
    assert default_rng(rng) is rng


def test_the_count_of_draws_has_64_bits(lavapipe):
    rng = default_rng(0)
    rng._state[2] = 2**32 - 1
    assert rng.random(0).shape == (0,)
    assert rng._state.tolist()[2:] == [0, 1]


@pytest.mark.parametrize(("dtype", "bits"), [("float16", 11), ("bfloat16", 8)])
def test_halves_never_round_to_one(lavapipe, dtype, bits):
    x = default_rng(0).random(50_000, dtype).numpy()
    assert (x.dtype.name, x.min(), x.max()) == (dtype, 0, 1 - 2**-bits)


def test_normal_values_follow_the_bell(lavapipe):
    x = default_rng(0).normal(3, 2, 400_000).numpy()
    edges = np.array([-np.inf, *np.arange(-4, 4.1, 0.5), np.inf])
    chances = np.diff([math.erf(edge / math.sqrt(2)) / 2 for edge in edges])
    assert_frequencies(np.histogram(x, 3 + 2 * edges)[0], chances)
    assert np.abs(np.corrcoef(x.reshape(-1, 4).T) - np.eye(4)).max() < 0.016


def test_parameters_broadcast(lavapipe):
    x = default_rng(0).uniform([0, 10], vk.asarray([1, 30]), (5000, 2)).numpy()
    np.testing.assert_allclose([x.min(0), x.max(0)], [[0, 10], [1, 30]], atol=0.05)
    assert default_rng(0).normal(np.zeros((2, 1)), [1, 2, 3]).shape == (2, 3)
    assert default_rng(0).uniform().shape == default_rng(0).integers(vk.asarray(5)).shape == ()


def test_every_permutation_is_as_likely(lavapipe):
    rng = default_rng(0)
    drawn = [tuple(rng.permutation(3).tolist()) for _ in range(600)]
    assert_frequencies([*map(drawn.count, itertools.permutations(range(3)))], [1 / 6] * 6)


def test_slices_move_whole(lavapipe):
    x = vk.arange(40).reshape(2, 20)
    expected = default_rng(0).permutation(20) + np.int32([[0], [20]])
    assert default_rng(0).permutation(x, axis=1).tolist() == expected.tolist()
    assert default_rng(0).choice(x, (3, 4), axis=1).shape == (2, 3, 4)


def test_choice_follows_the_chances(lavapipe):
    rng, p = default_rng(0), [0, 0.1, 0, 0.6, 0.3, 0]
    assert_frequencies(np.bincount(rng.choice(6, 50_000, p=p).numpy(), minlength=6), p)
    assert_frequencies(np.bincount(rng.choice(4, 50_000).numpy()), [0.25] * 4)
    assert sorted(rng.choice(300, 300, replace=False).tolist()) == list(range(300))
    draw = vk.compile(lambda p: rng.choice(6, 3, replace=False, p=p))
    picks = np.array([draw(np.float32(p)).numpy() for _ in range(500)])
    assert (np.sort(picks) == [1, 3, 4]).all()
    assert_frequencies(np.bincount(picks[:, 0], minlength=6), p)


@pytest.mark.parametrize("passed", [False, True])
def test_compiled_calls_go_on_with_the_stream(lavapipe, passed, traces):
    rng, eager = default_rng(5), default_rng(5)

    def noisy(x, rng=rng):
        return x + rng.random(4) + rng.integers(9, size=4)

    x, compiled = vk.zeros(4), vk.compile(noisy)
    for _ in range(3):
        found = compiled(x, rng) if passed else compiled(x)
        assert found.tolist() == (eager.random(4) + eager.integers(9, size=4)).tolist()
        assert rng.random().item() == eager.random().item()
    assert len(traces) == 1
    assert len(vk.compile(lambda x: x + rng.random(4)).explain(x)) == 2


def test_validate_draws_nothing_and_copies_go_their_own_way(lavapipe):
    rng = default_rng(0)
    assert vk.validate(rng.normal, size=3).output == vk.Spec(3, "float64")
    twins = rng, copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), default_rng(0)
    assert len({each.random().item() for each in twins}) == 1


def test_the_device_is_the_generators(lavapipe, swiftshader):
    rng = default_rng(0, device=lavapipe)
    assert rng.normal([1, 2]).device is rng.choice([1, 2], p=[0.5, 0.5]).device is lavapipe


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: default_rng(-1), "seed must be at least 0"),
        (lambda rng: vk.compile(lambda: default_rng().random())(), "make it outside"),
        (lambda rng: rng.random(-1), "size must be at least 0"),
        (lambda rng: rng.random(2**40), "limit"),
        (lambda rng: rng.random(dtype="int32"), "use integers"),
        (lambda rng: rng.integers(5, dtype="float32"), "use uniform"),
        (lambda rng: rng.integers(5, 5), "no integer from 5"),
        (lambda rng: rng.integers(2**63 + 1), "wider dtype"),
        (lambda rng: rng.normal(0, -1), "must not be negative"),
        (lambda rng: rng.uniform([0, 1], 2, size=1), "past size"),
        (lambda rng: rng.choice(0), "cannot pick 1 of 0"),
        (lambda rng: rng.choice(2, 2, False, [1, 0]), "more items than p allows"),
        (lambda rng: rng.choice(2, p=[1, 1]), "sum to 1"),
        (lambda rng: rng.choice(2, p=[2, -1]), "none negative"),
        (lambda rng: rng.choice(3, p=[1]), "for 3 items"),
    ],
)
def test_a_refusal_draws_nothing(lavapipe, call, message):
    rng = default_rng(0)
    with pytest.raises(vk.VkopsError, match=message):
        call(rng)
    assert rng.random().item() == default_rng(0).random().item()
