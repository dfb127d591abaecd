"""Everything public has a docstring, and its `>>>` examples run, with `vk` and `np` predefined."""

import doctest
import inspect

import numpy as np
import pytest

import vkops as vk
from ci.public_api import documented

PUBLIC = dict(documented())
WITH_EXAMPLES = [name for name, value in PUBLIC.items() if ">>>" in (inspect.getdoc(value) or "")]


def test_functions_classes_and_their_members_are_found():
    expected = {"add", "Quant", "Quant.from_range", "Tensor.shape", "Tensor.sum", "tflite.load"}
    assert {f"vkops.{name}" for name in expected} <= PUBLIC.keys()


def test_everything_public_has_a_docstring():
    assert [name for name, value in PUBLIC.items() if not inspect.getdoc(value)] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name, lavapipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, {"vk": vk, "np": np}, name, None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)
