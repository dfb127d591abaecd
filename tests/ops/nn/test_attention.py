"""attention, on each of its kernels."""

from dataclasses import replace

import harness
import numpy as np
import pytest
from compiled import dispatches, inputs
from conftest import named_device
from costs import memory_baseline
from harness import refused

import vkops as vk
from ci.as_gpu import as_gpu
from ci.imitations import MODELS
from vkops._kernels.attention import COOPERATIVE_TILES, CPU_THIN_TILE, CPU_TILE, SHARED_TILES, Rules
from vkops._ops.nn.attention import _check
from vkops._variants import Variant
from vkops.testing._case import attention_case
from vkops.testing._cases.networks import DIRECT_TILES

X = np.ones((2, 3, 4), np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(device, case):
    with np.errstate(invalid="ignore"):
        return harness.check(device, case.op, *case.args, tolerance=case.tolerance, **case.kwargs)


def forced(device, tile, splits=1):
    return as_gpu(device)._with(variant=Variant(tile=tile, splits=splits))


def with_everything(rng, dtype, size=16, value_size=8):
    """Grouped heads, a mask and a length for each batch, past which the cache holds NaN."""
    keywords = {"mask": rng.random((2, 1, 19, 90)) < 0.8, "length": np.int32([77, 12])}
    case = attention_case(
        rng, dtype, (2, 4, 19, size), (2, 2, 90, size), value_size, causal=True, **keywords
    )
    for cache in case.args[1:]:
        cache[0, :, 77:] = cache[1, :, 12:] = np.nan
    case.args[2][0, 0, 70, 1], case.args[2][0, 1, 5, -1] = np.nan, np.inf  # some queries hide these
    return case


def test_each_device(device, rng):
    check(device, with_everything(rng, "float32"))


@pytest.mark.parametrize(
    ("tile", "dtype", "splits"),
    [
        (CPU_TILE, "bfloat16", 2),
        (CPU_THIN_TILE, "float32", 1),
        (DIRECT_TILES[0], "float32", 2),
        (DIRECT_TILES[1], "float16", 3),
        (SHARED_TILES[1], "float32", 1),
        (SHARED_TILES[-1], "float16", 4),
        (COOPERATIVE_TILES[-1], "float16", 2),
    ],
    ids=str,
)
def test_each_kernel(lavapipe, rng, tile, dtype, splits):
    case = with_everything(rng, dtype)
    with forced(lavapipe, tile, splits) as device:
        check(device, case)
        kernels = str(vk.compile(vk.attention).explain(*map(vk.asarray, case.args)))
    assert f"attention/{tile.kernel}" in kernels


def test_the_portable_kernel_of_gpus(driver, rng):
    check(as_gpu(driver)._without("all"), with_everything(rng, "float32"))


@pytest.mark.parametrize(
    ("tile", "value_size"), [(SHARED_TILES[2], 136), (COOPERATIVE_TILES[-1], 120)], ids=str
)
def test_wide_heads(lavapipe, rng, tile, value_size):
    check(forced(lavapipe, tile), with_everything(rng, "float16", 72, value_size))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("dtype", "tokens"), [("float32", 1), ("float32", 64), ("float16", 64)])
def test_as_each_gpu_would_run_it(rng, model, dtype, tokens):
    case = attention_case(rng, dtype, (2, tokens, 40), (1, 150, 40), 24, causal=True)
    device = named_device(f"lavapipe-as-{model}")
    check(device._with(chip=replace(device._capabilities.chip, cores=1)), case)


@pytest.mark.parametrize(("warps", "kernel"), [(32, "direct"), (48, "cooperative")])
def test_turing_has_no_cooperative_attention(warps, kernel):
    device = named_device("lavapipe-as-nvidia")
    with device._with(chip=replace(device._capabilities.chip, warps_per_core=warps)):
        q = vk.zeros((16, 512, 64), "float16")
        assert f"attention/{kernel}" in str(vk.compile(vk.attention).explain(q, q, q))


def test_sizes_that_are_not_whole_quads(lavapipe, rng):
    check(lavapipe, attention_case(rng, "float32", (2, 5, 7), (2, 9, 7), 5, scale=0.9))


@pytest.mark.parametrize("mask", [(), (9,), (5, 1), (2, 5, 9), (3, 1, 1, 1, 9), (4, 1, 5, 9)])
def test_masks_and_leading_axes_broadcast(lavapipe, rng, mask):
    mask = np.asarray(rng.standard_normal(mask, np.float32))
    check(lavapipe, attention_case(rng, "float32", (3, 1, 2, 5, 8), (4, 1, 9, 8), mask=mask))


def test_special_scores(lavapipe, rng):
    mask = np.zeros((4, 9), np.float32)
    mask[0], mask[1], mask[2, :8], mask[3, 0] = -np.inf, np.finfo("f4").min, -np.inf, np.nan
    case = attention_case(rng, "float32", (1, 4, 8), (1, 9, 8), mask=mask)
    for device in (lavapipe, forced(lavapipe, SHARED_TILES[-1], 2)):
        result, v = check(device, case).numpy()[0], case.args[2][0]
        assert not result[0].any()
        assert np.allclose(result[1:3], [v.mean(0), v[8]], atol=1e-6)
        assert np.isnan(result[3]).all()


def test_large_scores_do_not_overflow(lavapipe, rng):
    case = attention_case(rng, "float32", (1, 4, 8), (1, 99, 8), scale=1e6)
    check(lavapipe, case)


@pytest.mark.parametrize(
    ("q", "k"),
    [
        ((2, 0, 8), (2, 3, 8)),
        ((2, 3, 8), (1, 0, 8)),
        ((0, 3, 8), (0, 3, 8)),
        ((1, 2, 0), (1, 3, 0)),
    ],
)
def test_empty(lavapipe, rng, q, k):
    check(lavapipe, attention_case(rng, "float32", q, k, 8))


@pytest.mark.parametrize("length", [-3, 0, 1, 99])
def test_a_tensor_length_is_clamped(lavapipe, rng, length):
    case = attention_case(rng, "float32", (3, 1, 8), (1, 40, 8), length=np.array(length, "int8"))
    check(lavapipe, case)


def test_mixed_dtypes(lavapipe, rng):
    case = attention_case(rng, "float32", (2, 3, 8), (2, 9, 8))
    q, k, v = case.args
    check(lavapipe, replace(case, args=(q, k.astype("bfloat16"), v.astype("float16"))))


def test_turned_heads_and_parts_of_a_cache_are_read_in_place(lavapipe):
    def layer(x, cache):
        return vk.attention(
            x.reshape(2, 5, 4, 8).swapaxes(1, 2), cache[0, :, :, 3:], cache[1, :, :, 3:]
        )

    assert dispatches(layer, *inputs((2, 5, 32), (2, 2, 2, 12, 8))) == 1


def test_scores_are_never_stored(lavapipe):
    (x,) = inputs((1, 2048, 8))
    before, attend = memory_baseline(lavapipe), vk.compile(vk.attention)
    attend(x, x, x)  # a compiled function keeps its scratch memory
    assert lavapipe.memory_stats().in_use - before < 2048**2 // 8


@pytest.mark.parametrize(
    ("error", "pattern", "args", "kwargs"),
    [
        (vk.ShapeError, r"add an axis", (X[0], X, X), {}),
        (vk.ShapeError, "one size", (X, X[..., :2], X), {}),
        (vk.ShapeError, "same heads and tokens", (X, X, X[:1]), {}),
        (vk.DTypeError, "must hold floats", (X, X, X.astype("int8")), {}),
        (vk.ShapeError, "multiple", (X[:1], X, X), {}),
        (vk.ShapeError, "do not broadcast", (X[None].repeat(3, 0), X[None].repeat(2, 0), X), {}),
        (vk.ShapeError, r"scores' \(2, 3, 3\)", (X, X, X), {"mask": X}),
        (vk.DTypeError, "mask != 0", (X, X, X), {"mask": np.int32([1, 0, 1])}),
        (vk.DTypeError, "must be an integer", (X, X, X), {"length": 1.5}),
        (vk.ShapeError, "leading axes", (X, X, X), {"length": [1, 2]}),
        (vk.ArgumentError, "from 0 to the 3 keys", (X, X, X), {"length": 4}),
        (vk.ArgumentError, "finite", (X, X, X), {"scale": np.inf}),
        (vk.ArgumentError, "causal", (X, X, X), {"causal": "yes"}),
    ],
)
def test_bad_input(lavapipe, error, pattern, args, kwargs):
    refused(error, pattern, "attention", *args, **kwargs)


def test_tuning_tries_variants_that_agree(lavapipe, rng):
    case, device = attention_case(rng, "float32", (3, 1, 8), (1, 300, 8)), as_gpu(lavapipe)
    task = _check(*harness.specs(case.args), (), False, False, False, 1.0, Rules.OWN, -np.inf)
    variants = list(task.variants(device._capabilities))
    assert {each.splits > 1 for each in variants} == {False, True}
    assert {each.tile.kernel for each in variants} == {"direct", "tiled"}
    for variant in variants:
        check(device._with(variant=variant), case)


def test_a_hidden_value_does_not_count(device):
    q, v = np.zeros((1, 3, 4), np.float32), np.float32([[[2], [np.inf], [np.nan]]])
    assert vk.attention(q, q, v, causal=True)[0, :2, 0].tolist() == [2, np.inf]
    assert vk.attention(q, q, v, mask=np.float32([0, -np.inf, -np.inf])).ravel().tolist() == [2] * 3
