"""The compiled kernels that a device keeps, and the edited shaders that the disk does."""

import concurrent.futures

import numpy as np
import pytest

import vkops as vk
from vkops._cache import BoundedCache
from vkops._runtime import backend, module_cache
from vkops._spirv.binary import load_shader
from vkops._spirv.patches import Edits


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


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Asks for a module. Its `made` grows by one for each that the disk does not give."""
    monkeypatch.setenv("VKOPS_KERNEL_CACHE", str(tmp_path / "kernels"))
    shader, make = load_shader("elementwise/single"), module_cache._made

    def ask(**edits):
        recipe = shader, tuple(shader.constant_defaults), Edits(**edits)
        assert module_cache.module_for(*recipe) == make(*recipe)

    ask.made, ask.folder = [], tmp_path / "kernels"
    monkeypatch.setattr(module_cache, "_made", lambda *given: ask.made.append(0) or make(*given))
    return ask


def test_the_disk_serves_only_the_same_device_and_version(on_disk, monkeypatch):
    monkeypatch.setattr(module_cache, "_FILES", 1)
    for edits in {}, {}, {"freezes": True}, {"freezes": True}:
        on_disk(**edits)
    assert len(on_disk.made) == 2
    monkeypatch.setattr(module_cache, "_digest", lambda shader: b"of another version")
    on_disk(freezes=True)
    assert (len(on_disk.made), len(list(on_disk.folder.iterdir()))) == (3, 1)


def test_a_damaged_entry_is_made_again(on_disk):
    on_disk()
    (path,) = on_disk.folder.iterdir()
    whole = path.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    for damaged in b"", whole[:-1], whole[:500], flipped, bytes(len(whole)):
        path.write_bytes(damaged)
        on_disk()
        assert path.read_bytes() == whole
    assert len(on_disk.made) == 6


def test_a_folder_that_cannot_be_written_costs_only_time(on_disk):
    on_disk.folder.touch()  # permissions would not stop root
    on_disk(), on_disk()
    assert len(on_disk.made) == 2


def test_writers_that_share_a_file_see_whole_entries(on_disk, monkeypatch):
    monkeypatch.setattr(module_cache, "_FILES", 1)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: on_disk(freezes=bool(n % 2)), range(40)))
    assert len(list(on_disk.folder.iterdir())) == 1
