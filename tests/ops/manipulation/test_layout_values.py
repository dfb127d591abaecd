"""What the layout ops do with values: fills, promotion, indices and known answers."""

import harness
import numpy as np
import pytest
from layout_inputs import DTYPES, check, noise

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._cases import family_cases


def test_every_op_on_every_dtype(driver):
    every = family_cases("layout")
    assert every
    for case in every:
        case.check(driver)


def test_depth_to_space_modes_follow_onnx(lavapipe):
    x = np.arange(8).reshape(1, 8, 1, 1)
    results = [vk.depth_to_space(x, 2, layout="NCHW", mode=mode) for mode in ("DCR", "CRD")]
    assert results[0].tolist() == [[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]]
    assert results[1].tolist() == [[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("bool", True),
        ("int8", -128),
        ("int16", -2.7),
        ("uint32", 2**32 - 1),
        ("float16", -0.0),
        ("float16", 1.000732421875),
        ("float32", -np.inf),
        ("float32", np.uint32(0xFFC12345).view(np.float32)),
    ],
)
def test_pad_converts_its_fill_as_numpy_does(driver, dtype, value):
    check(driver, "pad", noise((3, 5), dtype), 2, constant_values=value)


@pytest.mark.parametrize(
    "width", [2, (1, 2), (3,), [(1, 2)], [[1], [2]], np.array([[0, 1], [2, 3]])]
)
def test_pad_takes_numpys_forms_of_width(lavapipe, width):
    x = noise((3, 5), "float32")
    assert_matches(vk.pad(x, width), np.pad(x, width), bitwise=True)


def test_padding_an_empty_tensor_gives_the_fill(device):
    check(device, "pad", noise((0, 5), "float16"), (2, 3), constant_values=1.5)
    check(device, "space_to_batch", noise((1, 0, 2, 3), "uint8"), 2, ((1, 1), (0, 0)))


@pytest.mark.parametrize("other", DTYPES[:-3] + DTYPES[-2:])
def test_concatenate_promotes_as_numpy_does(lavapipe, other):
    parts = [np.arange(-3, 3, dtype="int8"), np.arange(5).astype(other)]
    assert_matches(harness.run(lavapipe, "concatenate", parts), np.concatenate(parts))


def test_joining_takes_a_dtype_host_data_and_no_axis(lavapipe):
    x = vk.asarray(np.array([[1, 2]], "uint8"))
    assert_matches(vk.concatenate([x, [[0.5, 4]]]), np.array([[1, 2], [0.5, 4]]))
    assert_matches(vk.concatenate((x, x.T), None, dtype="int16"), np.int16([1, 2, 1, 2]))
    assert_matches(vk.stack([x[0, 1], 7]), np.array([2, 7]))
    assert_matches(vk.concatenate(x), np.uint8([1, 2]))


@pytest.mark.parametrize(
    "widths", [(1,) * 7, (5, 0, 17, 2, 30, 1), (16, 32, 16, 48), (40, 9, 3, 2)]
)
def test_concatenate_shares_vectors_between_dispatches(device, widths):
    parts = [noise((37, width), "uint8", seed) for seed, width in enumerate(widths)]
    check(device, "concatenate", parts, 1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_indices_on_the_device_can_be_clipped(driver, dtype):
    info = np.iinfo(dtype)
    indices = np.array([info.min, max(info.min, -6), max(info.min, -2), 1, 4, 5, info.max], dtype)
    taken = harness.run(driver, "take", np.arange(10, 15, dtype="int32"), indices, mode="clip")
    assert taken.tolist() == [10, 10, 10, 11, 14, 14, 14]


ROWS = np.array([[2, 0], [-1, 1]])


@pytest.mark.parametrize(
    "index",
    [
        np.s_[ROWS],
        np.s_[[]],
        np.s_[:, [0, 3, 3]],
        np.s_[:, (0, 3)],
        np.s_[..., range(3)],
        np.s_[None, 1:, ROWS, ::-2],
        np.s_[:, 1, ROWS],
        np.s_[1, :, ROWS],
        np.s_[1, None, ROWS],
        np.s_[:, 1, ..., ROWS],
        np.s_[np.array(1), np.int8(-1)],
        np.s_[np.array(1), :, ROWS],
        np.s_[10**30 :: -(10**30), -(10**30) :],
        np.s_[()],
    ],
)
def test_indexing_matches_numpy(lavapipe, index):
    x = noise((3, 4, 5), "float32")
    assert_matches(vk.asarray(x)[index], x[index], bitwise=True)


def test_a_tensor_can_index(lavapipe):
    x = noise((3, 4, 5), "float32")
    tensor = vk.asarray(x)
    assert_matches(tensor[1, :, vk.asarray(ROWS)], x[1, :, ROWS], bitwise=True)
    assert_matches(tensor[:, vk.asarray(2)], x[:, 2], bitwise=True)
    assert_matches(list(tensor), list(x), bitwise=True)
