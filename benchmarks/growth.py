"""Whether time and memory grow linearly: with a tensor's size, and with how many are alive."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

import vkops as vk
from vkops._bench.case import measure
from vkops._bench.overheads import small_operands
from vkops._bench.runner import Runner
from vkops.testing import assert_matches, reference

_ROW = 1024
_LIVE_COUNTS = (1_000, 10_000, 100_000)
_OPS: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda ops, x: ops.add(x, x),
    "transpose": lambda ops, x: ops.copy(ops.transpose(x)),
    "sum": lambda ops, x: ops.sum(x, axis=1),
}


@dataclass(frozen=True)
class Point:
    """Growth is linear where both figures, divided by `count`, stay level."""

    name: str
    count: int
    unit: str
    seconds: float
    reserved_bytes: int  # of device memory, operands included


def by_size(runner: Runner) -> Iterator[Point]:
    """At a tenth of the usual size, at it, and at ten times it or as near as a buffer allows."""
    device = runner.device
    largest = min(runner.nbytes * 10, device.limits.max_buffer_range, 2**30)
    for name, call in _OPS.items():
        for nbytes in (runner.nbytes // 10, runner.nbytes, largest):
            shape = (max(nbytes // 4 // _ROW, 1), _ROW)
            # Small whole numbers, whose sums are exact in any order.
            data = np.random.default_rng(0).integers(-9, 10, shape, np.int8).astype(np.float32)
            before = _reserved_when_idle(device)
            timed = functools.partial(call, vk, vk.asarray(data, device=device))
            timing, result = measure(timed, runner.budget, device.synchronize)
            reserved = device.memory_stats().reserved - before
            assert_matches(result, call(reference, data))
            del timed, result
            yield Point(f"{name} float32", data.size, "elements", timing.seconds, reserved)


def by_live_tensors(device: vk.Device) -> Iterator[Point]:
    a, b = small_operands(8)
    for count in _LIVE_COUNTS:
        before = _reserved_when_idle(device)
        x, y = vk.asarray(a, device=device), vk.asarray(b, device=device)
        vk.add(x, y)
        device.synchronize()
        start = perf_counter()
        alive = [vk.add(x, y) for _ in range(count)]
        device.synchronize()
        seconds = perf_counter() - start
        reserved = device.memory_stats().reserved - before
        assert_matches(alive[:: count // 10], [a + b] * 10)
        del alive, x, y
        yield Point("adds, all kept alive", count, "tensors", seconds, reserved)


def _reserved_when_idle(device: vk.Device) -> int:
    device.empty_cache()
    return device.memory_stats().reserved
