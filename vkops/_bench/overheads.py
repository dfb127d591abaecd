"""What is not an op's own work: copies, transfers, and the fixed cost of a call."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

import vkops as vk
from vkops._bench.case import Timing, measure
from vkops._dtypes import Array
from vkops._runtime.device import Device
from vkops.testing import assert_matches

RECORDING = "record one cached add"
SUSTAINED = "run one small add"
IN_GRAPH = "one small dispatch in a compiled function"
SMALL = 1024  # elements, so few that the fixed cost is all
_GRAPH_ADDS = 512
_UNWAITED_CALLS = 24  # few enough that recording them never waits for the device


def random_bytes(nbytes: int) -> Array:
    return np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)


def small_operands(size: int = SMALL) -> tuple[Array, Array]:
    a, b = np.random.default_rng(0).standard_normal((2, size), np.float32)
    return a, b


def device_copy(device: Device, nbytes: int, budget: float) -> Timing:
    """The quicker of the driver's copy and a kernel's, as either may miss the limit."""
    data = random_bytes(nbytes)
    source, target = (vk.asarray(array, device=device) for array in (data, np.zeros_like(data)))
    regions = [tensor._storage.memory.region.part(0, nbytes) for tensor in (source, target)]
    copy = device._backend.stream.copy
    timing, _ = measure(lambda: copy(regions[0], regions[1], False), budget, device.synchronize)
    by_kernel, result = measure(source.copy, budget, device.synchronize)
    assert_matches([target, result], [data, data])
    return min(timing, by_kernel, key=lambda each: each.seconds)


def upload(nbytes: int, budget: float) -> Timing:
    data = random_bytes(nbytes)
    timing, tensor = measure(lambda: vk.asarray(data), budget, vk.synchronize)
    assert_matches(tensor, data)
    return timing


def readback(nbytes: int, budget: float) -> Timing:
    data = random_bytes(nbytes)
    timing, array = measure(vk.asarray(data).numpy, budget)
    assert_matches(array, data)
    return timing


def recording(budget: float) -> Timing:
    """The host's part of an op whose plan is cached. The device's part is left out."""
    a, b = small_operands()
    x, y = vk.asarray(a), vk.asarray(b)
    samples: list[float] = []
    result, end = vk.add(x, y), perf_counter() + budget
    while len(samples) < 3 or perf_counter() < end:
        vk.synchronize()
        start = perf_counter()
        for _ in range(_UNWAITED_CALLS):
            result = vk.add(x, y)
        samples.append((perf_counter() - start) / _UNWAITED_CALLS)
    assert_matches(result, a + b)
    return Timing.of(samples)


def sustained(budget: float) -> Timing:
    """One op among many, with submitting them and the device's part."""
    a, b = small_operands()
    x, y = vk.asarray(a), vk.asarray(b)
    timing, result = measure(lambda: vk.add(x, y), budget, vk.synchronize)
    assert_matches(result, a + b)
    return timing


def in_graph(budget: float) -> Timing:
    """One of many dispatches that each wait for the one before. Each is a few fused adds."""

    def adds(x: Any, y: Any) -> Any:
        return sum([y] * _GRAPH_ADDS, x)

    a, b = small_operands()
    compiled, x, y = vk.compile(adds), vk.asarray(a), vk.asarray(b)
    timing, result = measure(lambda: compiled(x, y), budget, vk.synchronize)
    assert_matches(result, adds(a, b))
    return replace(timing, seconds=timing.seconds / len(compiled.explain(x, y)))


def round_trip(budget: float) -> Timing:
    a, b = small_operands()
    compiled, x, y = vk.compile(vk.add), vk.asarray(a), vk.asarray(b)

    def call_and_wait() -> vk.Tensor:
        result = compiled(x, y)
        vk.synchronize()
        return result

    timing, result = measure(call_and_wait, budget)
    assert_matches(result, a + b)
    return timing


TRANSFERS: dict[str, Callable[[int, float], Timing]] = {"upload": upload, "readback": readback}
LATENCIES: dict[str, Callable[[float], Timing]] = {
    RECORDING: recording,
    SUSTAINED: sustained,
    IN_GRAPH: in_graph,
    "call a compiled add and wait": round_trip,
}
