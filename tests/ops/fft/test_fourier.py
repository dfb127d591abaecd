"""Fourier transforms against NumPy's in higher precision."""

import numpy as np
import pytest
from costs import counted
from harness import guarded

import vkops as vk
from vkops.testing import assert_matches

cases = pytest.mark.parametrize
slow = pytest.mark.slow


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def assert_accurate(name, x, **options):
    """The error in the 2-norm may grow with the root of the logarithm of the length."""
    with guarded(vk.default_device()):
        found = getattr(vk.fft, name)(vk.asarray(x), **options)
    function = getattr(np.fft, name)
    exact = function(x.astype(np.result_type(x, np.longdouble)), **options)
    assert (found.shape, found.dtype) == (exact.shape, function(x, **options).dtype)
    bound = np.finfo(found.dtype).eps * (1 + np.log2(exact.size) ** 0.5)
    assert np.linalg.norm(found.numpy() - exact) <= bound * np.linalg.norm(exact)


def assert_each_form(points, dtype):
    x = noise((3 if points < 10**5 else 1, points), dtype)
    assert_accurate("fft", x)
    assert_accurate("ifft", x.T.copy(), axis=0)
    assert_accurate("rfft", x.real.copy())
    assert_accurate("irfft", x, n=points)


# One butterfly, several stages, a prime, two passes, and a prime in two passes.
@cases("points", [1, 12, 1000, 17, 2**14, pytest.param(5003, marks=slow)])
def test_each_kind_of_length(planned, points):
    assert_each_form(points, "complex64")


@slow
@cases("points", [2, 77, 1009, 4096, 30030, 2**21, 100_003])
@cases("dtype", ["complex64", "complex128"])
def test_more_lengths(lavapipe, points, dtype):
    assert_each_form(points, dtype)


@slow
def test_every_short_length(lavapipe):
    for points in range(1, 70):
        assert_accurate("fft", noise((2, points), "complex64"))


@cases("points", [12, pytest.param(19, marks=slow)])
def test_doubles_on_each_device(device, points):
    assert_accurate("fft", noise((3, points), "complex128"))


@cases("norm", [None, "ortho", "forward"])
@cases("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_axes_that_are_cut_and_padded(lavapipe, name, norm):
    x = noise((5, 3, 8), "float64" if name == "rfftn" else "complex128")
    assert_accurate(name, x, s=(6, 9), axes=(2, 0), norm=norm)


def test_views_and_empty_batches(lavapipe):
    x = noise((6, 9), "complex64")
    assert_matches(vk.fft.fft2(vk.asarray(x)[::-2, 1:].T), np.fft.fft2(x[::-2, 1:].T), atol=1e-5)
    assert_matches(vk.fft.rfft(vk.asarray(x).imag), np.fft.rfft(x.imag), atol=1e-5)
    assert_matches(vk.fft.fft(x[:0]), np.fft.fft(x[:0]))


@cases("points", [10, 34, 2**14])
def test_a_real_lines_first_and_middle_frequencies_are_real(lavapipe, points):
    assert not vk.fft.rfft(noise((3, points), "float32")).imag[:, :: points // 2].any()


def test_nan_stays_in_its_line(lavapipe):
    x = noise((3, 17), "float32")
    x[1, 4] = np.nan
    assert vk.isnan(vk.fft.fft(x)).any(1).tolist() == [False, True, False]


@cases(("points", "passes"), [(1000, 1), (1009, 1), (4096, 1), (2**16, 2), (2**21, 3)])
def test_passes_over_memory(lavapipe, points, passes):
    x = vk.zeros(points, "complex64")
    with counted() as costs:
        vk.fft.fft(x)
    assert costs.dispatches == passes


def test_compiled_equals_eager(lavapipe):
    def filtered(x):
        return vk.fft.irfft(vk.fft.rfft(x) * vk.exp(-1j * vk.fft.rfftfreq(30)), 30)

    x = vk.asarray(noise((4, 30), "float64"))
    assert_matches(vk.compile(filtered)(x), filtered(x), bitwise=True)


@cases("points", [1, 6, 7])
def test_frequencies(lavapipe, points):
    for name in "fftfreq", "rfftfreq":
        assert_matches(getattr(vk.fft, name)(points, 0.3), getattr(np.fft, name)(points, 0.3))


@cases(
    ("error", "pattern", "call"),
    [
        (vk.ArgumentError, "at least 1 point", lambda: vk.fft.fft([1], 0)),
        (vk.ArgumentError, "norm", lambda: vk.fft.fft([1], norm="unit")),
        (vk.DTypeError, "real numbers", lambda: vk.fft.rfft([1j])),
        (vk.LimitError, "limit", lambda: vk.fft.fft([1], 2**40)),
        (vk.LimitError, "limit", lambda: vk.fft.fft([1], 2**29 + 11)),
    ],
)
def test_errors(lavapipe, error, pattern, call):
    with pytest.raises(error, match=pattern):
        call()
