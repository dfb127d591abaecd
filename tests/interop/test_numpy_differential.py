"""Every function, ufunc, method and operator, with every keyword, against NumPy itself."""

import re
import warnings

import numpy as np
import pytest
from numpy_calls import FAMILIES, calls_of

import vkops as vk
from vkops.testing import assert_matches

# Where vkops departs from NumPy on purpose: a pattern of names, and one of what is found.
DIFFERENCES = [
    ("matmul", r"the dtype is int32, expected u?int(8|16)"),  # docs/products.md
    ("matmul", ".* is 653.0, expected 141.0"),  # likewise, with `out`
    ("round", "the dtype is bool, expected float16"),  # docs/math.md
    ("var|std", r".* is [\d.e+]+, expected inf"),  # NumPy's squares overflow float16
    ("norm", r".* is [\d.e+]+, expected inf"),  # NumPy's powers overflow float16
    ("unique_values", ".* elements differ"),  # NumPy leaves the order open; test_sets.py has ours
    ("empty", ".* elements differ"),  # NumPy leaves the values open
    # NumPy has no use for these, and they can mean only one thing.
    ("dot", "NumPy raises .*output array is not acceptable"),
    ("einsum", "NumPy raises .*could not be cast .*'safe'"),
    ("np.array$", "NumPy raises .*Unable to avoid copy"),
    ("gradient", "NumPy raises .*boolean subtract"),
    ("pos|clip", "NumPy raises .*'positive'.*Bool"),
    ("quantile|percentile", "NumPy raises .*boolean subtract"),
    ("sort|partition", "NumPy raises .*order when the array has no fields"),
    ("partition", "NumPy raises .*kind must be str"),
    ("zeros|ones|full|empty|eye|reshape|unravel", "NumPy raises .*order.* permitted"),
]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_call_gives_numpys_result_or_is_refused(lavapipe, name):
    verdicts = [(verdict(call), call) for call in calls_of(name)]
    allowed = [
        "same",
        "refused",
        *(found for names, found in DIFFERENCES if re.search(names, name)),
    ]
    assert [each for each in verdicts if not re.match("|".join(allowed), each[0])] == []
    assert sum(found == "same" for found, _ in verdicts) >= 3


def outcome(call, place, errors):
    try:
        return call.run(place)
    except errors as error:
        return error


def verdict(call):
    with warnings.catch_warnings(action="ignore"):
        expected = outcome(call, np.copy, (TypeError, ValueError, IndexError, OverflowError))
    actual = outcome(call, vk.asarray, (vk.VkopsError, TypeError))
    try:
        vk.synchronize()
    except vk.VkopsError:
        return "refused"
    if isinstance(actual, Exception):
        return "refused"
    if isinstance(expected, Exception):
        return f"NumPy raises {expected!r}"
    try:
        assert_same(actual, expected)
    except AssertionError as error:
        return str(error)
    return "same"


def assert_same(actual, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert type(actual) is vk.Tensor
        assert actual.dtype == expected.dtype, (
            f"the dtype is {actual.dtype}, expected {expected.dtype}"
        )
        assert_matches(actual, np.asarray(expected), ulp=8)
    else:
        assert actual == expected
