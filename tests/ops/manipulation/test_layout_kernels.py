"""Each kernel, on every device, at the sizes where it changes its ways."""

import itertools

import pytest
from costs import memory_of
from layout_inputs import check, noise

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._kernels.layout import remap
from vkops._kernels.layout.codes import Walk
from vkops.testing import Quantized


@pytest.fixture
def planned(monkeypatch):
    """The dispatches of every op that runs, and of every view that is read."""
    dispatches, prepare = [], vk.Device._prepare

    def recording(device, key, task, *sizes):
        dispatches.extend(task.dispatches(device._capabilities))
        return prepare(device, key, task, *sizes)

    monkeypatch.setattr(vk.Device, "_prepare", recording)
    return dispatches


def assert_planned(planned, shader, **constants):
    (dispatch,) = planned
    assert dispatch.shader.removesuffix("-longs") == f"layout/{shader}"
    assert {name: dispatch.constants[name] for name in constants} == constants


@pytest.mark.parametrize(
    ("dtype", "shape", "axes", "element", "load", "ragged"),
    [
        ("float32", (2, 68, 36), (0, 2, 1), 4, 16, False),
        ("float32", (3, 67, 37), (0, 2, 1), 4, 4, True),
        ("float16", (3, 71, 65), (0, 2, 1), 2, 1, True),
        ("uint8", (2, 144, 80), (0, 2, 1), 1, 16, False),
        ("uint8", (3, 131, 67), (0, 2, 1), 1, 1, True),
        ("uint8", (3, 47, 53, 3), (0, 3, 1, 2), 1, 1, True),
        ("uint8", (67, 35, 3), (1, 0, 2), 3, 1, True),
        ("float32", (19, 11, 3), (1, 0, 2), 12, 4, True),
        ("uint8", (2, 21, 300), (0, 2, 1), 1, 1, True),
        ("uint16", (7, 5, 67), (2, 1, 0), 2, 1, True),
    ],
)
def test_tiled_transpose(device, planned, dtype, shape, axes, element, load, ragged):
    with as_gpu(device) as gpu:
        check(gpu, "transpose", noise(shape, dtype), axes)
    assert_planned(planned, "transpose", BYTES=element, LOAD_BYTES=load, RAGGED=ragged)


@pytest.mark.parametrize(
    ("dtype", "shape", "walk"),
    [
        ("uint8", (2, 3, 8, 8), Walk.UNITS),
        ("uint8", (3, 3, 7, 11), Walk.CONTIGUOUS_WORDS),
        ("float16", (3, 4, 5, 5), Walk.CONTIGUOUS_WORDS),
        ("float32", (3, 2, 7, 11), Walk.STRIDED_RUNS),
    ],
)
def test_interleave(device, planned, dtype, shape, walk):
    with device._with(kind="cpu") as cpu:
        check(cpu, "transpose", noise(shape, dtype), (0, 2, 3, 1))
    assert_planned(planned, "interleave", PLANES=shape[1], WALK=walk)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "unit", "walk"),
    [
        ("uint8", (7, 48), 0, 16, Walk.UNITS),
        ("uint8", (7, 24), 0, 8, Walk.UNITS),
        ("uint8", (7, 20), 0, 4, Walk.UNITS),
        ("uint8", (7, 13), 1, 1, Walk.UNITS),
        ("uint8", (7, 37), 0, 1, Walk.CONTIGUOUS_WORDS),
        ("uint8", (37, 5), 0, 1, Walk.CONTIGUOUS_WORDS),
        ("uint8", (7, 10), 0, 2, Walk.CONTIGUOUS_WORDS),
        ("uint8", (7, 37), 1, 1, Walk.STRIDED_RUNS),
        ("float32", (7, 37), 0, 4, Walk.STRIDED_RUNS),
    ],
)
def test_units_are_as_wide_as_the_runs_allow(device, planned, dtype, shape, axis, unit, walk):
    with device._with(kind="cpu") as cpu:
        check(cpu, "flip", noise(shape, dtype), axis)
    assert_planned(planned, "remap", UNIT=unit, WALK=walk)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_a_gpu_loads_odd_rows_as_vectors(device, planned, dtype):
    with as_gpu(device) as gpu:
        check(gpu, "flip", noise((7, 37), dtype), 0)
    assert_planned(planned, "remap", WALK=Walk.CONTIGUOUS_VECTORS)


@pytest.mark.parametrize(
    ("dtype", "shape", "planes"),
    [
        ("uint8", (3, 48, 3), 3),
        ("float16", (3, 24, 2), 2),
        ("float32", (3, 20, 4), 4),
        ("float32", (3, 20, 24), 4),
        ("uint8", (2, 48, 64), 16),
    ],
)
def test_deinterleave(device, planned, dtype, shape, planes):
    check(device, "transpose", noise(shape, dtype), (0, 2, 1))
    if device.kind == "cpu" or shape[2] <= 4:
        assert_planned(planned, "deinterleave", PLANES=planes)


@pytest.mark.parametrize(("dtype", "element"), [("uint8", 3), ("float16", 6), ("float32", 12)])
def test_triples(device, planned, dtype, element):
    x = noise((3, 5, 7, 3), dtype)
    if dtype == "uint8":
        x = Quantized(x, vk.Quant(1, 77))
    check(device, "space_to_batch", x, 2, ((1, 0), (2, 1)))
    assert_planned(planned, "triples", BYTES=element, FRONT_RANK=4)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_an_rgb_image_moves_whole_rows(device, planned, mode):
    check(device, "pad", noise((5, 23, 3), "uint8"), ((7, 11), (2, 3), (0, 0)), mode)
    walk = Walk.CONTIGUOUS_WORDS if device.kind == "cpu" else Walk.CONTIGUOUS_VECTORS
    assert_planned(planned, "remap", WALK=walk, ROWS_JOIN=mode != "constant")


@pytest.mark.parametrize("element", [1, 2, 3, 4, 6, 8, 12])
def test_every_tile_fits_the_least_shared_memory(element):
    for rows, columns in itertools.product([2, 3, *range(5, 70, 3), 200, 5000], repeat=2):
        if columns * element >= 16:
            tiling = remap._tiling(element, rows, columns)
            margin = 24 if columns * element % 16 else 0  # 16 bytes, in whole blocks
            assert tiling.rows * (tiling.columns * element + margin + 4) <= 16384


def test_axes_merge_before_dispatch(device, planned):
    check(device, "transpose", noise((2, 3, 1, 5, 2, 4), "float32"), (3, 2, 0, 1, 4, 5))
    assert_planned(planned, "remap", RANK=3, UNIT=16)


def test_a_long_map_travels_in_a_buffer(device, planned):
    check(device, "flip", noise((3, 2) * 5, "float32"), (0, 2, 4, 6, 8))
    assert_planned(planned, "remap", RANK=9, MAP_IN_TABLE=True)


def test_a_contiguous_range_is_a_plain_copy(device, planned):
    check(device, "copy", noise((3, 1031), "uint8"))
    assert_planned(planned, "copy")


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("reshape", (-1,)),
        ("squeeze", ()),
        ("expand_dims", (0,)),
        ("transpose", ((1, 0, 2, 3),)),
        ("pad", (0,)),
        ("flip", (0,)),
        ("tile", (1,)),
        ("space_to_batch", (1,)),
    ],
)
def test_an_op_that_moves_nothing_shares_memory(lavapipe, op, args):
    x = vk.asarray(noise((1, 3, 4, 5), "uint8"))
    assert memory_of(getattr(vk, op)(x, *args)) == memory_of(x)


def test_copy_has_memory_of_its_own(lavapipe):
    x = vk.asarray([1, 2])
    assert vk.copy(x)._storage is not x._storage
