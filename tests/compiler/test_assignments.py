"""Assignments inside compiled functions."""

import numpy as np
import pytest
from costs import memory_of

import vkops as vk


def ops(compiled, *args):
    return [each.shader.split("/")[1].split("-")[0] for each in compiled.explain(*args)]


def test_a_cache_is_updated_in_place_and_traced_once(device, traces):
    @vk.compile
    def step(cache, keys, position):
        cache[:, position] = keys
        return cache.sum(axis=(0, 2))

    cache, keys = vk.zeros((2, 4, 8)), vk.ones((2, 8))
    memory = memory_of(cache)
    sums = [step(cache, keys * n, np.array(n)) for n in range(4)]
    assert [each.tolist() for each in sums[1::2]] == [[0, 16, 0, 0], [0, 16, 32, 48]]
    assert cache[1, :, 7].tolist() == [0, 1, 2, 3]
    assert (len(traces), memory_of(cache)) == (1, memory)
    assert ops(step, cache, keys, np.array(0))[0] == "scatter"


def test_masks(lavapipe):
    @vk.compile
    def fill(x, values):
        x[x < 0] = values
        x[x > 8] = 0

    x = vk.asarray([-1, 2, -3, 9])
    fill(x, vk.asarray([5, 6]))
    assert x.tolist() == [5, 2, 6, 0]
    with pytest.raises(vk.ArgumentError, match=r"vk.where\(mask, x, y\)"):
        vk.compile(lambda x: x[x > 0])(x)


def test_arguments_may_share_memory(lavapipe):
    @vk.compile
    def bump(x, y):
        x[0] += y[0] + 1
        return x, y + 0

    x = vk.ones(3, "int32")
    first, old = bump(x, x.reshape(3))
    second, new = bump(x, x)
    second[1] = 9
    assert first is second is x
    assert [t.tolist() for t in (old, new, x)] == [[3, 1, 1], [7, 1, 1], [7, 9, 1]]
    assert bump(x, +x)[1].tolist() == [7, 9, 1]


def test_an_earlier_read_is_not_fused_past_an_assignment(lavapipe):
    @vk.compile
    def swap(x):
        old = x[0] * 2
        x[0] = x[1]
        return old + x[0]

    x = vk.arange(8).reshape(2, 4)
    assert swap(x).tolist() == [4, 7, 10, 13]
    assert x.tolist() == [[4, 5, 6, 7]] * 2
    assert swap._prepare((x,), {}).trace.executable.overwritten == [0]


@pytest.mark.parametrize("copies", [False, True])
def test_nor_past_an_assignment_to_what_turns_out_to_be_the_same(lavapipe, copies):
    def both(x):
        y = x.cumsum()
        before, z = 10**6 // y, y.copy() if copies else x.cumsum()
        z[0] = 9
        return before, before * z.cumsum()

    x = np.arange(3, 8) + copies
    assert [t.tolist() for t in vk.compile(both)(x)] == [a.tolist() for a in both(x)]


def test_a_copy_of_an_argument_is_assigned_to_alone(lavapipe):
    @vk.compile
    def both(x):
        y, z = +x, +x
        y[0], z[0] = 5, 5
        z[1] = 6
        x[:] = x + 1
        return y, z

    x = vk.zeros(3, "int32")
    assert [t.tolist() for t in (*both(x), x)] == [[5, 0, 0], [5, 6, 0], [1, 1, 1]]


def test_an_updated_copy_that_goes_back_is_never_made(lavapipe):
    @vk.compile
    def store(cache, at, row):
        new = cache.copy()
        new[at] = row
        cache[...] = new

    cache, arguments = vk.zeros((3, 2), "int32"), (np.int32([1]), np.int32([[4, 5]]))
    store(cache, *arguments)
    assert cache.tolist() == [[0, 0], [4, 5], [0, 0]]
    assert len(store.explain(cache, *arguments)) == 1


def test_tensors_in_lists_and_dicts_are_updated(lavapipe):
    @vk.compile
    def step(state):
        state["rows"][0][state["n"]] = 7
        state["rows"][1][...] = 0
        state["rows"][1][state["n"]] = 1
        state["n"] = state["n"] + 1

    first, second = vk.zeros(3, "int32"), vk.ones(3, "int32")
    state = {"rows": [first, second], "n": vk.asarray(0)}
    step(state)
    step(state)
    assert state["rows"][0] is first
    assert (first.tolist(), second.tolist(), state["n"].item()) == ([7, 7, 0], [0, 1, 0], 2)


def test_a_tensor_made_inside_starts_afresh_in_each_call(lavapipe):
    @vk.compile
    def make(x):
        constant, mixed = vk.zeros(2, "int32"), vk.zeros(2, "int32")
        constant[0] = 1
        mixed[x] += 1
        return constant, mixed

    for position in (0, 1, 1):
        constant, mixed = make(vk.asarray(position))
        assert (constant.tolist(), mixed.tolist()) == ([1, 0], [1 - position, position])
        constant[1] = 5


class Decoder:
    def __init__(self):
        self.cache = vk.zeros((40, 64), "int8")

    @vk.compile
    def write(self, position):
        self.cache[position] = 1

    @vk.compile
    def read(self, x):
        return vk.linear(x, self.cache)[0, :3]


def test_a_tensor_of_self_is_updated_and_read_anew(lavapipe, traces):
    decoder, x = Decoder(), vk.ones((40, 64), "int8")
    seen = [decoder.read(x).tolist()]
    for position in range(3):
        decoder.write(vk.asarray(position))
        seen.append(decoder.read(x).tolist())
    assert seen == [[0, 0, 0], [64, 0, 0], [64, 64, 0], [64, 64, 64]]
    decoder.cache[1] = 0
    assert (decoder.read(x).tolist(), len(traces)) == ([64, 0, 64], 3)
    decoder.cache = vk.zeros((40, 64), "int8")
    decoder.write(vk.asarray(1))
    assert decoder.read(x).tolist() == [0, 64, 0]


def test_a_closure_that_is_read_before_it_is_assigned_to(lavapipe, traces):
    h = vk.ones(2)

    @vk.compile
    def step(x):
        h[...] = h * 2 + x
        return h

    assert [step(vk.ones(2))[0].item() for _ in range(4)] == [3, 7, 15, 31]
    assert (h.tolist(), len(traces)) == ([31, 31], 2)


def test_a_tensor_in_an_object_is_updated(lavapipe):
    class State:
        def __init__(self):
            self.count, self.last = vk.zeros(2, "int32"), None

    @vk.compile
    def step(state, x, keeps):
        vk.add_at(state.count, x, 1)
        if keeps:
            state.last = x + 1

    state = State()
    for keeps in (False, False, True, True):
        step(state, vk.asarray([1]), keeps)
    assert (state.count.tolist(), state.last.tolist()) == ([0, 4], [2])


def test_assigning_to_a_constant_outdates_the_traces_that_read_it(lavapipe):
    w, n = vk.ones(2), vk.asarray(1)
    scaled = vk.compile(lambda x: x[:n] * (w * 2)[0])
    assert scaled(vk.ones(2)).tolist() == [2]
    w[0] = 4
    assert scaled(vk.ones(2)).tolist() == [8]
    n[...] = 2
    assert scaled(vk.ones(2)).tolist() == [8, 8]


def test_looking_inside_changes_nothing(lavapipe):
    x, kept = vk.zeros(2, "int32"), vk.zeros(2, "int32")

    @vk.compile
    def bump(x):
        x[0] += 1
        kept[0] += 1

    bump.explain(x), bump.memory(x), bump.profile(x)
    assert x.tolist() == kept.tolist() == [0, 0]
    vk.compile(lambda x: (bump(x), bump(x)))(x)
    assert x.tolist() == kept.tolist() == [2, 0]


def test_a_function_that_raises_changes_nothing(lavapipe):
    x, kept = vk.zeros(2), vk.zeros(2)

    def fail(x):
        x[0] = kept[0] = 1
        x[2] = 1

    with pytest.raises(IndexError):
        vk.compile(fail)(x)
    assert x.tolist() == kept.tolist() == [0, 0]


def test_an_assignment_that_could_not_reach_the_caller_is_refused(lavapipe):
    kept = vk.zeros(2)

    @vk.compile
    def fill(x):
        x[0] = 1
        return x + kept

    for call in (fill, lambda array: vk.compile(lambda: fill(array))()):
        with pytest.raises(vk.ArgumentError, match="cannot assign to an array"):
            call(np.zeros(2))
    assert [fill(vk.zeros(2)).tolist(), fill(kept).tolist()] == [[1, 0], [2, 0]]


def test_one_element_of_a_small_tensor_fills_a_row(lavapipe):
    def fill(x, values):
        x[0, :] = values[1]

    x = vk.zeros((3, 40))
    vk.compile(fill)(x, vk.asarray([2.0, 5.0]))
    assert x.sum(1).tolist() == [200, 0, 0]
