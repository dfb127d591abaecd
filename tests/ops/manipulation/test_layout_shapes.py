"""Random shapes and arguments, against the references and NumPy."""

import harness
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from layout_inputs import WIDTHS, check, noise

import vkops as vk
from vkops.testing import assert_matches

SIZES = st.sampled_from([2, 3, 1, 4, 5, 8, 17, 2, 3, 0])
LAYOUTS = st.sampled_from(["NHWC", "NCHW"])
DTYPES = st.sampled_from(WIDTHS)
PAIRS = st.tuples(st.integers(0, 6), st.integers(0, 6))
BLOCKS = st.integers(1, 3)


def shapes(least=0, most=4):
    return st.lists(SIZES, min_size=least, max_size=most).map(tuple)


def arrays(least=0, most=4):
    return st.builds(noise, shapes(least, most), DTYPES)


def image(layout, dtype, n, h, w, c):
    return noise((n, h, w, c) if layout == "NHWC" else (n, c, h, w), dtype)


@given(arrays(most=5), st.data())
def test_transpose(lavapipe, x, data):
    check(lavapipe, "transpose", x, data.draw(st.permutations(range(x.ndim))))


@settings(max_examples=20)
@given(
    st.tuples(*[st.sampled_from([31, 3, 16, 33, 64, 65, 129])] * 2),
    st.sampled_from([1, 2, 3, 4, 6, 8]),
)
def test_transpose_around_tile_edges(lavapipe, sides, channels):
    check(lavapipe, "swapaxes", noise((2, *sides, channels), "uint8"), 1, 2)


@settings(max_examples=10)
@given(arrays(2), st.data())
def test_moveaxis(lavapipe, x, data):
    source, destination = (data.draw(st.permutations(range(-x.ndim, 0)))[:2] for _ in range(2))
    check(lavapipe, "moveaxis", x, source, destination)


@given(
    arrays(most=3), st.sampled_from(["constant", "edge", "reflect", "symmetric", "wrap"]), st.data()
)
def test_pad(lavapipe, x, mode, data):
    widths = [data.draw(st.just((0, 0)) | PAIRS) for _ in x.shape]
    mode = mode if x.size else "constant"
    check(lavapipe, "pad", x, widths, mode, 7 if mode == "constant" else None)


@settings(max_examples=20)
@given(LAYOUTS, DTYPES, shapes(4, 4), BLOCKS, st.sampled_from(["DCR", "CRD"]))
def test_depth_ops(lavapipe, layout, dtype, shape, block, mode):
    n, h, w, c = shape
    deep = image(layout, dtype, n, h, w, c * block**2)
    wide = check(lavapipe, "depth_to_space", deep, block, layout=layout, mode=mode)
    back = check(lavapipe, "space_to_depth", wide.numpy(), block, layout=layout)
    if mode == "DCR":
        assert_matches(back, deep, bitwise=True)


@settings(max_examples=20)
@given(LAYOUTS, DTYPES, shapes(4, 4), st.tuples(BLOCKS, BLOCKS), PAIRS)
def test_batch_ops(lavapipe, layout, dtype, shape, block, before):
    x = image(layout, dtype, *shape)
    margins = [(b, -(b + size) % k) for b, size, k in zip(before, shape[1:3], block, strict=True)]
    batched = check(lavapipe, "space_to_batch", x, block, margins, layout=layout)
    back = check(lavapipe, "batch_to_space", batched.numpy(), block, margins, layout=layout)
    assert_matches(back, x, bitwise=True)


@settings(max_examples=15)
@given(arrays(most=3), st.lists(st.sampled_from([2, 1, 3, 5, 0]), max_size=4))
def test_tile(lavapipe, x, reps):
    check(lavapipe, "tile", x, reps)


@settings(max_examples=15)
@given(shapes(), DTYPES, st.data())
def test_broadcast_to(lavapipe, shape, dtype, data):
    own = [data.draw(st.sampled_from([1, size])) for size in shape[data.draw(st.integers(0, 1)) :]]
    check(lavapipe, "broadcast_to", noise(own, dtype), shape)


@settings(max_examples=10)
@given(arrays(1), st.lists(st.integers(-6, 20), max_size=3), st.data())
def test_split(lavapipe, x, cuts, data):
    check(lavapipe, "split", x, cuts, data.draw(st.integers(-x.ndim, x.ndim - 1)))


@settings(max_examples=50)
@given(shapes(0, 2), shapes(0, 1), st.lists(SIZES, min_size=1, max_size=8), DTYPES)
def test_concatenate(lavapipe, outer, inner, sizes, dtype):
    parts = [noise((*outer, size, *inner), dtype, seed) for seed, size in enumerate(sizes)]
    check(lavapipe, "concatenate", parts, len(outer))


@given(shapes(0, 3), st.integers(1, 5), DTYPES, st.data())
def test_stack(lavapipe, shape, count, dtype, data):
    parts = [noise(shape, dtype, seed) for seed in range(count)]
    check(lavapipe, "stack", parts, data.draw(st.integers(-len(shape) - 1, len(shape))))


@given(arrays(1, 3).filter(np.size), shapes(0, 2), st.data())
def test_take(lavapipe, x, picks, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    size, mode = (
        x.size if axis is None else x.shape[axis],
        data.draw(st.sampled_from(["raise", "clip", "wrap"])),
    )
    reach = size if mode == "raise" else 20
    indices = np.asarray(noise(picks, "int32") % (2 * reach) - reach)
    check(lavapipe, "take", x, indices, axis, mode=mode)


@given(arrays(1, 4).filter(np.size), shapes(0, 2), st.data())
def test_gather_nd(lavapipe, x, picks, data):
    depth = data.draw(st.integers(1, x.ndim))
    sizes = np.int32(x.shape[:depth])
    check(lavapipe, "gather_nd", x, noise((*picks, depth), "int32") % (2 * sizes) - sizes)


@settings(max_examples=60)
@given(arrays(), st.data())
def test_basic_indexing(lavapipe, x, data):
    index = data.draw(hnp.basic_indices(x.shape, allow_newaxis=True))
    with harness.guarded(lavapipe):
        assert_matches(vk.asarray(x)[index], x[index], bitwise=True)
