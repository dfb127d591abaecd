"""Layouts compose with each other, and the op that reads one does so in place."""

import math

import numpy as np
import pytest
from compiled import dispatches, inputs, is_roomy
from hypothesis import given, settings
from hypothesis import strategies as st

import vkops as vk
from vkops._kernels.index_map import IndexMap, composed
from vkops._kernels.layout.codes import Border

LAYOUTS = {
    "slice": lambda x: x[1:-1, 4:-4],
    "steps": lambda x: x[::3, 1::2],
    "transpose": lambda x: x.T,
    "flip": lambda x: vk.flip(x, 1),
    "broadcast": lambda x: vk.broadcast_to(x[:, :1], (3, *x.shape)),
    "pad": lambda x: vk.pad(x, ((1, 2), (16, 16)), constant_values=3),
    "ragged pad": lambda x: vk.pad(x, 1)[::-1, 1:],
    "blocks": lambda x: x.reshape(6, 2, 4, 8).transpose(2, 0, 1, 3)[1:],
}


def stencil(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_folds_into_steps_and_reductions(lavapipe, layout, dtype):
    (x,) = inputs((12, 32), dtype=dtype)
    assert dispatches(lambda x: +layout(x), x) == 1
    assert dispatches(lambda x: layout(x) * 3, x) == 1
    assert dispatches(lambda x: layout(x).sum(-1), x) == 1


@pytest.mark.parametrize("shape", [(9, 11), (130, 258)])
def test_a_stencil_is_one_dispatch(device, shape):
    (u,) = inputs(shape)
    expected = 1 if is_roomy(device) else 3
    assert dispatches(stencil, u) <= expected
    assert dispatches(lambda u: stencil(vk.pad(u, 1)), u) <= expected + (not is_roomy(device))


def test_layouts_that_cancel_out_take_no_dispatch(driver):
    (x,) = inputs((300, 200))
    assert dispatches(lambda x: x.T.T, x) == 0
    assert dispatches(lambda x: +vk.pad(x, 2)[2:-2, 2:-2], x) == 0
    assert dispatches(lambda x: x.T.T.copy(), x) == 1


def test_borders_of_different_values_stay_apart(driver):
    (x,) = inputs((4, 5))
    assert dispatches(lambda x: vk.pad(vk.pad(x, 1), 2), x) == 1
    assert dispatches(lambda x: vk.pad(vk.pad(x, 1), 2, constant_values=1), x) == 2
    assert dispatches(lambda x: vk.pad(x, 2, "reflect") + 1, x) == 2


def test_a_large_transpose_keeps_its_own_kernel(driver):
    (x,) = inputs((256, 256))
    assert dispatches(lambda x: x + x.T, x) == 2
    assert dispatches(lambda x: x.T[1:].copy(), x) == 1


def test_a_layout_that_is_stored_anyway_is_read_from_there(driver):
    def both(x):
        return (y := vk.tile(x, 2)), y + 1

    (x,) = inputs((8, 8))
    assert dispatches(both, x) == 2
    assert [each.op for each in vk.compile(both).explain(x)][1] == "add"


def addresses(index_map):
    """Where each element comes from, and -1 in a border."""
    found = np.full(index_map.shape, index_map.offset)
    inside = np.ones(index_map.shape, bool)
    for axis, along in zip(index_map.axes, np.indices(index_map.shape), strict=True):
        found += (along - axis.before) * axis.stride
        inside &= (axis.before <= along) & (along < axis.size - axis.after)
    return np.where(inside, found, -1)


@st.composite
def maps_of(draw, size):
    shape = []
    for _ in range(2):
        left = size // math.prod(shape)
        shape.append(draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
    index_map = IndexMap.dense([*shape, size // math.prod(shape)])
    index_map = index_map.transposed(draw(st.permutations(range(3))))
    kept = [range(size)[draw(st.slices(size))] or range(size) for size in index_map.shape]
    widths = st.lists(st.tuples(*[st.sampled_from([0, 0, 1, 2])] * 2), min_size=3, max_size=3)
    index_map = index_map.sliced(kept)
    return index_map.padded(draw(widths), Border.CONSTANT) if draw(st.booleans()) else index_map


@settings(max_examples=500)
@given(st.data())
def test_a_composed_map_reads_what_the_two_do(data):
    inner = data.draw(maps_of(120))
    outer = data.draw(maps_of(inner.size))
    if both := composed(outer, inner):
        expected = np.append(addresses(inner).ravel(), -1)[addresses(outer)]
        np.testing.assert_array_equal(addresses(both), expected)


@pytest.mark.lavapipe_only
def test_views_that_would_be_slow_to_read_are_copied_first(lavapipe):
    (a,), (image,) = inputs((257, 257)), inputs((200, 203), dtype="uint8")
    assert dispatches(lambda a: a[1:, 1:] @ a[:256, :256].copy(), a) == 3
    assert dispatches(lambda a: a[:1, 1:] @ a[1:, 1:], a) == 1
    assert dispatches(lambda x: x[1:, 1:] + 1, image) == 2
    assert dispatches(lambda x: (x * x).sum(1), image) == 2
