"""Reading and writing by every kind of index gives NumPy's bytes."""

import numpy as np
import pytest
from harness import guarded
from hypothesis import given, settings
from hypothesis import strategies as st

import vkops as vk
from vkops.testing import assert_matches, reference
from vkops.testing._case import random_array
from vkops.testing._cases import family_cases
from vkops.testing._values import on_device

ALL = slice(None)


def ints(*values):
    return np.array(values, np.int32)


def assign_and_read(device, shape, dtype, index, value_shape=None, upload=True):
    rng = np.random.default_rng(0)
    array = random_array(rng, shape, dtype)
    value = random_array(rng, array[index].shape if value_shape is None else value_shape, dtype)
    given = on_device(index, device) if upload else index
    with guarded(device):
        x = vk.asarray(array)
        if value_shape is None:
            assert_matches(x[given], array[index], bitwise=True)
        x[given] = vk.asarray(value)
    assert_matches(x, reference.setitem(array, index, value), bitwise=True)


def test_the_cases_of_vkops_check(device):
    for case in family_cases("indexing"):
        if case.kind in ("bool", "float16", "int32", "quantized int8"):
            with guarded(device):
                case.check(device)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_runs_at_every_alignment(device, dtype):
    for start in range(17):
        for length in (1, 35, 48):
            for value_shape in (None, ()):
                index = np.s_[1:, start : start + length]
                assign_and_read(device, (3, 67), dtype, index, value_shape)


@pytest.mark.parametrize(
    ("shape", "index", "value_shape"),
    [
        ((4, 64), 2, None),
        ((4, 64), np.s_[::-1, ::-1], None),
        ((4, 64), np.s_[:, 5:], (4, 1)),
        ((9, 8, 3), np.s_[2:7, 1:6], (3,)),
        ((9, 8, 3), np.s_[..., 1], (1, 1, 9, 8)),
        ((9, 8, 3), np.s_[None, 2, None, ::3], None),
        ((), (), None),
        ((), ..., None),
        ((2, 5, 32), (ALL, np.array(3, np.int8)), None),
        ((6, 40), ints(5, 0, -1, 0), None),
        ((6, 7), (ints([0], [5]), ints(1, 6, 1)), None),
        ((3, 4, 5), (1, ALL, ints(0, 4)), None),
        ((3, 4, 5), (ALL, ints(3, 3), ..., ints(0, 4)), None),
        ((3, 4, 5, 2), (ALL, ints(3, 1), 2, np.s_[::-1]), None),
        ((3, 4, 5), (np.uint8([2, 0]), None, np.int16([-1, 1]), np.uint32([4])), None),
        ((3,) * 9, (*[np.s_[::2]] * 8, ints(2, 0)), None),
        ((3, 0), ints(1, 2), None),
        ((3, 4), ints(), None),
        ((3, 4), np.s_[2:2], None),
        ((5, 6), np.arange(30).reshape(5, 6) % 4 == 0, ()),
        ((5, 6, 3), np.arange(30).reshape(5, 6) % 4 == 0, (3,)),
        ((5, 40), np.arange(5) % 2 == 0, (1, 40)),
        ((4, 5, 3), (ALL, np.arange(5) % 2 == 0, 1), (4, 1)),
        ((), np.array(True), ()),
        ((4,), np.array(False), ()),
    ],
    ids=str,
)
def test_each_kind_of_index(driver, shape, index, value_shape):
    for dtype in ("uint8", "float32"):
        assign_and_read(driver, shape, dtype, index, value_shape)


@st.composite
def indices(draw):
    shape = tuple(draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)))
    rng, items, axis = np.random.default_rng(draw(st.integers(0, 99))), [], 0
    picks = draw(st.sampled_from([(), (3,), (2, 3)]))
    while axis < len(shape):
        size = shape[axis]
        kind = draw(st.sampled_from(["int", "slice", "array", "array", "none", "rest"]))
        if kind == "rest" and not any(item is ... for item in items):
            items.append(...)
            axis += draw(st.integers(0, len(shape) - axis))
        elif kind == "none" and len(items) < 4:
            items.append(None)
        else:
            choices = {"int": st.integers(-size, size - 1), "slice": st.slices(size)}
            array = rng.integers(-size, size, picks[draw(st.integers(0, 1)) :], np.int32)
            items.append(draw(choices.get(kind, st.just(array))))
            axis += 1
    return shape, tuple(items)


@pytest.mark.slow
@settings(max_examples=300)
@given(indices(), st.sampled_from(["int8", "int16", "float32"]), st.booleans())
def test_random_indices(lavapipe, drawn, dtype, upload):
    assign_and_read(lavapipe, drawn[0], dtype, drawn[1], upload=upload)


@pytest.mark.parametrize(
    "index",
    [
        [True, False, True],
        [[0, 1], [2, 2]],
        (range(2), (1, 3)),
        (np.array([True, False, True]), [0, -1]),
        np.arange(12).reshape(3, 4) > 6,
        True,
        (0, False),
        (np.int64(1), np.array(2)),
        [],
    ],
    ids=str,
)
def test_indices_on_the_host(lavapipe, index):
    assign_and_read(lavapipe, (3, 4), "int32", index, upload=False)


@pytest.mark.parametrize("targets", [1, 7, 100_000])
def test_the_last_of_repeated_indices_wins(device, targets):
    index = np.random.default_rng(1).integers(-targets, targets, 50_000, np.int32)
    assign_and_read(device, (targets,), "int16", index)


def test_indices_out_of_range_in_a_tensor_write_nothing(device):
    x = vk.arange(12).reshape(3, 4)
    rows = vk.asarray([-4, 3, 1, 2**31 - 1, -(2**31), 0])
    columns = vk.asarray(np.uint32([0, 0, 2, 0, 0, 2**32 - 1]))
    with guarded(device):
        x = x.copy()
        x[rows, columns] = -1
        x[vk.asarray(3)] = -2
        x[:, rows[3:5]] = -3
        vk.add_at(x, rows[:3], 100)
    with pytest.raises(IndexError, match="setitem"):
        x.numpy()
    assert x.tolist() == [[0, 1, 2, 3], [104, 105, 99, 107], [8, 9, 10, 11]]


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_all_64_bits_of_an_index_count(driver, dtype):
    far = [2**32 + 1, 2**31, -(2**32) + 1 if dtype == "int64" else 2**64 - 1]
    x, index = vk.arange(4), vk.asarray(np.array([2, *far], dtype), dtype)
    for place in (1, 2, 3):
        for read in (vk.take, vk.take_along_axis, vk.Tensor.__getitem__):
            with pytest.raises(IndexError):
                read(x, index[place : place + 1]).numpy()
    x[index] = 7
    x[index[1]] = 8
    vk.add_at(x, index, 1)
    with pytest.raises(IndexError):
        x.numpy()
    assert x.tolist() == [0, 1, 8, 3]


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64", "float64", "bool"])
@pytest.mark.parametrize("places", [3, 2000])
def test_add_at_sums_every_pick(driver, dtype, places):
    rng = np.random.default_rng(places)
    index, values = rng.integers(-places, places, 5000, np.int32), rng.integers(0, 2, (5000, 3))
    x = vk.zeros((places, 3), dtype)
    with guarded(driver):
        vk.add_at(x, vk.asarray(index), vk.asarray(values.astype(dtype), dtype))
    assert_matches(x, reference.add_at(np.zeros((places, 3), dtype), index, values))


def test_add_at_of_floats_has_numpys_bits(device):
    rng = np.random.default_rng(0)
    index, values = rng.integers(0, 8, 4000, np.int32), random_array(rng, 4000, "float32")
    x = vk.ones(8, "float32")
    vk.add_at(x, index, values)
    assert_matches(x, reference.add_at(np.ones(8, np.float32), index, values), bitwise=True)


def test_add_at_sums_a_great_many_picks_of_one_place(lavapipe):
    x = vk.zeros(2, "float32")
    vk.add_at(x, vk.ones(1_100_001, "int32"), 1)
    assert x.tolist() == [0, 1_100_001]


def test_lists_may_hold_tensors(lavapipe):
    x = vk.asarray([[1, 2], [9, 4], [5, 6]])
    pivot = x[:, 0].argmax()
    x[[0, pivot]] = x[[pivot, 0]]
    x[2] = [x.min(), vk.argmax([x[0, 1], x[2, 1]]) + 10]
    assert x.tolist() == [[9, 4], [1, 2], [1, 11]]


def test_masks_in_tensors(lavapipe):
    array = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    for index in [array % 5 == 0, (ALL, array[0, :, 0] > 4), (array[:, 0, 0] > 1, ALL, ints(0, 2))]:
        assign_and_read(lavapipe, array.shape, "float32", index)
        x = vk.asarray(array)
        vk.add_at(x, on_device(index, lavapipe), 2)
        assert_matches(x, reference.add_at(array, index, 2))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int32", -1.7),
        ("uint8", True),
        ("bool", 0.5),
        ("bool", [2, 0]),
        ("float16", 70000),
        ("float32", [1, 2.5]),
        ("uint8", np.array([300, -1])),
        ("int16", np.array([1.9, -1.9])),
        ("int32", np.float32(3.5)),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_values_are_cast_as_in_numpy(lavapipe, dtype, value):
    expected = reference.setitem(np.zeros(3, dtype), np.s_[1:], value)
    for each in (value, vk.asarray(value)):
        x = vk.zeros(3, dtype)
        x[1:] = each
        assert_matches(x, expected)


def test_a_quantized_tensor_takes_real_values(lavapipe):
    x = vk.zeros((2, 3), "int8", quant=vk.Quant(0.5, 1))
    x[0], x[1, 1:] = 2, vk.asarray([1.0, 1000.0])
    x[x > 10] = -1
    assert x.tolist() == [[5, 5, 5], [1, 3, -1]]
    w = vk.zeros((2, 3), "int8", quant=vk.Quant([0.5, 0.25], axis=0))
    w[:, 0], w[1, 1] = 2.0, 1.0
    w[:, 2:] = w[:, :1]
    assert w.tolist() == [[4, 0, 4], [8, 4, 8]]


@pytest.mark.parametrize(
    ("index", "value", "error", "pattern"),
    [
        (3, 0, IndexError, "index 3 is out of range"),
        (([0, 1], [0, 4]), 0, IndexError, "index 4 is out of range"),
        (([0, 1], [0, 1, 2]), 0, IndexError, "do not broadcast"),
        (np.ones(4, bool), 0, IndexError, "mask of shape"),
        ((0, 0, 0), 0, IndexError, "too many"),
        (1.0, 0, vk.DTypeError, "an index must be"),
        (0, [1, 2], vk.ShapeError, r"\(2,\) does not broadcast to \(4,\)"),
        (ALL, np.zeros((2, 3, 4)), vk.ShapeError, "does not broadcast"),
        (0, 256, vk.DTypeError, "does not fit"),
        (0, [1, 2, 3, -1], vk.DTypeError, "does not fit"),
        (0, np.nan, vk.DTypeError, "does not fit"),
        (0, "text", vk.DTypeError, "cannot make a tensor"),
    ],
    ids=str,
)
def test_a_refused_assignment_changes_nothing(lavapipe, index, value, error, pattern):
    x = vk.ones((3, 4), "uint8")
    with pytest.raises(error, match=f"^setitem: .*{pattern}"):
        x[index] = value
    assert x.numpy().sum() == x.size


def test_compressed_weights_take_no_assignment(lavapipe):
    in_blocks = vk.Quant(np.ones((2, 2)), axis=1, block_size=4)
    for quant, dtype in [(in_blocks, "int8"), (vk.Quant(1), "int4")]:
        w = vk.quantize(vk.ones((2, 8)), quant, dtype)
        with pytest.raises(vk.VkopsError, match="for the weights of linear"):
            w[0] = 1.0


def test_quantized_and_plain_values_do_not_mix(lavapipe):
    q = vk.zeros(3, "int8", quant=vk.Quant(0.5))
    for x, value in [(q, q.stored), (q.stored, q), (q, q.with_quant(vk.Quant(2)))]:
        with pytest.raises(vk.QuantError, match="quant"):
            x[::-1] = value
