"""4-bit elements, and scales in blocks."""

import pickle

import numpy as np
import pytest
from harness import check, refused, run

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import random_weights
from vkops.testing._values import on_device

FORMS = [
    ("int4", None, None),
    ("uint4", 0, None),
    ("int4", 1, 16),
    ("uint4", 0, 2),
    ("int8", 1, 99),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (5, 33)])
def test_two_to_a_byte(lavapipe, rng, shape):
    values = rng.integers(-8, 8, shape).astype("int4").T
    x = vk.asarray(values)
    assert x.nbytes == (values.size + 1) // 2
    assert_matches(x, values)
    assert_matches(x.astype("float32"), values.astype("float32"))
    assert_matches(pickle.loads(pickle.dumps(x)), values)
    assert_matches(vk.compile(lambda x: (x, vk.asarray(values)))(x), (values, values))


def test_values_must_fit(lavapipe):
    with pytest.raises(vk.DTypeError, match="8 does not fit int4"):
        vk.asarray(np.uint8([8]), "int4")
    assert vk.astype([9, -20], "int4").tolist() == [-7, -4]
    assert vk.astype([9, -20], "int4", overflow="saturate").tolist() == [7, -8]
    assert vk.astype([99.0, -3.5, 2.9], "uint4").tolist() == [15, 0, 2]


@pytest.mark.parametrize(("dtype", "axis", "block_size"), FORMS)
def test_quantize_and_dequantize(driver, rng, dtype, axis, block_size):
    w = random_weights(rng, (5, 37), dtype, axis, block_size, offset=True)
    check(driver, "dequantize", w)
    check(driver, "quantize", rng.standard_normal(w.shape, np.float32) * 2, w.quant, dtype)


@pytest.mark.parametrize(
    ("dtype", "axis", "block_size"),
    [*FORMS[:3], ("int8", 0, None), ("int8", 1, None), ("int16", 0, None)],
)
@pytest.mark.parametrize("offset", [False, True])
def test_embedding(lavapipe, rng, dtype, axis, block_size, offset):
    w = random_weights(rng, (5, 37), dtype, axis, block_size, offset=offset)
    check(lavapipe, "embedding", w, np.int32([[4, -2, 0], [3, -5, 1]]))
    assert vk.embedding(on_device(w, lavapipe), []).shape == (0, 37)


@pytest.mark.parametrize(("dtype", "axis", "block_size"), [*FORMS[:3], ("int4", 1, None), FORMS[4]])
@pytest.mark.parametrize("rows", [[4, -2, 0], 3])
def test_take_rows(lavapipe, rng, dtype, axis, block_size, rows):
    w = random_weights(rng, (5, 37), dtype, axis, block_size, offset=True)
    assert_matches(vk.dequantize(run(lavapipe, "take", w, rows, 0)), w.real()[rows])


def test_pickled_blocks(lavapipe, rng):
    w = random_weights(rng, (3, 20), "uint4", 1, 8, offset=True)
    assert_matches(pickle.loads(pickle.dumps(on_device(w, lavapipe))), w)


def test_blocks_are_values():
    scales = np.float32([[1, -2, 0]])
    quant = vk.Quant(scales, 3, -1, 2)
    same = vk.Quant(scales.tolist(), [[3, 3, 3]], -1, 2)
    scales[0, 0] = 5
    assert len({quant, same, vk.Quant(scales, 3, -1, 2), vk.Quant(quant.scale, 3, -1, 4)}) == 3
    assert not quant.scale.flags.writeable
    assert vk.Spec((1, 5), "int4", quant).quant.axis == 1
    with pytest.raises(vk.QuantError, match=r"need scales of shape \(1, 4\)"):
        vk.Spec((1, 7), "int4", quant)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        (([[1.0]], 0, None, 2), "needs the axis"),
        (([[1.0]], 0, 0, 0), "at least 1"),
        (([[np.inf]], 0, 0, 2), "finite"),
        (([[1.0, 2.0]], [1, 2], 0, 2), "do not fit"),
        (([[1.0, 2.0]], 0, 0), "need block_size"),
    ],
)
def test_bad_blocks(arguments, pattern):
    with pytest.raises(vk.QuantError, match=pattern):
        vk.Quant(*arguments)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", ["int4", "uint8"])
def test_from_range_loses_half_a_step(lavapipe, rng, dtype, symmetric):
    x = vk.asarray(rng.standard_normal((6, 4, 8), np.float32))
    ends = x.min(-1), x.max(-1)
    quant = vk.Quant.from_range(*ends, dtype, axis=1, block_size=8, symmetric=symmetric)
    real = vk.dequantize(vk.quantize(x.reshape(6, 32), quant, dtype)).reshape(x.shape)
    assert_matches(real, x, atol=0.501 * quant.scale[..., None])
    ends = x.min((1, 2), keepdims=True), x.max((1, 2), keepdims=True)
    by_row = vk.Quant.from_range(*ends, dtype, axis=0, symmetric=symmetric)
    alone = vk.Quant.from_range(x[2].min(), x[2].max().item(), dtype, symmetric=symmetric)
    assert by_row.scale[2] == alone.scale


def test_other_ops_name_the_hint(lavapipe, rng):
    nibbles, blocks = np.ones((2, 8), "int4"), random_weights(rng, (2, 8), "int8", 1, 4)
    for op in ("negative", "sum", "transpose", "sort"):
        refused(vk.DTypeError, "convert with astype", op, nibbles)
    refused(vk.QuantError, "dequantize", "transpose", blocks)
    refused(vk.QuantError, "cannot follow", "reshape", blocks, -1)
    refused(vk.QuantError, "vk.embedding", "take", blocks, np.int32([0]), 0)
    refused(vk.ShapeError, "only rows", "take", Quantized(nibbles, vk.Quant(1)), [0], 1)
    refused(
        vk.QuantError,
        "positive scales",
        "quantize",
        np.ones(2, "f4"),
        vk.Quant([-1], 0, 0, 2),
        "int8",
    )
