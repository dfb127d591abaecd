"""What tracing costs in time and in memory."""

import gc
import sys

import numpy as np
import pytest
from compiled import dispatches, inputs
from costs import memory_baseline

import vkops as vk
from vkops._capabilities import Trait
from vkops._compiler import executable


def in_use(device):
    gc.collect()
    return device.memory_stats().in_use


def python_calls(function):
    """A measure of time that no other process disturbs."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        function()
    finally:
        sys.setprofile(None)
    return calls


def stacked(count):
    return lambda x: vk.stack([x.T.T + i for i in range(count)])


def deep(count):
    def function(x):
        for i in range(count):
            x = vk.softmax(x * i)
        return x

    return function


@pytest.mark.parametrize("program", [stacked, deep])
def test_planning_grows_linearly(lavapipe, program):
    def calls(count):
        return python_calls(lambda: vk.compile(program(count)).memory(x))

    traits = lavapipe._capabilities.traits - {Trait.ADDRESSES}
    for device in (lavapipe, lavapipe._with(traits=traits)):
        with device:
            (x,) = inputs((4, 4))
            program(400)(x)
            short, long = calls(100), calls(400)
        assert long < 4.5 * short


class Momentum:
    velocity = 0

    def step(self, x):
        self.velocity = 0.9 * self.velocity + x
        return x - self.velocity


@pytest.mark.parametrize(
    "function", [lambda x: (x + 1, x * 2), lambda x: {"sum": x + 1}, Momentum().step]
)
def test_results_are_freed_without_the_garbage_collector(lavapipe, function):
    (x,), compiled = inputs((512, 512)), vk.compile(function)
    for _ in range(3):
        compiled(x)
    before = memory_baseline(lavapipe)
    gc.disable()
    try:
        for _ in range(4):
            compiled(x)
        assert lavapipe.memory_stats().in_use == before
    finally:
        gc.enable()


def test_like_layers_are_planned_once(lavapipe, monkeypatch):
    linked, link = [], executable.link_task
    monkeypatch.setattr(executable, "link_task", lambda *a, **k: linked.append(a) or link(*a, **k))
    x, *weights = inputs((3, 8), *[(8, 8)] * 6)

    def layers(x):
        for w in weights:
            x = vk.softmax(vk.relu(x @ w.T + 1) + x)
        return x

    assert len(vk.compile(layers).explain(x)) == 12
    assert len(linked) == 2


@pytest.mark.parametrize("upload", [vk.asarray, np.asarray])
def test_traces_share_their_constants(lavapipe, upload):
    w = upload(np.random.default_rng(0).standard_normal((512, 512), np.float32))
    before = memory_baseline(lavapipe)
    compiled = vk.compile(lambda x: x @ vk.multiply(w, 2).T)
    for length in range(1, 9):
        compiled.explain(*inputs((length, 512)))
    assert w.nbytes <= in_use(lavapipe) - before < 1.1 * w.nbytes
    compiled = None
    assert in_use(lavapipe) - before < 0.1 * w.nbytes


def test_an_array_that_changed_is_not_shared(lavapipe):
    w = np.ones(3, np.float32)
    compiled = vk.compile(lambda x: x.sum() * w)
    assert compiled(np.float32([1])).tolist() == [1, 1, 1]
    w[1] = 5
    assert compiled(np.float32([1, 0])).tolist() == [1, 5, 1]


@pytest.mark.parametrize(
    ("dtype", "widen", "count"),
    [
        ("float16", lambda w: w.astype("float32").T, 1),
        ("int8", lambda w: vk.dequantize(w.with_quant(vk.Quant(0.1))).T, 2),
        ("uint8", lambda w: vk.take(np.linspace(-1, 1, 256, dtype="f4"), w) * 2, 3),
    ],
)
def test_narrow_weights_stay_narrow(lavapipe, dtype, widen, count):
    (x,), (w,) = inputs((2, 512)), inputs((512, 512), dtype=dtype)
    assert dispatches(lambda x: x @ widen(w), x) == count
    before, compiled = memory_baseline(lavapipe), vk.compile(lambda x: x @ widen(w))
    compiled.explain(x)
    assert in_use(lavapipe) - before < 0.1 * w.nbytes


def test_widened_weights_have_values_in_the_trace_and_after_it(lavapipe):
    w, kept = vk.full((256, 256), 3, "float16"), []

    def function(x):
        kept.append(w.astype("float32"))
        return x * kept[0].max().item() + kept[0][0, 0]

    assert vk.compile(function)(np.float32([1])).tolist() == [6]
    assert vk.compile(lambda x: x + kept[0])(np.float32([1])).max().item() == 4
