"""A compiled call equals the eager one in what the function finds by itself, too."""

import collections
import contextvars
import dataclasses
import functools
import gc
import random
import signal
import sys
import threading
import time
import timeit
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiled import dispatches, inputs, is_roomy
from costs import counted, memory_of

import vkops as vk
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


@dataclasses.dataclass
class Record:
    h: object


class Slots:
    __slots__ = ("h",)


class Layer:
    gain = 1

    def __call__(self, x):
        return x * self.gain * self.doubled

    @property
    def doubled(self):
        return 2 * getattr(self, "extra", 1)


def scope_of(source):
    modules = collections, contextvars, dataclasses, functools, threading, time, types, weakref
    named = {each.__name__: each for each in (*modules, Box, Layer, Record, Slots)}
    scope = {"__name__": "script", "np": np, "vk": vk, **named}
    exec(source.replace("; def ", "\ndef "), scope)
    return scope


# How to set up, what the function computes, and how to change what it reads to `new`.
READS = [
    ("g = old", "x * g", "g = new"),
    ("g = old; def helper(x): return x * g", "helper(x)", "g = new"),
    ("g = old; inner = vk.compile(lambda x: x * g)", "inner(x)", "g = new"),
    ("f = (lambda g: lambda x: x * g)(old)", "f(x)", "f.__closure__[0].cell_contents = new"),
    ("f = lambda x, g=old: x * g", "f(x)", "f.__defaults__ = (new,)"),
    ("f = lambda x: x * old", "f(x)", "f = lambda x, g=new: x * g"),
    ("f = functools.partial(vk.multiply, b=old)", "f(x)", "f.keywords['b'] = new"),
    ("o = Box(a=Box(b=old))", "x * o.a.b", "o.a.b = new"),
    ("o = Box(a=Box(b=old))", "x * o.a.b", "o.a = Box(b=new)"),
    ("o = Box(a1=old)", "x * getattr(o, f'a{x.ndim}')", "o.a1 = new"),
    ("o = Box()", "x * (o.a if hasattr(o, 'a') else old)", "o.a = new"),
    ("o = Record(old)", "x * dataclasses.astuple(o)[0]", "o.h = new"),
    ("o = Slots(); o.h = old", "x * o.h", "o.h = new"),
    ("o = type('L', (Layer,), {})(); type(o).gain = old", "o(x)", "type(o).gain = new"),
    ("o = Layer()", "o(x)", "o.gain = new"),
    ("o = Layer()", "o(x)", "o.extra = new"),
    ("o = types.ModuleType('settings'); o.g = old", "x * o.g", "o.g = new"),
    ("o = [0, {'a': (old,)}]", "x * o[1]['a'][0]", "o[1]['a'] = (new,)"),
    ("o = [old]", "x * sum(o)", "o.append(new)"),
    ("o = collections.UserDict(a=old)", "x * o['a']", "o['a'] = new"),
    ("o = collections.deque([old], 1)", "x * o[0]", "o.append(new)"),
    ("o = Box(a=old); r = weakref.ref(o)", "x * r().a", "o.a = new"),
    ("o = contextvars.ContextVar('o'); o.set(old)", "x * o.get()", "o.set(new)"),
    ("o = threading.local(); o.a = old", "x * o.a", "o.a = new"),
    ("g = old", "x * globals()['g']", "g = new"),
    ("o = np.array([int(old)])", "x * o", "o[0] = int(new)"),
    ("o = {int(old)}", "x * sum(o)", "o.add(int(new))"),
    ("o = vk.array([old, old])", "x * (o + 1)[1]", "o[1:] += new"),
    ("o = vk.array(old)", "x * int(o + 1)", "o += new"),
]


@cases("make", [int, vk.asarray])
@cases(("setup", "expression", "change"), READS)
def test_a_change_to_what_it_read_is_seen(setup, expression, change, make, traces):
    scope = scope_of("")
    scope["old"] = make(2)
    exec(setup.replace("; def ", "\ndef "), scope)
    function, x = eval(f"lambda x: {expression}", scope), vk.arange(3)
    compiled = vk.compile(function)
    for value in (3, 5, 7):
        first = compiled(x).tolist()
        count = len(traces)
        assert (compiled(x).tolist(), len(traces)) == (first, count)
        assert first == function(x).tolist()
        scope["new"] = make(value)
        exec(change, scope)


def test_what_it_did_not_read_may_change(traces):
    class Net:
        def __init__(self):
            self.w, self.losses, self.data = vk.ones(2), [], np.zeros(10**7)

        @vk.compile
        def forward(self, x):
            return x * self.w if hasattr(self, "w") else x

    net = Net()
    for step in range(10):
        net.losses.append(net.forward(vk.ones(2)))
        net.data[step] = 1
    assert len(traces) == 1


@cases("update", ["self.w -= 1", "self.w = self.w - 1"])
def test_weights_that_change_between_calls_become_inputs(traces, update):
    net = Box(w=vk.zeros(2))
    forward = vk.compile(lambda x: x + net.w * 2)
    for step in range(10):
        assert forward(vk.ones(2)).tolist() == [1 - 2 * step] * 2
        exec(update, {"self": net})
    assert len(traces) == 2


def test_each_setting_keeps_its_trace(traces):
    net = Box(training=True)
    forward = vk.compile(lambda x: x * 2 if net.training else x + 2)
    for step in range(10):
        net.training = step % 2 == 0
        assert forward(vk.ones(1)).item() == 2 + step % 2
    assert len(traces) == 2


WRITES = {
    "o.h = o.h + x": 2,
    "o.h += x": 1,
    "o.h[1:] += x[1:]; o.h[0] = 7": 1,
    "o.h = o.h + x if hasattr(o, 'new') else x; o.new = True": 3,
    "o.last = x; o.h = o.h + o.last": 3,
    "o.h, o.before = o.h + x, o.h": 3,
    "o.pair = (o.pair[1], o.pair[0] + x)": 3,
    "o.items[0] = o.items[0] + x": 2,
    "o.items = [each + x for each in o.items]": 2,
    "o.items.reverse(); o.items[0] += x": 3,
    "o.table['h'] = o.table['h'] * 2 + x": 2,
    "o.record = Record(o.record.h + x)": 2,
    "o.slots.h = o.slots.h + x": 2,
    "o.made = vk.zeros(2, 'int32') if o.made is None else o.made; o.made += x": 3,
    "o.made = o.made or Box(h=x * 0); o.made.h += x": 2,
    "o.recent.append(o.h + x); o.h += 1": 3,
    "o.turn = 1 - o.turn; o.h += x * o.turn": 3,
    "global g; g = g + x": 2,
    "x += o.h; o.h = x[::-1]": None,
    "o.items.append(x + 1)": None,
    "o.turn += 1; o.h += o.turn": None,
    "o.made = Box(h=x + 1)": None,
    "o.array += 1; o.h += o.array": None,
    "o.h += int(o.rng.integers(99)) + o.random.randrange(99)": None,
}


def world(statement):
    scope = scope_of(f"def step(x):\n    {statement}\n    return o.h * 2")
    h, slots = lambda: vk.asarray([1, 2]), Slots()
    slots.h, scope["g"] = h(), h()
    scope["o"] = Box(h=h(), pair=(h(), h()), items=[h(), h()], table={"h": h()}, record=Record(h()))
    vars(scope["o"]).update(slots=slots, made=None, turn=0, recent=collections.deque([h()], 1))
    vars(scope["o"]).update(array=np.int32([0, 0]), rng=np.random.default_rng(0))
    scope["o"].random = random.Random(0)
    return scope


def contents(value):
    if isinstance(value, vk.Tensor | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | collections.deque):
        return [*map(contents, value)]
    if isinstance(value, dict):
        return {name: contents(each) for name, each in value.items()}
    if isinstance(value, np.random.Generator | random.Random):
        return getattr(value, "getstate", lambda: value.bit_generator.state)()
    if isinstance(value, Box | Record | Slots):
        return contents(getattr(value, "__dict__", None) or value.h)
    return value


def state_of(scope):
    return contents([scope["o"], scope["g"]])


@cases(("statement", "most_traces"), WRITES.items())
def test_what_it_writes_stays_written(statement, most_traces, traces):
    eager, traced = world(statement), world(statement)
    compiled = vk.compile(traced["step"])
    with warnings.catch_warnings(action="error" if most_traces else "ignore"):
        for step in range(8):
            x, y = vk.asarray([step, 10]), vk.asarray([step, 10])
            assert compiled(x).tolist() == eager["step"](y).tolist()
            assert (state_of(traced), x.tolist()) == (state_of(eager), y.tolist())
    assert len(traces) <= (most_traces or 8)


@cases("statement", WRITES)
def test_looking_inside_or_failing_changes_nothing(statement):
    scope, x = world(statement), vk.asarray([3, 4])
    before, compiled = state_of(scope), vk.compile(scope["step"])
    for look in (compiled.explain, compiled.profile, compiled.memory):
        look(x)
    assert vk.validate(scope["step"], x)
    with pytest.raises(vk.ShapeError):
        vk.compile(lambda x: scope["step"](x) + vk.ones(5))(x)
    assert (state_of(scope), x.tolist()) == (before, [3, 4])
    eager = world(statement)
    assert compiled(x).tolist() == eager["step"](vk.asarray([3, 4])).tolist()
    assert state_of(scope) == state_of(eager)


def test_a_variable_of_a_closure():
    total = vk.asarray(0)

    @vk.compile
    def add(x):
        nonlocal total
        total = total + x

    for _ in range(4):
        add(vk.asarray(2))
    assert total.item() == 8


def test_a_tensor_that_it_leaves_in_a_cache_gets_its_values(traces):
    @functools.cache
    def cell():
        return []

    compiled = vk.compile(lambda x: cell().append(x + 1))
    for step in range(3):
        compiled(vk.asarray([step]))
    assert [each.item() for each in cell()] == [1, 2, 3]


def test_two_places_that_part_company():
    start = vk.ones(2)
    net = Box(first=start, h=start)

    @vk.compile
    def step():
        net.h = net.h + net.first

    for _ in range(4):
        step()
    net.h = start
    step()
    step()
    assert (net.h.tolist(), start.tolist()) == ([3, 3], [1, 1])


def test_views_at_other_offsets_share_a_trace(traces):
    data, total = vk.arange(40).reshape(4, 10), vk.zeros(4, "int32")
    add = vk.compile(lambda total, column: total.__iadd__(column * 2))
    for column in data.T:
        add(total, column)
    assert (total.tolist(), len(traces)) == ((data.sum(1) * 2).tolist(), 2)
    for column in data.T[:3]:
        add(column, total)
    assert data[0, :4].tolist() == [180, 181, 182, 3]


def test_a_value_that_keeps_changing_is_named_once():
    net = Box()
    by_state, by_argument = (
        vk.compile(lambda x: x * net.count),
        vk.compile(lambda x, step: x + step),
    )
    with pytest.warns(vk.PerformanceWarning) as caught:  # noqa: PT031
        for net.count in range(20):
            by_state(vk.ones(1))
            by_argument(vk.ones(1), net.count)
    causes = [str(each.message).split(", as ")[1].split(" keeps")[0] for each in caught]
    assert (causes, {each.filename for each in caught}) == (["net.count", "step"], {__file__})


def test_a_view_that_keeps_changing_gets_its_own_cure():
    x, backwards = vk.ones((9, 4)), vk.compile(lambda row: row[::-1])
    with pytest.warns(vk.PerformanceWarning, match="the view row keeps changing.*return no view"):
        list(map(backwards, x))


def test_the_check_of_200_tensors_is_quick():
    class Net:
        def __init__(self):
            self.layers = [Box(w=vk.ones(2), b=vk.ones(2)) for _ in range(100)]

        @vk.compile
        def forward(self, x):
            return x + sum(layer.w * layer.b for layer in self.layers)

    net, x = Net(), vk.ones(2)
    net.forward(x)
    ((trace,),) = Net.forward._traces._traces.values()

    def check():
        assert trace.guard(Net.forward._function, net) == []

    def merely_look():
        return [(layer.w.shape, layer.b.shape) for layer in net.layers]

    # Beside a plain loop, as machines differ.
    times = [[timeit.timeit(each, number=1) for each in (check, merely_look)] for _ in range(2000)]
    checking, looking = np.min(times, axis=0)
    assert checking < 2.5 * looking


def test_an_object_that_refers_to_itself_is_freed():
    net = Box(w=vk.ones(2))
    net.child = Box(parent=net)
    compiled, living = vk.compile(lambda x, net: x * net.child.parent.w), weakref.ref(net)
    compiled(vk.ones(2), net)
    del net
    gc.collect()
    assert (living(), len(compiled._traces)) == (None, 0)


def test_another_tracer_goes_on_working():
    heard, previous = [], sys.gettrace()
    sys.settrace(tracer := lambda frame, *_: heard.append(frame.f_code.co_name))
    try:
        vk.compile(Layer())(vk.ones(1))
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(previous)
    assert "doubled" in heard


@cases("statement", ["o.h += 1", "o.h[...] = o.h + 1", "o.h = o.h + 1"])
def test_threads_lose_and_repeat_no_update(lavapipe, statement):
    scope = scope_of(f"o = Box(h=vk.zeros(1)); def step(x):\n    {statement}\n    time.sleep(0.2)")
    compiled, x = vk.compile(scope["step"]), vk.ones(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [compiled(x) for _ in range(5)], range(4)))
    assert scope["o"].h.item() == 20


@cases("statement", ["h += 1", "h[...] = h + 1"])
def test_another_threads_write_during_a_trace_happens_once(statement):
    h, seen = vk.zeros(1), []

    def other(h=h):
        seen.append(h.item())
        h += 100

    @functools.cache
    def meanwhile():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(other).result()

    compiled = vk.compile(lambda: exec(statement, {"h": h}) or meanwhile())
    for _ in range(3):
        compiled()
    assert (h.item(), seen) == (103, [0])


def test_what_another_thread_appends_during_a_trace_is_not_repeated():
    log, jobs = [], ThreadPoolExecutor(1)
    once = functools.cache(lambda: jobs.submit(log.append, "other").result())
    compiled = vk.compile(lambda x: once() or x + len(log))
    with jobs:
        assert compiled(vk.ones(1)).item() == 2
        log.clear()
        assert (compiled(vk.ones(1)).item(), log) == (1, [])


def test_ctrl_c_leaves_all_writes_or_none():
    state, x, y = Box(count=vk.zeros(1)), vk.zeros(4), vk.zeros(4)

    @vk.compile
    def step():
        x[0] += 1
        y[...] += 1
        state.count = state.count + 1

    for _ in range(3):
        step()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # Python drops an interrupt that comes in one of its callbacks
    try:
        for attempt in range(300):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                signal.setitimer(signal.ITIMER_REAL, 2e-4 + attempt * 7e-6)
                for _ in range(10**5):
                    step()
            assert x[0].item() == y[3].item() == state.count.item()
    finally:
        gc.enable()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Adam:
    def __init__(self, weights):
        self.weights, self.step = weights, vk.zeros((), "float32")
        self.means, self.squares = ([*map(vk.zeros_like, weights)] for _ in range(2))

    def update(self, gradients):
        self.step += 1
        first, second = 1 - 0.9**self.step, 1 - 0.999**self.step
        for p, g, m, v in zip(self.weights, gradients, self.means, self.squares, strict=True):
            m *= 0.9
            m += 0.1 * g
            v *= 0.999
            v += 0.001 * g * g
            p -= 0.01 * ((m / first) / (vk.sqrt(v / second) + 1e-8) + 0.1 * p)


@cases("dtype", ["float32", "float16"])
def test_a_step_of_adam_is_one_dispatch_for_a_tensor_and_in_place(device, dtype):
    shapes = (7, 33), (300, 100), 5
    eager, traced = (Adam(inputs(*shapes, dtype=dtype)) for _ in range(2))
    compiled, gradients = vk.compile(traced.update), inputs(*shapes, dtype=dtype, seed=1)
    state = [*traced.weights, *traced.means, *traced.squares]
    where = [*map(memory_of, state)]
    for _ in range(3):
        eager.update(gradients)
        with counted() as costs:
            compiled(gradients)
    assert_matches(state, [*eager.weights, *eager.means, *eager.squares], bitwise=True)
    if is_roomy(device):
        assert costs.dispatches <= len(shapes) + 2  # the step's two corrections are shared
        assert [*map(memory_of, state)] == where


@cases("size", [3, 4099])
def test_a_chain_has_outputs_of_any_widths(driver, size):
    def stages(x):
        flags = x > 0
        small = (x * flags).astype("int8")
        half = (small * x).astype("float16")
        return half + x, half, small, flags

    assert dispatches(stages, *inputs(size)) == 1


def test_a_chain_that_reads_only_the_start_of_an_output(driver):
    assert dispatches(lambda x: ((y := x + 1) - y[0], y), *inputs((4, 6))) == 2
