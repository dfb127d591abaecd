"""Every function, ufunc, method and operator, with every keyword, against NumPy itself."""

import re
import warnings

import numpy as np
import pytest
from numpy_calls import FAMILIES, calls_of, real_and_complex_calls

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._standard_forms import STANDARD_FORMS

# Where vkops departs from NumPy on purpose: a pattern of names, and one of what is found.
DIFFERENCES = [
    ("matmul", r"the dtype is int32, expected u?int(8|16)"),  # docs/products.md
    ("matmul", ".* is 653.0, expected 141.0"),  # likewise, with `out`
    ("round", "the dtype is bool, expected float16"),  # docs/math.md
    ("var|std", r".* is [\d.e+]+, expected inf"),  # NumPy's squares overflow float16
    ("norm", r".* is [\d.e+]+, expected inf"),  # NumPy's powers overflow float16
    ("unique_values", ".* elements differ"),  # NumPy leaves the order open; test_sets.py has ours
    ("empty", ".* elements differ"),  # NumPy leaves the values open
    ("log1p", r".* is \(0.048790164\+0j\)"),  # NumPy's complex one adds 1 first
    ("fft.i", r".* is \((100|65.833336)\+0j\)"),  # NumPy rounds 1 / n to float16
    # docs/numpy.md
    ("histogram", "refused: .* takes no complex"),
    ("sum|prod|trace", "refused: .* bool would lose"),
    # NumPy has no use for these, and they can mean only one thing.
    ("dot", "NumPy raises .*output array is not acceptable"),
    ("einsum", "NumPy raises .*could not be cast .*'safe'"),
    ("np.array$", "NumPy raises .*Unable to avoid copy"),
    ("gradient", "NumPy raises .*boolean subtract"),
    ("pos|clip", "NumPy raises .*'positive'.*Bool"),
    ("quantile|percentile", "NumPy raises .*boolean subtract"),
    ("linalg|polyfit|roots", "NumPy raises .*float16 is unsupported"),
    ("tensorsolve", "NumPy raises .*not in list"),
    ("lexsort", "NumPy raises .*NoneType"),
    ("histogram(2d|dd)", "NumPy raises .*(Str|'str'|dimension of bins)"),
    ("deg|rad", "NumPy raises .*not supported for the input types"),
    ("pad", "NumPy raises .*'reflect_type'"),
    ("unwrap", "NumPy raises .*out of bounds for uint8"),
    ("sort|partition", "NumPy raises .*order when the array has no fields"),
    ("partition", "NumPy raises .*kind must be str"),
    ("zeros|ones|full|empty|eye|reshape|unravel", "NumPy raises .*order.* permitted"),
]
# Their sums cancel, so an error is measured against the largest element.
CANCELLING = r"fft\.|pinv|lstsq|qr|eig|svd|matrix_power|polyfit|sinc"


@pytest.mark.parametrize("name", FAMILIES)
def test_a_call_gives_numpys_result_or_is_refused(lavapipe, name):
    verdicts = [(verdict(call, name), call) for call in calls_of(name)]
    assert [each for each in verdicts if not re.match(allowed(name, "refused"), each[0])] == []
    assert sum(found == "same" for found, _ in verdicts) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_complex_numbers_work_wherever_numpys_do(lavapipe, name):
    faults = []
    for real, call in real_and_complex_calls(name):
        found = verdict(call, name)
        if found.startswith("refused") and (
            raises_in_numpy(call) or verdict(real, name).startswith("refused")
        ):
            continue
        faults += [] if re.match(allowed(name), found) else [(found, call)]
    assert faults == []


def allowed(name, *more):
    departures = (found for names, found in DIFFERENCES if re.search(names, name))
    return "|".join(["same", *more, *departures])


def raises_in_numpy(call):
    """Or drops imaginary parts, with a warning."""
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        return isinstance(outcome(call, np.copy, Exception), Exception)


def outcome(call, place, errors):
    try:
        return call.run(place)
    except errors as error:
        return error


def verdict(call, name):
    with warnings.catch_warnings(action="ignore"):
        expected = outcome(call, np.copy, (TypeError, ValueError, IndexError, OverflowError))
    actual = outcome(call, vk.asarray, (vk.VkopsError, TypeError))
    try:
        vk.synchronize()
    except vk.VkopsError as error:
        actual = error
    if isinstance(actual, Exception):
        return f"refused: {actual}"
    if isinstance(expected, Exception):
        return f"NumPy raises {expected!r}"
    try:
        if isinstance(expected, tuple) and (standard := STANDARD_FORMS.get(name[3:])):
            actual, expected = [*map(vk.asarray, standard(actual))], standard(expected)
        assert_same(actual, expected, bool(re.search(CANCELLING, name)))
    except AssertionError as error:
        return str(error)
    return "same"


def assert_same(actual, expected, cancels):
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, cancels)
    elif isinstance(expected, np.ndarray | np.generic):
        assert type(actual) is vk.Tensor
        assert actual.dtype == expected.dtype, (
            f"the dtype is {actual.dtype}, expected {expected.dtype}"
        )
        largest = abs(expected).max(initial=0, where=np.isfinite(expected)) if cancels else 0
        slack = 32 * np.spacing(largest) if largest else 0
        assert_matches(actual, np.asarray(expected), ulp=8, atol=slack)
    else:
        assert actual == expected
