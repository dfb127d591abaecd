"""How many compiled kernels a device keeps."""

import numpy as np

import vkops as vk
from vkops._cache import BoundedCache
from vkops._runtime import backend


def test_a_heavy_entry_takes_the_room_of_several():
    cache = BoundedCache(5)
    for key in "abcd":
        cache.remember(key, key)
    assert cache.renew("a") == "a"
    cache.remember("heavy", "heavy", weight=3)
    assert (list(cache), cache.dropped) == (["d", "a", "heavy"], 2)


def test_plans_go_with_their_kernels(lavapipe, monkeypatch):
    device = lavapipe._without()
    monkeypatch.setattr(device._backend.pipelines, "_built", BoundedCache(4))
    monkeypatch.setattr(device._backend, "_dropped_at_sweep", 0)
    monkeypatch.setattr(backend, "_DROPPED_PER_SWEEP", 2)
    x = np.int32([5, -7, 9])
    on_device = vk.asarray(x, device=device)
    names = "add subtract multiply maximum minimum floor_divide less greater equal".split()
    for name in names * 2:
        assert getattr(vk, name)(on_device, on_device).tolist() == getattr(np, name)(x, x).tolist()
        assert len({each for plan in device._launches.values() for each in plan.recipes}) <= 6


def test_a_long_kernel_weighs_more(swiftshader, monkeypatch):
    device, kept = swiftshader._without(), BoundedCache(400)
    monkeypatch.setattr(device._backend.pipelines, "_built", kept)
    vk.negative(vk.asarray(np.float32([1, 2]), device=device))
    assert not kept._extra
    vk.tan(vk.asarray([1.0, 2.0], device=device))
    assert kept._extra
