"""What an editor and a type checker show a user."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import vkops as vk
from ci.public_api import functions

FUNCTIONS = list(functions())
SCRIPT = """
from typing import assert_type

import numpy as np
import vkops as vk

x = vk.asarray(np.ones((2, 3)))
q = vk.quantize(x, vk.Quant(0.05, zero_point=-3), "int8")
assert_type(vk.add(x, [0.1, 0.2, 0.3], activation="relu6") * 2, vk.Tensor)
assert_type(vk.where((x > 0) & (x != 1), 1 - x, vk.zeros_like(x)), vk.Tensor)
assert_type(x == x, vk.Tensor)
assert_type((x @ x.T).sum(axis=0, keepdims=True)[0].clip(0, 1), vk.Tensor)
assert_type(vk.gelu(q, approximate=True, out_quant=q.quant).shape, tuple[int, ...])
assert_type(vk.split(vk.arange(6), 2), list[vk.Tensor])
assert_type([float(row.max()) for row in x], list[float])
assert_type(bool(vk.validate(vk.exp, vk.Spec((2,), "float16"))), bool)

x += vk.exp(x, out=x, where=x > 0).sum(0, initial=1)
# Strict mode reports an ignore that is not needed, so each of these must be an error.
vk.exp(x, outquant=None)  # type: ignore[call-arg]
vk.zeros("3x4")  # type: ignore[arg-type]
x.sorted()  # type: ignore[attr-defined]
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_show_their_real_signature_and_docstring(name):
    function = getattr(vk, name)
    signature = inspect.signature(function)
    assert inspect.getdoc(function)
    assert signature.return_annotation is not signature.empty
    for parameter in signature.parameters.values():
        assert parameter.annotation is not parameter.empty
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        assert name == "validate" or not is_variadic or parameter.name not in ("args", "kwargs")


def test_methods_have_docstrings():
    methods = [m for name, m in vars(vk.Tensor).items() if inspect.isfunction(m) and name[0] != "_"]
    assert len(methods) > 20
    assert all(map(inspect.getdoc, methods))


def test_a_users_script_type_checks(tmp_path):
    """On PYTHONPATH, mypy treats the package as installed, and so needs its py.typed."""
    (tmp_path / "script.py").write_text(SCRIPT)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "script.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(Path(vk.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
