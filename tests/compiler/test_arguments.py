"""A compiled call equals the eager one, or raises, whatever its arguments are made of."""

import collections
import dataclasses
import decimal
import functools
import gc
import inspect
import math
import pickle
import threading
import types

import numpy as np
import pytest
from costs import memory_baseline

import vkops as vk

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize


@dataclasses.dataclass(frozen=True)
class Config:
    gain: object


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def read(self):
        return self.value


class Slotted:
    __slots__ = ("value",)


class Secretive(Box):
    def __reduce__(self):
        return Secretive, ()


class Options(dict):
    pass


class Net:
    def __init__(self, w):
        self.w = vk.asarray(w)

    @vk.compile
    def forward(self, x):
        """Scale x."""
        return x * self.w


@cases(
    ("first", "second", "read"),
    [
        (Config(2), Config(2.0), lambda c: c.gain),
        (
            Config(Config((True,))),
            Config(Config((1.0,))),
            lambda c: c.gain.gain[0] + c.gain.gain[0],
        ),
        (frozenset([2]), frozenset([2.0]), min),
        (0j, complex(-0.0, 0), lambda z: math.copysign(2, z.real)),
        (decimal.Decimal("1.0"), decimal.Decimal("1.00"), lambda d: len(str(d))),
        (range(0, 1), range(0, 3, 5), lambda r: r.step),
        ({Config(2): 0}, {Config(2.0): 0}, lambda d: next(iter(d)).gain),
        (collections.defaultdict(int), collections.defaultdict(float), lambda d: d[0] + 2),
    ],
)
def test_equal_values_that_act_differently(first, second, read, traces):
    x, compiled = vk.asarray(np.uint8([200])), vk.compile(lambda x, c: x * read(c))
    assert first == second
    values = [pickle.loads(pickle.dumps(each)) for each in (first, second, first, second)]
    results = [compiled(x, value).item() for value in values]
    assert results == [(x * read(value)).item() for value in values]
    assert (results[0] != results[1], len(traces)) == (True, 2)


@cases("kind", [Box, Slotted, Secretive, Options])
@cases("make", [float, vk.asarray, np.array, lambda n: np.ma.array([n])])
def test_an_attribute_that_is_replaced(kind, make, traces):
    compiled, p = vk.compile(lambda x, p: x * p.value), kind()
    for n in (2, 3, 4):
        p.value = make(n)
        assert [compiled(np.float32([10]), p).item() for _ in range(2)] == [10 * n] * 2
    assert len(traces) == (2 if make is vk.asarray else 3)  # a tensor that changes is an input


def test_state_at_any_depth(traces):
    inner = Box(value=np.float32([1]), lock=threading.Lock())
    inner.cycle = outer = Box(layers=[{"a": collections.deque([inner])}])
    compiled = vk.compile(lambda x, get: x * get())
    getters = [inner.read, functools.partial(lambda p: p.layers[0]["a"][0].value, outer)]
    for n in (2, 3):
        inner.value[0] = n
        assert [compiled(np.float32([10]), get).item() for get in getters * 2] == [10 * n] * 4
    assert len(traces) == 4


def test_an_objects_tensors_have_values_while_tracing():
    compiled = vk.compile(lambda x, p: x if p.on else -x)
    assert compiled(np.int8([1]), Box(on=vk.asarray(False))).item() == -1


@cases("kind", [dict, collections.OrderedDict, Options])
@cases("inlined", [False, True])
def test_changes_to_lists_and_dicts_reach_the_caller(kind, inlined, traces):
    def step(state, x):
        state["h"] = state["h"] + x
        state["recent"].append(state["h"])
        del state["recent"][0]
        state.pop("once", None)
        return state

    compiled = vk.compile(step)
    if inlined:
        compiled = vk.compile(lambda state, x, inner=compiled: inner(state, np.int32([2])))
    recent, table = [vk.asarray([0])], np.int32([7])
    state = kind(h=vk.asarray([1]), recent=recent, table=table, once=None)
    for n in range(1, 6):
        assert compiled(state, vk.asarray([2])) is state
        assert (state["h"].item(), [each.item() for each in recent]) == (1 + 2 * n, [1 + 2 * n])
    assert list(state) == ["h", "recent", "table"]
    assert (state["recent"] is recent, state["table"] is table, len(traces)) == (True, True, 2)


def test_explain_changes_no_dict():
    state = {"h": vk.asarray([1])}
    assert len(vk.compile(lambda state: state.update(h=state["h"] + 1)).explain(state)) == 1
    assert state["h"].item() == 1


def test_changes_to_objects_reach_the_caller():
    @vk.compile
    def step(p, x):
        p.h, p.count = p.h + x, p.count + 1
        return p.h * 2

    p = Box(h=vk.asarray([1]), count=0)
    assert [step(p, np.int32([2])).item() for _ in range(3)] == [6, 10, 14]
    p.count = 0
    assert (step(p, np.int32([2])).item(), p.h.item(), p.count) == (18, 9, 1)


@cases(
    ("make", "draw"),
    [
        (lambda: np.random.default_rng(0), lambda rng: int(rng.integers(1000))),
        (lambda: iter([1, 2, 3]), next),
        (lambda: (n for n in range(3)), next),
    ],
)
def test_sources_of_new_values(make, draw):
    compiled, source, twin = vk.compile(lambda x, source: x + draw(source)), make(), make()
    for _ in range(3):
        assert compiled(np.int32([0]), source).item() == draw(twin)


def test_one_thing_passed_twice():
    def add_to_first(a, b):
        a[0] = a[0] + 1
        return b[0]

    compiled, same = vk.compile(add_to_first), [vk.asarray(1)]
    assert [compiled(same, same).item(), compiled([vk.asarray(1)], [same[0]]).item()] == [2, 2]
    compiled, x = vk.compile(lambda a, b: a + (a is b)), vk.asarray(1)
    assert [compiled(x, x).item(), compiled(x, vk.asarray(1)).item()] == [2, 1]


def test_changes_that_cannot_be_repeated_are_refused():
    with pytest.raises(vk.ArgumentError, match="cannot set attributes of a Options"):
        vk.compile(lambda options: setattr(options, "n", 1))(Options())
    p = Box(items=[])
    with pytest.raises(vk.ArgumentError, match="one way only"):
        vk.compile(lambda p, items: items.append(len(p.items)))(p, p.items)


def test_results_may_be_objects(traces):
    compiled = vk.compile(lambda x: Config(types.SimpleNamespace(y=[x + 1])))
    results = [compiled(np.int32([n])) for n in range(3)]
    assert ([each.gain.y[0].item() for each in results], len(traces)) == ([1, 2, 3], 1)


def test_a_compiled_method_is_a_bound_method():
    net, x = Net([2]), np.int32([1])
    assert [dispatch.op for dispatch in net.forward.explain(x)] == ["multiply"]
    assert net.forward.explain(net, x) == Net.forward.explain(net, x) == net.forward.explain(x)
    assert (len(net.forward.profile(x)), net.forward.memory(x=x).arena_bytes) == (1, 0)
    assert (net.forward.__name__, net.forward.__doc__) == ("forward", "Scale x.")
    assert (str(inspect.signature(net.forward)), net.forward) == ("(x)", net.forward)
    assert pickle.loads(pickle.dumps(net.forward))(x).item() == 2


@cases("use", ["self", "argument", "replaced"])
def test_dropped_objects_free_their_tensors(lavapipe, use):
    scale, x, kept = vk.compile(lambda x, p: x * p.w), vk.asarray(np.float32(1)), Box()
    before = memory_baseline(lavapipe)
    for _ in range(10):
        net = Net(np.ones(2**20, np.float32))
        if use == "replaced":
            kept.w, net = net.w, kept
        net.forward(x) if use == "self" else scale(x, net)
    del net, kept
    gc.collect()
    vk.synchronize()
    assert lavapipe.memory_stats().in_use - before < 2**20
