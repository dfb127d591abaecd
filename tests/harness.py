"""Runs ops as the tests need them: in dirty memory, between guards, beside their references."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

import vkops as vk
from vkops._plan import VECTOR_BYTES, round_up
from vkops._runtime.backend import Lease
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._values import on_device

GUARD_BYTES = 256  # a multiple of every device's offset alignment
JUNK = np.array([0x7F, 0xFD, 0xA5, 0xFF], np.uint8)  # NaN as float32 and as float16


@contextlib.contextmanager
def guarded(device):
    """Fill every new allocation with junk, and check that the bytes around it stay as they were."""
    backend = device._backend
    pool, plain_lease, handed_out = backend.pool, backend.pool.lease, []

    class Home(list):
        """A free list that keeps the whole slot leased while its middle is."""

    def lease(nbytes):
        inner = round_up(max(nbytes, 1), VECTOR_BYTES)
        total = inner + 2 * GUARD_BYTES
        del pool.lease  # growing the pool calls it again
        try:
            whole = plain_lease(total)
        finally:
            pool.lease = lease
        backend.staging.upload(np.full(total // 4, JUNK.view(np.uint32)[0]), whole.region)
        handed_out.append((whole, inner))
        home = Home([whole.region.part(GUARD_BYTES, inner)])
        home.whole = whole
        return Lease(home)

    pool.lease = lease
    try:
        yield
    finally:
        del pool.lease
    for whole, inner in handed_out:
        for offset in (0, GUARD_BYTES + inner):
            guard = np.empty((GUARD_BYTES // 4, 4), np.uint8)
            backend.staging.download(whole.region.part(offset, GUARD_BYTES), guard)
            assert (guard == JUNK).all(), f"a stray write beside a buffer of {inner} bytes"


def as_gpu(device):
    """The same hardware, with kernels chosen by the rules for GPUs."""
    return vk.Device(device._adapter, replace(device._capabilities, kind="discrete"))


def specs(value):
    """`value` with a Spec in place of each array or tensor."""
    if isinstance(value, Quantized | vk.Tensor):
        return vk.Spec(value.shape, value.dtype, value.quant)
    if isinstance(value, np.ndarray) and value.itemsize <= 4:
        return vk.Spec(value.shape, value.dtype)
    if type(value) in (list, tuple):
        return type(value)(map(specs, value))
    return value


def _validate(op, args, kwargs):
    return vk.validate(getattr(vk, op), *specs(args), **{k: specs(v) for k, v in kwargs.items()})


def run(device, op, *args, **kwargs):
    """The op's result on guarded memory. Arrays and Quantized among the arguments are uploaded."""
    with device, guarded(device):
        keywords = {name: on_device(value, device) for name, value in kwargs.items()}
        result = getattr(vk, op)(*on_device(args, device), **keywords)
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
