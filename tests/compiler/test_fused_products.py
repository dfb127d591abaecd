"""Products read views in place and run the steps that follow them, in every kernel."""

import functools

import pytest
from compiled import dispatches, inputs, is_roomy

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._kernels.products import tiles
from vkops._variants import Kernel, Variant
from vkops.testing._cases.products import THIN_TILES

QUANT, WIDE = vk.Quant(0.07, -3), vk.Quant(2.0, 5)
MATRIX_TILES = [tiles.COOPERATIVE_TILES[-1], tiles.SHARED_TILES[-1], *THIN_TILES]

VIEWS = {
    "b.T": lambda a, b: a @ b.T,
    "a.T": lambda a, b: a.T @ b,
    "both": lambda a, b: vk.linear(a.T, b.T),
    "aligned slices": lambda a, b: a[3:, 8:24] @ b[1:17, 8:],
    "ragged slices": lambda a, b: a[::-2, 1:20] @ b[2:, 3:22].T,
    "heads": lambda a, b: (
        a.reshape(2, 20, 5, 8).transpose(0, 2, 1, 3) @ b.reshape(2, 20, 5, 8).transpose(0, 2, 3, 1)
    ),
    "broadcast": lambda a, b: a.reshape(4, 10, 40) @ vk.broadcast_to(b, (4, 40, 40)),
}


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("product", VIEWS.values(), ids=VIEWS)
def test_a_product_reads_views_in_place(lavapipe, product, dtype):
    assert dispatches(product, *inputs((40, 40), (40, 40), dtype=dtype)) == 1


@pytest.mark.parametrize("product", VIEWS.values(), ids=VIEWS)
def test_views_need_no_feature(device, product):
    assert dispatches(product, *inputs((40, 40), (40, 40))) == 1


@pytest.mark.parametrize("product", VIEWS.values(), ids=VIEWS)
def test_weights_are_packed_from_a_view(lavapipe, product):
    a, b = inputs((40, 40), (40, 40), dtype="int8")
    assert dispatches(product, a, b) == dispatches(vk.matmul, a, b)


@pytest.mark.parametrize("splits", [1, 2])
@pytest.mark.parametrize("tile", MATRIX_TILES, ids=str)
def test_every_gpu_kernel_keeps_the_order_of_its_sums(lavapipe, tile, splits):
    with as_gpu(lavapipe)._with(variant=Variant(tile=tile, splits=splits)):
        dtype = "float16" if tile.kernel is Kernel.COOPERATIVE else "float32"
        a, b, c = inputs((37, 1040), (44, 1040), (37, 44), dtype=dtype)
        assert dispatches(lambda a, b, c: vk.tanh(a @ b.T * 0.01 + c), a, b, c) == splits
        assert dispatches(lambda a, b: vk.linear(a.T, b.T), a.T, b.T) == splits


@pytest.mark.parametrize("columns", [16, 19])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int16"])
def test_steps_follow_a_product(device, dtype, columns):
    a, b, c = inputs((3, 7, 24), (24, columns), (7, 1), dtype=dtype)
    apart = not is_roomy(device)
    assert dispatches(lambda a, b, c: vk.relu(a @ b + c), a, b, c) == 1 + apart
    assert dispatches(lambda a, b: (a @ b).reshape(-1) > 2, a, b) == 1 + apart


def test_a_product_that_is_needed_elsewhere_is_stored(driver):
    assert dispatches(lambda a: ((y := a @ a) + 1, y), *inputs((8, 8))) == 2


def test_a_product_widens_float16_itself(driver):
    (x,), (w,) = inputs((5, 24)), inputs((16, 24), dtype="float16")
    assert dispatches(lambda x, w: x @ w.astype("float32").T, x, w) == 1


def convolutions(layout):
    options = {"layout": layout, "padding": "valid"}
    return {
        "plain": (functools.partial(vk.conv2d, **options), (8, 3, 3, 8)),
        "groups": (functools.partial(vk.conv2d, groups=2, **options), (8, 3, 3, 4)),
        "depthwise": (functools.partial(vk.depthwise_conv2d, **options), (1, 3, 3, 8)),
    }


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("kind", ["plain", "groups", "depthwise"])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_residual_block_is_one_dispatch(lavapipe, layout, kind, quantized, on_gpu):
    convolve, filters = convolutions(layout)[kind]
    widths = [(1, 1) if axis in "HW" else (0, 0) for axis in layout]
    options = {"out_quant": WIDE} if quantized else {}
    with as_gpu(lavapipe) if on_gpu else lavapipe:
        dtype, quant = ("int8", QUANT) if quantized else ("float32", None)
        (x,) = inputs(
            [{"N": 2, "H": 9, "W": 7, "C": 8}[a] for a in layout], dtype=dtype, quant=quant
        )
        (w,) = inputs(filters, dtype=dtype, quant=quant and vk.Quant(0.01))

        def block(x):
            y = convolve(vk.pad(x, widths), w, **options)
            return vk.add(y, x, activation="relu", **options)

        assert dispatches(block, x) == 1


def test_only_a_border_of_zeros_round_the_images_folds(driver):
    x, w = inputs((1, 6, 7, 3), (4, 3, 3, 3))
    around = (0, 0), (0, 5), (4, 1), (0, 0)

    def padded(*args, **kwargs):
        return lambda x: vk.conv2d(vk.pad(x, *args, **kwargs), w, stride=2, padding="same")

    assert dispatches(padded(around), x) == 1
    assert dispatches(padded(around, constant_values=1), x) == 2
    assert dispatches(padded(around, "reflect"), x) == 2
    assert dispatches(padded(((1, 0), (1, 1), (1, 1), (0, 0))), x) == 2
