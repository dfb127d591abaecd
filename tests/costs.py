"""What a piece of eager code costs the device."""

import contextlib
import gc
import types

import vkops as vk


@contextlib.contextmanager
def counted():
    """Its fields are filled in at the end: dispatches, submissions, and the bytes taken."""
    device, costs = vk.default_device(), types.SimpleNamespace()
    stream = device._backend.stream
    device._backend.pool.trim()
    before = stream.dispatches, stream.submissions, device.memory_stats().reserved
    yield costs
    after = stream.dispatches, stream.submissions, device.memory_stats().reserved
    costs.dispatches, costs.submissions, costs.nbytes = map(int.__sub__, after, before)


def memory_baseline(device):
    """The bytes in use, without those of earlier tests that a full cache would evict later."""
    gc.collect()
    device.empty_cache()
    return device.memory_stats().in_use


def memory_of(x):
    return id(x._storage.memory)
