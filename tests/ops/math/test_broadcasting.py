"""Shapes: broadcasting, tails, empty tensors and sizes past a device's limits."""

from dataclasses import replace

import numpy as np
import pytest
from harness import check
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import vkops as vk
from vkops._capabilities import Driver, Trait
from vkops._kernels.elementwise import expression
from vkops._kernels.elementwise.chain import merge_axes
from vkops._kernels.elementwise.codes import Read
from vkops.testing._case import random_array


def operands(shapes, dtypes):
    rng = np.random.default_rng(0)
    return [random_array(rng, *each) for each in zip(shapes, dtypes, strict=True)]


@pytest.mark.parametrize(
    "dtypes", [("uint8", "uint8"), ("int16", "int16"), ("float32", "float32"), ("int8", "float32")]
)
def test_tails_and_tile_edges(device, dtypes):
    for size in (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 127, 511, 512, 513, 1025, 4095, 4096, 4097):
        check(device, "add", *operands([(size,)] * 2, dtypes))


@pytest.mark.parametrize("narrow", ["int8", "float16"])
@pytest.mark.parametrize("wide", ["float32", "float64"])
def test_narrow_operands_are_read_in_words_with_nvidias_driver(lavapipe, narrow, wide):
    chip = replace(lavapipe._capabilities.chip, driver=Driver.NVIDIA_PROPRIETARY)
    for shapes in (((4099,), (4099,)), ((12,), (7, 12)), ((3,), (41, 3)), ((13, 1), (1, 11))):
        check(lavapipe._with(chip=chip), "add", *operands(shapes, [narrow, wide]))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((5, 37), ()),
        ((7, 32), (32,)),
        ((7, 32), (7, 1)),
        ((41, 3), (3,)),
        ((13, 1), (1, 11)),
        ((4, 1), (1, 7)),
        ((2, 5, 4, 4), (5, 1, 1)),
        ((0, 3), (1, 3)),
    ],
)
def test_each_way_of_reading_an_operand(device, shapes, dtype):
    check(device, "subtract", *operands(shapes, [dtype] * 2))


def test_rank_ten_that_cannot_be_merged(driver):
    check(driver, "subtract", *operands([(2, 1) * 5, (1, 3) * 5], ["int16"] * 2))


@given(
    shapes=mutually_broadcastable_shapes(num_shapes=2, max_dims=5, min_side=0, max_side=6),
    inner=st.sampled_from([(), (16,)]),
    dtype=st.sampled_from(["int8", "int32"]),
)
def test_any_shapes(driver, shapes, inner, dtype):
    check(driver, "subtract", *operands([s + inner for s in shapes.input_shapes], [dtype] * 2))


def test_a_column_times_a_matrix(driver):
    assert vk.multiply([[1], [2]], np.ones((2, 4))).tolist() == [[1, 1, 1, 1], [2, 2, 2, 2]]


@pytest.mark.parametrize(
    ("shape", "sizes", "access"),
    [
        ((8, 5, 1, 64), (2560,), Read.CONTIGUOUS),
        ((), (2560,), Read.REPEATED),
        ((64,), (64, 40), Read.RUN),
        ((8, 1, 1, 1), (320, 8), Read.REPEATED),
    ],
)
def test_axes_merge_before_dispatch(shape, sizes, access):
    output = (8, 5, 1, 64)
    merged = merge_axes(
        output, expression.operands(vk.Spec(output, "int8"), vk.Spec(shape, "int8"))
    )
    assert (merged.sizes, merged.read(1, lanes=16)) == (sizes, access)


def test_a_small_range_splits_into_windows(driver):
    limits = replace(driver.limits, max_buffer_range=2**16)
    small = driver._with(limits=limits, traits=driver._capabilities.traits - {Trait.ADDRESSES})
    for shapes in ([(100_003,)] * 2, [(20_011, 3), (3,)], [(1009, 64), (1009, 1)]):
        check(small, "add", *operands(shapes, ["float32", "int8"]))


@pytest.mark.lavapipe_only
def test_more_workgroups_than_one_axis_holds_and_more_bytes_than_one_range(lavapipe):
    portable = lavapipe._without("all")
    size = max(65536 * 128 * 4, lavapipe.limits.max_buffer_range // 4) + 5
    values = np.arange(size, dtype=np.int32)
    x = vk.asarray(values, device=portable)
    assert np.array_equal((x + x).numpy(), values * 2)
