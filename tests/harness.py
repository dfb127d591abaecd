"""Runs ops as the tests need them: in dirty memory, between guards, beside their references."""

import numpy as np
import pytest

import vkops as vk
from vkops._dtypes import BFLOAT16, DTYPES
from vkops._ops.engine import dense
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._guards import guarded
from vkops.testing._values import on_device

# tests/ops/dtypes/ covers the others.
USUAL_DTYPES = [dtype for dtype in DTYPES if dtype.itemsize <= 4 and dtype != BFLOAT16]


def specs(value):
    """`value` with a Spec in place of each array or tensor."""
    if isinstance(value, Quantized | vk.Tensor):
        return vk.Spec(value.shape, value.dtype, value.quant)
    if isinstance(value, np.ndarray):
        return vk.Spec(value.shape, value.dtype)
    if type(value) in (list, tuple):
        return type(value)(map(specs, value))
    return value


def _validate(op, args, kwargs):
    return vk.validate(getattr(vk, op), *specs(args), **{k: specs(v) for k, v in kwargs.items()})


def run(device, op, *args, **kwargs):
    """The op's result on guarded memory, to which a view is copied. Arrays are uploaded."""
    with device, guarded(device):
        keywords = {name: on_device(value, device) for name, value in kwargs.items()}
        result = getattr(vk, op)(*on_device(args, device), **keywords)
        result = dense(result) if type(result) is vk.Tensor else result
    status = _validate(op, args, kwargs)
    assert status, status.reason
    assert status.output == (specs(result) if type(result) is vk.Tensor else specs(tuple(result)))
    return result


def check(device, op, *args, tolerance=None, **kwargs):
    """Run the op, compare it with its reference, and return the result."""
    result = run(device, op, *args, **kwargs)
    assert_matches(result, getattr(reference, op)(*args, **kwargs), **(tolerance or {}))
    return result


def refused(error, pattern, op, *args, **kwargs):
    """The call raises `error` and names the op, validate agrees, and the device stays usable."""
    device = vk.default_device()
    keywords = {name: on_device(value, device) for name, value in kwargs.items()}
    operands = on_device(args, device)
    with pytest.raises(error, match=pattern) as raised:
        getattr(vk, op)(*operands, **keywords)
    assert str(raised.value).startswith(f"{op}: ")
    assert _validate(op, args, kwargs).reason == str(raised.value)
    assert vk.asarray([7]).tolist() == [7]


def defined(op, a, b):
    """Operands that NumPy accepts: an integer's exponent loses its sign bit."""
    is_refused = op == "power" and b.dtype.kind == "i" and np.result_type(a, b).kind != "f"
    return a, (b & np.iinfo(b.dtype).max if is_refused else b)
