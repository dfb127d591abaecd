"""Finding devices, and choosing one."""

import asyncio
import ctypes.util
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from isolation import call, isolated
from workloads import SQUARE, assert_equal, zigzag

import vkops as vk
from vkops._runtime import drivers
from vkops.testing import Quantized, assert_matches


def test_devices_come_best_first(lavapipe, swiftshader):
    found = vk.devices()
    kinds = [device.kind for device in found]
    assert kinds == sorted(kinds, key=["discrete", "integrated", "virtual", "cpu"].index)
    assert found.index(lavapipe) < found.index(swiftshader)
    assert "cooperative_matrix" in lavapipe.features - swiftshader.features
    assert (lavapipe.limits.max_buffer_range, swiftshader.limits.subgroup_size) == (2**27, 4)
    found.clear()
    assert lavapipe in vk.devices()


def test_the_variable_chooses_by_index_or_name(monkeypatch):
    for index, device in enumerate(vk.devices()):
        monkeypatch.setenv("VKOPS_DEVICE", f" {index} ")
        assert vk.default_device() is device
        monkeypatch.setenv("VKOPS_DEVICE", device.name[1:].swapcase())
        assert vk.asarray([1]).device.name == device.name
    monkeypatch.setenv("VKOPS_DEVICE", "")
    assert vk.default_device() is vk.devices()[0]


@pytest.mark.parametrize("choice", ["nonesuch", "99", "-1", "\udcff"], ids=ascii)
def test_a_choice_that_matches_nothing_lists_the_devices(monkeypatch, choice):
    monkeypatch.setenv("VKOPS_DEVICE", choice)
    with pytest.raises(vk.NoDeviceError, match="set VKOPS_DEVICE to an index") as raised:
        vk.asarray([1])
    assert all(device.name in str(raised.value) for device in vk.devices())


def print_features():
    try:
        print(*sorted(vk.default_device().features))
    except vk.ArgumentError as error:
        print(error)


def test_features_can_be_disabled(lavapipe):
    def features(disabled):
        return call(print_features, device=lavapipe, env={"VKOPS_DISABLE": disabled})

    assert set(features("Int8, float16").split()) == lavapipe.features - {"int8", "float16"}
    assert features("all").split() == []
    assert features("int9").startswith("VKOPS_DISABLE names 'int9'; the features are int8")


def assert_no_device(loader=None):
    drivers.SYSTEM = drivers.SYSTEM._replace(loader=loader or drivers.SYSTEM.loader)
    for use in (vk.devices, vk.default_device, lambda: vk.add(1, 2)):
        with pytest.raises(vk.NoDeviceError, match=r"libvulkan1.*vkops driver install"):
            use()
    assert vk.validate(vk.add, vk.Spec((), "int8"), 1)
    vk.synchronize()


@pytest.mark.parametrize("loader", ["libvulkan-absent.so.1", ctypes.util.find_library("m")])
def test_no_loader(tmp_path, loader):
    call(assert_no_device, env={"XDG_CACHE_HOME": tmp_path}, loader=loader)


def test_no_driver(tmp_path):
    env = {"VK_DRIVER_FILES": tmp_path / "absent.json", "VK_ADD_DRIVER_FILES": None}
    call(assert_no_device, env=env | {"XDG_CACHE_HOME": tmp_path})


def test_with_nests_and_unwinds(lavapipe, swiftshader):
    with lavapipe:
        with pytest.raises(KeyError), swiftshader:
            raise KeyError
        with swiftshader, swiftshader:
            x = vk.asarray([1])
        assert vk.default_device() is lavapipe
        assert x.device is (x + [2]).device is swiftshader  # noqa: RUF005


def test_with_is_per_thread(lavapipe, swiftshader):
    together = threading.Barrier(2)

    def chosen(device):
        with device:
            together.wait()
            found = vk.asarray([1]).device
            together.wait()
        return found

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(chosen, [lavapipe, swiftshader])) == [lavapipe, swiftshader]


def test_with_is_per_task(lavapipe, swiftshader):
    async def chosen(device):
        with device:
            await asyncio.sleep(0)
            found = vk.asarray([1]).device
            await asyncio.sleep(0)
        return found

    async def both():
        return await asyncio.gather(chosen(lavapipe), chosen(swiftshader))

    assert asyncio.run(both()) == [lavapipe, swiftshader]


def test_two_devices_in_one_process(lavapipe, swiftshader):
    compiled, x, expected = vk.compile(zigzag), vk.asarray(SQUARE, device=lavapipe), SQUARE
    for device in (swiftshader, lavapipe, swiftshader):
        x, expected = compiled(x.to_device(device)), zigzag(expected)
        assert x.device is device
    assert_equal(x, expected)
    with pytest.raises(vk.ArgumentError, match="to_device"):
        x + x.to_device(lavapipe)
    stored, quant = np.int8([1, -2]), vk.Quant(0.5, 3)
    moved = vk.asarray(stored, quant=quant, device=lavapipe).to_device(swiftshader)
    assert_matches(moved, Quantized(stored, quant))


@isolated
def test_threads_that_start_together_find_and_open_one_device():
    together = threading.Barrier(8)

    def first_use(number):
        together.wait()
        return vk.asarray([number])

    with ThreadPoolExecutor(8) as threads:
        assert vk.concatenate(list(threads.map(first_use, range(8)))).tolist() == list(range(8))
