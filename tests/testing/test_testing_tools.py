"""The tools that the other tests rely on: assert_matches, and the references' independence."""

import ast
import importlib
import inspect
import types
from pathlib import Path

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches, reference

cases = pytest.mark.parametrize


@cases(
    "path", sorted(Path(reference.__file__).parent.glob("_[a-z]*.py")), ids=lambda path: path.name
)
def test_references_import_no_logic_from_the_ops(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("vkops") for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vkops"):
            if node.module.startswith("vkops.testing"):
                continue
            for alias in node.names:
                value = getattr(importlib.import_module(node.module), alias.name)
                is_logic = inspect.isroutine(value) or isinstance(value, dict | types.ModuleType)
                assert not is_logic, alias.name


@cases(
    ("actual", "expected", "options"),
    [
        (np.float32([0.1, np.inf]), [0.1, 1e300], {}),
        (np.float16([0.1]), np.float64([0.1]), {"bitwise": True}),
        (np.int32([-1]), np.int64([-1]), {"bitwise": True}),
        (np.uint8([200]), [201], {"steps": 1}),
        (np.float32([101, -0.99]), np.float32([100, -1]), {"rtol": 0.011}),
    ],
)
def test_what_matches(lavapipe, actual, expected, options):
    assert_matches(vk.asarray(actual), expected, **options)
    assert_matches([actual], [expected], **options)


@cases(
    ("actual", "expected", "options", "message"),
    [
        (np.float32([0.1]), [0.1000001], {}, "1 of 1 elements differ"),
        (np.int32([5]), [2**32 + 5], {}, "is 5, expected 4294967301"),
        (np.int32([-1]), np.uint64([2**64 - 1]), {"steps": 1}, "differ"),
        (np.float32([102]), np.float32([100]), {"rtol": 0.011}, "differ"),
        (np.float32([9]), np.float32([np.inf]), {"rtol": 1}, "differ"),
        (np.int32([1]), [1.0], {}, "the dtype is int32, expected float64"),
        (np.bool_([1]), [1], {}, "the dtype is bool"),
        (np.int8([1]), np.int32([1]), {}, "the dtype is int8"),
    ],
)
def test_what_does_not_match(actual, expected, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_matches(actual, expected, **options)


def test_a_mismatch_says_where():
    expected = np.zeros((4, 9), np.float32)
    actual = expected.copy()
    actual[1:3, 6:] = 0.1
    with pytest.raises(AssertionError) as caught:
        assert_matches([expected, actual], [expected, expected])
    summary, *others, last = str(caught.value).split("; ")
    assert summary == (
        "result 1: 6 of 36 elements differ, all within [1:3, 6:9]: at (1, 6) is 0.1, expected 0.0"
    )
    assert (others[-1], last) == ("at (2, 7) is 0.1, expected 0.0", "...")
    with pytest.raises(AssertionError, match=r"^1 of 1 elements differ: at \(\) is 1, expected 2$"):
        assert_matches(np.int8(1), np.int8(2))
