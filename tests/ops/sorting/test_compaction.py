"""Finding the elements that are not zero."""

import numpy as np
import pytest
from compiled import dispatches
from harness import check, guarded, refused

import vkops as vk
from vkops.testing import assert_matches, reference


def mask(shape, share):
    return np.random.default_rng(0).random(shape) < share


def test_any_length_and_density(planned):
    for length in (0, 1, 17, 2048, 2049, 50_001):
        for share in (0, 0.01, 0.6, 1):
            x = mask(length, share)
            with guarded(planned):
                assert_matches(vk.flatnonzero(x), np.flatnonzero(x))


@pytest.mark.parametrize("size", [0, 5, 1500, 9000])
def test_size_cuts_or_fills(lavapipe, size):
    x = mask((10, 30, 10), 0.5)
    check(lavapipe, "flatnonzero", x, size=size, fill_value=-7)
    for fill in (None, 9, (-1, 0, 3)):
        check(lavapipe, "nonzero", x, size=size, fill_value=fill)


def test_what_counts_as_zero(lavapipe):
    x = np.float32([0, -0.0, np.nan, 1e-45, -np.inf])
    assert vk.flatnonzero(x).tolist() == [2, 3, 4]
    assert vk.count_nonzero(x).item() == 3
    assert vk.flatnonzero(vk.asarray([0, 5], "uint8", quant=vk.Quant(1, 5))).tolist() == [0]


@pytest.mark.parametrize("x", [np.array(3), np.array(0), np.zeros((2, 0, 3)), mask((4, 5), 0.5)])
def test_argwhere_of_any_rank(lavapipe, x):
    assert_matches(vk.argwhere(x), np.argwhere(x))


def test_where_with_one_argument(lavapipe):
    x = mask((4, 5), 0.5)
    assert_matches(vk.where(x), np.where(x))
    assert_matches(np.where(vk.asarray(x)), np.where(x))
    refused(vk.ArgumentError, "both x and y", "where", x, 1)


def test_compile_needs_the_size(lavapipe):
    x = vk.asarray(mask((4, 5), 0.5))
    with pytest.raises(vk.ArgumentError, match=r"nonzero: .*depends on values.*size="):
        vk.compile(vk.nonzero)(x)
    assert "size=" in vk.validate(vk.flatnonzero, x).reason
    assert dispatches(lambda x: vk.flatnonzero(x, size=30), x) == 3
    filled = vk.compile(lambda x, fill: vk.nonzero(x, size=30, fill_value=fill))(x, vk.asarray(8))
    assert_matches(filled, reference.nonzero(x.numpy(), size=30, fill_value=8))


def test_refusals(lavapipe):
    x = mask((4, 5), 0.5)
    refused(vk.ShapeError, "ravel", "nonzero", np.array(True))
    refused(vk.ArgumentError, "size must be at least 0", "nonzero", x, size=-1)
    refused(vk.ArgumentError, "one integer or 2", "nonzero", x, size=1, fill_value=(1, 2, 3))
    refused(vk.ArgumentError, "must be an integer", "nonzero", x, size=1, fill_value=0.5)
    refused(vk.ArgumentError, "does not fit", "nonzero", x, size=1, fill_value=2**63)
