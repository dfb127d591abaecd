"""unique, its relatives, and isin."""

import numpy as np
import pytest
from costs import counted
from harness import check, refused

import vkops as vk
from vkops.testing import assert_matches, reference

ALL = True, True, True
X = np.random.default_rng(0).integers(-3, 4, (40, 2, 3)).astype(np.float32)


@pytest.mark.parametrize("x", [X, X[:0], X[0, 0, 0, ...], X > 0], ids=np.shape)
def test_as_in_numpy(lavapipe, x):
    assert_matches(vk.unique(x), np.unique(x))
    assert_matches(np.unique_values(vk.asarray(x)), np.unique(x))
    assert_matches(vk.unique(x, *ALL), reference.unique(x, *ALL))


def test_nans_are_one_or_many_and_the_zeros_are_one(lavapipe):
    x = np.float32([np.nan, 0, -0.0, -np.nan, 1e-30])
    assert vk.unique(x, return_counts=True)[1].tolist() == [2, 1, 2]
    found = vk.unique_all(x)
    assert found.counts.tolist() == [2, 1, 1, 1]
    assert found.indices.tolist() == [1, 4, 0, 3]
    assert found.inverse_indices.tolist() == [2, 0, 0, 3, 1]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_slices(lavapipe, axis):
    x = np.sign(X[:, :, :2]).repeat(2, 2)
    assert_matches(vk.unique(x, *ALL, axis), reference.unique(x, *ALL, axis))
    check(lavapipe, "unique", x, axis=axis, size=50, fill_value=9)


@pytest.mark.parametrize("size", [0, 3, 7, 20])
def test_size_cuts_or_fills(lavapipe, size):
    check(lavapipe, "unique_all", X, size=size)
    check(lavapipe, "unique_counts", X, size=size, fill_value=-9)


def test_nothing_is_filled_up_too(lavapipe):
    values, counts = vk.unique_counts(X[:0], size=2, fill_value=5)
    assert (values.tolist(), counts.tolist()) == ([5, 5], [0, 0])


def test_compile_needs_the_size(lavapipe):
    with pytest.raises(vk.ArgumentError, match=r"unique: .*depends on values.*size="):
        vk.compile(vk.unique)(X)
    found = vk.compile(lambda x: vk.unique_all(x, size=9))(X)
    assert_matches(found, reference.unique_all(X, size=9))
    refused(vk.ArgumentError, "size must be at least 0", "unique", X, size=-1)


def test_isin(lavapipe):
    x = np.float32([[np.nan, -0.0, 2], [9, -9, 2.5]])
    for values in (np.float32([np.nan, 2, 0, 2]), np.int8([[9]]), np.float32([]), 2.5):
        for invert in (False, True):
            check(lavapipe, "isin", x, values, invert=invert)
    assert vk.isin(np.uint8([44]), 300).tolist() == [False]
    assert vk.isin(2, x).item()


def test_the_method_sorts_in_place(lavapipe):
    x = vk.asarray([3, 1, 2])
    before = x.copy()
    x.sort()
    assert (x.tolist(), before.tolist()) == ([1, 2, 3], [3, 1, 2])
    before[:2].sort()
    assert before.tolist() == [1, 3, 2]


def test_uint64_beside_signed_integers_is_exact(lavapipe):
    unsigned = vk.asarray([0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1], "uint64")
    signed = vk.asarray([-5, -1, 2**53, 2**63 - 1], "int64")
    assert vk.isin(unsigned, signed).tolist() == [False, False, True, False, False]
    assert vk.searchsorted(signed, unsigned).tolist() == [2, 3, 3, 4, 4]


def test_long_slices_take_few_sorts(lavapipe):
    x = np.random.default_rng(0).integers(0, 2, (20, 7840)).astype(np.float32)
    x[7] = x[3]
    with counted() as costs:
        found = vk.unique(x, axis=0)
    assert costs.dispatches < 400
    assert_matches(found, np.unique(x, axis=0))
