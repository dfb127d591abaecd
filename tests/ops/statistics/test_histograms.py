"""histogram and bincount."""

import numpy as np
import pytest
from compiled import dispatches
from harness import check, refused, run

import vkops as vk
from vkops._capabilities import Capabilities
from vkops._kernels.dispatch import Input
from vkops._kernels.histogram import Counting
from vkops.testing import assert_matches


def normal(size):
    return np.random.default_rng(0).standard_normal(size, np.float32)


def integers(low, high, size, dtype):
    return np.random.default_rng(0).integers(low, high, size).astype(dtype)


def test_bincount_of_any_length_and_any_number_of_bins(planned):
    for size, bins in [(0, 3), (1, 1), (1001, 7), (70_001, 300), (70_001, 4096), (9001, 4097)]:
        check(planned, "bincount", integers(-2, bins + 2, size, "int32"), length=bins)
    check(planned, "bincount", integers(-128, 128, 140_001, "int8"), length=200)
    check(planned, "bincount", np.full(70_001, 5, np.int32), length=6)


def test_bincount_waits_for_its_length(lavapipe):
    x, weights = integers(0, 50, 300, "uint16"), normal(300)
    assert_matches(vk.bincount(x), np.bincount(x))
    assert_matches(vk.bincount(x, minlength=70), np.bincount(x, minlength=70))
    assert_matches(vk.bincount(x, weights), np.bincount(x, weights), atol=1e-13)
    assert vk.bincount([]).tolist() == []
    check(lavapipe, "bincount", np.int32([-1, 0, 2, 3]), np.float32([1, 2, 4, 8]), length=3)
    with pytest.raises(vk.ArgumentError, match=r"x holds -1.*length="):
        vk.bincount([3, -1])
    assert "length=" in vk.validate(vk.bincount, vk.Spec(3, "int32")).reason


def test_values_on_and_beside_edges_fall_as_in_numpy(planned):
    for bins, ends in [(10, (0, 1)), (333, (-0.7, 2.9)), (5000, (-3, 3))]:
        edges = np.histogram_bin_edges(normal(1), bins, ends)
        odd = np.float32([np.nan, -np.nan, np.inf, -np.inf, -0.0])
        beside = [np.nextafter(edges, np.float32(side)) for side in (-9, 9)]
        x = np.concatenate([normal(40_001), edges, *beside, odd])
        counts, found = run(planned, "histogram", x, bins, ends)
        assert_matches([counts, found], [np.histogram(x, edges)[0], edges])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_the_range_is_that_of_the_data(lavapipe, dtype):
    x = integers(3, 104, (30, 100), dtype)
    for data in (x, x[:1, :1], x[:0]):
        counts, edges = np.histogram(data, 25)
        assert_matches(vk.histogram(data, 25), [counts, edges], ulp=1)
    assert vk.histogram(np.int32([0, 2**31 - 65]), 3)[0].tolist() == [1, 0, 1]


def test_uneven_and_repeated_edges(lavapipe):
    edges = np.float32([-np.inf, -1, -1, 0, 0.01, 3, 3])
    check(lavapipe, "histogram", np.append(normal(1000), edges), edges)
    check(lavapipe, "histogram", normal(9), edges[:1])


def test_integer_edges_are_exact(lavapipe):
    edges = np.int32([0, 1, 5, 9]) + 2**30
    check(lavapipe, "histogram", integers(2**30 - 3, 2**30 + 12, 500, "int32"), edges)


def test_weights_and_density(lavapipe):
    x, close = np.append(normal(3000), np.float32([2, np.nan])), {"rtol": 1e-5}
    check(lavapipe, "histogram", x, 8, (-2, 2), weights=np.abs(normal(x.size)), tolerance=close)
    check(lavapipe, "histogram", x, 8, (-2, 2), weights=integers(0, 256, x.size, "uint8"))
    check(lavapipe, "histogram", x, np.float32([-1, 0, 3]), density=True, tolerance=close)


def test_compiled(lavapipe):
    x = vk.asarray(normal(1000))
    assert dispatches(lambda x: vk.histogram(x, 9, (0, 1)), x) == 2
    for function in (vk.histogram, lambda x: vk.histogram(x, 9, (0, abs(x).max()))):
        assert_matches(vk.compile(function)(x), [each.numpy() for each in function(x)])


def test_the_data_is_read_once():
    steps = Counting(vk.Spec(2**31 - 1, "uint8"), 256).dispatches(Capabilities())
    assert [Input(0) in step.buffers for step in steps] == [False, True]


def test_refusals(lavapipe):
    x = normal(6)
    refused(vk.DTypeError, "use vk.histogram", "bincount", x)
    refused(vk.ShapeError, "ravel", "bincount", np.ones((2, 2), np.int32))
    refused(vk.ShapeError, "weights has shape", "bincount", np.int32([1]), x, length=2)
    refused(vk.ArgumentError, "bins must be at least 1", "histogram", x, 0)
    refused(vk.ArgumentError, "'sturges'", "histogram", x, "stone")
    refused(vk.ArgumentError, "must never fall", "histogram", x, [1, 0])
    refused(vk.ArgumentError, "must rise", "histogram", x, 3, (1, 0))
    refused(vk.ArgumentError, "be finite", "histogram", x, 3, (0, 1e39))
    refused(vk.ArgumentError, r"\(low, high\)", "histogram", x, 3, 1)
    refused(vk.LimitError, "limit", "histogram", x, 2**40)
    with pytest.raises(vk.ArgumentError, match="give range="):
        vk.histogram([1, np.nan])[0].numpy()
