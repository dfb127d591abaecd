"""Unary math and activations on plain values."""

import numpy as np
import pytest
from harness import check, refused, run
from samples import FLUSHED, all_halves, edge_values, every_exponent, pairs

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._cases.elementwise import EXACT_UNARY_OPS, SMOOTH_OPS, unary_tolerance

CALLS = [*((op, ()) for op in EXACT_UNARY_OPS + SMOOTH_OPS), ("gelu", (True,))]
each_call = pytest.mark.parametrize(("op", "extra"), CALLS, ids=str)


def assert_same_signs(result, expected):
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(
        np.signbit(result.numpy())[numbers], np.signbit(expected)[numbers]
    )


@each_call
def test_float32_from_every_exponent(driver, op, extra):
    rng = np.random.default_rng(0)
    dense = [rng.uniform(-reach, reach, 20_000) for reach in (1, 3, 16, 105, 15_000)]
    quarter_turns = np.arange(-8000, 8000) * np.pi / 2
    x = np.concatenate([every_exponent(), *dense, quarter_turns], dtype=np.float32)
    result = check(driver, op, x, *extra, tolerance=unary_tolerance(op, x.dtype))
    if not op.startswith("relu"):  # which zero is the larger of 0.0 and -0.0 is open
        assert_same_signs(result, getattr(reference, op)(x, *extra))


@each_call
def test_every_float16(driver, op, extra):
    x = all_halves()
    check(driver, op, x, *extra, tolerance=unary_tolerance(op, x.dtype))


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32"])
@pytest.mark.parametrize("op", ["abs", "negative", "sign", "square", "relu6", "floor"])
def test_integers_keep_their_dtype_and_wrap(driver, op, dtype):
    assert check(driver, op, pairs(dtype)[0]).dtype == dtype


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("bool", "float16"), ("uint8", "float16"), ("int16", "float32"), ("uint32", "float64")],
)
def test_integers_become_the_float_that_numpy_picks(lavapipe, dtype, expected):
    assert check(lavapipe, "sqrt", edge_values(dtype)).dtype == expected


def test_values_that_built_ins_get_wrong(driver):
    real = np.float32
    assert vk.tanh(real([100, -100, 1e-5])).tolist() == [1, -1, real(1e-5)]
    for approximate in (False, True):
        found = vk.gelu(real([-21, 21, -np.inf, np.inf]), approximate)
        assert found.tolist() == [0, 21, 0, np.inf]
    assert vk.gelu(real([-14, 21]), approximate=True).tolist() == [0, 21]
    assert vk.sigmoid(real([-np.inf, -200, 0, 200, np.inf])).tolist() == [0, 0, 0.5, 1, 1]
    assert vk.sqrt(np.arange(4096, dtype=real) ** 2).tolist() == list(range(4096))
    assert vk.log(real([1, 0])).tolist() == [0, -np.inf]


def test_sine_does_not_depend_on_the_neighbouring_elements(driver):
    x = np.random.default_rng(0).uniform(-9, 9, 4000).astype(np.float32)
    alone = vk.sin(x).numpy()
    x[::4] = 1e30
    assert_matches(vk.sin(x).numpy()[1::4], alone[1::4], bitwise=True)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int32", "uint32"])
def test_round_to_decimals(driver, dtype):
    x = np.concatenate([pairs(dtype)[0], np.arange(5, 125, 5).astype(dtype)])
    if dtype == "float32":
        x = np.concatenate([x, every_exponent(4), x / 100])
    for decimals in (-12, -9, -2, -1, 1, 3, 38):
        check(driver, "round", x, decimals, tolerance={"atol": FLUSHED})


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int32", "uint32"])
def test_remainder(driver, dtype):
    a, b = pairs(dtype)
    if dtype == "float32":
        a, b = (
            np.concatenate([v, every_exponent(8, seed)[:: 1 - 2 * seed]])
            for seed, v in enumerate((a, b))
        )
    result = check(driver, "remainder", a, b, tolerance={"atol": FLUSHED})
    assert_same_signs(result, reference.remainder(a, b))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_clip_and_prelu_broadcast(driver, dtype):
    edges = edge_values(dtype)
    check(driver, "clip", edges, edges[:, None], edges[:, None, None])
    check(driver, "prelu", edges, edges[:, None])


def test_clip_follows_numpy_for_open_crossed_and_wide_bounds(lavapipe):
    x = edge_values("uint8")
    for bounds in [(None, None), (3, None), (None, 100), (100, 3), (-5, 300), (0.5, 2**70)]:
        check(lavapipe, "clip", x, *bounds)
    assert run(lavapipe, "clip", x, -5, 300).tolist() == x.tolist()
    assert run(lavapipe, "clip", x, 0.5).dtype == "float64"


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_rank_0_and_empty(lavapipe, shape):
    x = np.full(shape, 4, np.float32)
    check(lavapipe, "sqrt", x)
    check(lavapipe, "abs", Quantized(x.astype("int8"), vk.Quant(0.5)), out_quant=vk.Quant(1))


PLAIN = np.ones(2, np.int8)
QUANTIZED = Quantized(PLAIN, vk.Quant(0.5))
PER_CHANNEL = Quantized(PLAIN, vk.Quant([1, 2], axis=0))
OUT = {"out_quant": vk.Quant(1)}


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args", "kwargs"),
    [
        (vk.DTypeError, "logical_not", "negative", (PLAIN > 0,), {}),
        (vk.QuantError, "needs out_quant", "exp", (QUANTIZED,), {}),
        (vk.QuantError, "must be a vk.Quant", "exp", (QUANTIZED,), {"out_quant": 0.5}),
        (vk.QuantError, "outside int8", "sin", (QUANTIZED,), {"out_quant": vk.Quant(1, 200)}),
        (vk.QuantError, "vk.quantize", "floor", (PLAIN,), OUT),
        (vk.QuantError, "vk.quantize", "relu", (PLAIN,), OUT),
        (vk.QuantError, "per channel", "sigmoid", (PER_CHANNEL,), {}),
        (vk.QuantError, "per channel", "relu", (PER_CHANNEL,), {}),
        (vk.DTypeError, "not int32", "abs", (Quantized(np.int32(1), vk.Quant(1)),), OUT),
        (vk.QuantError, "vk.quantize", "prelu", (QUANTIZED, 0.5), OUT),
        (vk.QuantError, "vk.dequantize", "remainder", (QUANTIZED, QUANTIZED), {}),
        (vk.QuantError, "bound is quantized", "clip", (PLAIN, QUANTIZED), {}),
        (vk.ArgumentError, "real number", "clip", (QUANTIZED, [1, 2]), {}),
        (vk.ArgumentError, "NaN", "clip", (QUANTIZED, np.nan), {}),
        (vk.ShapeError, "broadcast", "clip", (PLAIN, [1, 2, 3]), {}),
        (vk.DTypeError, "300 does not fit", "clip", (PLAIN, 300), {}),
        (vk.ArgumentError, "True or False", "gelu", (PLAIN, "tanh"), {}),
        (vk.ArgumentError, "integer", "round", (PLAIN, 1.5), {}),
        (vk.ArgumentError, "between -38 and 38", "round", (PLAIN, 10**9), {}),
    ],
)
def test_refusals(error, pattern, op, args, kwargs):
    refused(error, pattern, op, *args, **kwargs)
