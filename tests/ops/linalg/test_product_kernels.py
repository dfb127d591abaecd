"""Every kind of operands on every kernel, at sizes below, at and just past the tile's edges."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from product_tools import KERNELS, Forced, check, clamped, forced, with_options

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._variants import Kernel, Tile
from vkops.testing import assert_matches, reference
from vkops.testing._case import KINDS, random_array, random_case

PAIRS = [(k, name) for k in KERNELS for name, kind in KINDS.items() if KERNELS[k].takes(kind)]
# One kind for each arithmetic that a kernel has, where the kind is not what is being tested.
SAMPLE = [
    ("portable", "float32"),
    ("portable", "per-channel uint8"),
    ("dot", "quantized uint8"),
    ("cooperative", "float16"),
    ("cooperative", "quantized int8"),
    ("direct", "int32"),
    ("vector", "quantized uint8"),
]


def edge_sizes(tile, kind):
    """(M, N, K). Ragged N and K go together, as each alignment compiles a pipeline."""
    lanes = 16 if kind.x.endswith("int8") else 8 if tile.kernel is Kernel.COOPERATIVE else 4
    m, n, k = tile.rows, tile.columns, lanes * tile.vectors * tile.along
    rows = (m - 1, m, m + 1, 9 * m + 1)  # the last starts a second band of tiles
    yield from itertools.product(rows, (n, 2 * n), (k, 2 * k + lanes))
    yield from itertools.product(rows[:3], (n - 1, n + 1), (k - 1, k + 1, 2 * k + 1))


def check_edges(device, kernel, kind, op):
    rng = np.random.default_rng(0)
    with forced(device, kernel) as device:
        for turn, (m, n, k) in enumerate(edge_sizes(kernel.tile, kind)):
            case = random_case(rng, op, kind, (m, k), (k, n) if op == "matmul" else (n, k), (n,))
            result = check(device, clamped(case) if turn % 2 else case).numpy()
            if kind.quantized and not turn % 2 and m > 4:
                assert len(np.unique(result)) > min(result.size, 256) / 4, "it saturates"


@pytest.mark.parametrize(("kernel", "kind"), PAIRS)
def test_matmul_at_tile_edges(lavapipe, kernel, kind):
    check_edges(lavapipe, KERNELS[kernel], KINDS[kind], "matmul")


@pytest.mark.parametrize(
    ("kernel", "kind"), [("portable", "float16"), ("cooperative", "float16"), ("vector", "float32")]
)
def test_linear_at_tile_edges(lavapipe, kernel, kind):
    """Unpacked weights are loaded along k here, and along the columns in matmul."""
    check_edges(lavapipe, KERNELS[kernel], KINDS[kind], "linear")


@pytest.mark.parametrize(
    ("kernel", "kind"), [("portable", "float16"), ("dot", "quantized uint8"), ("vector", "int32")]
)
def test_tile_edges_with_subgroups_of_four(swiftshader, kernel, kind):
    check_edges(swiftshader, KERNELS[kernel], KINDS[kind], "matmul")


@pytest.mark.parametrize(("kernel", "kind"), SAMPLE)
def test_split_sums_of_batches(lavapipe, kernel, kind):
    rng = np.random.default_rng(1)
    with forced(lavapipe, KERNELS[kernel], splits=3) as device:
        for k in (259, 131):
            case = random_case(rng, "matmul", KINDS[kind], (3, 5, k), (3, k, 19), (3, 5, 19))
            check(device, clamped(case))


@pytest.mark.parametrize(("kernel", "kind"), SAMPLE)
def test_convolutions_share_the_kernel(lavapipe, kernel, kind):
    rng, kind = np.random.default_rng(2), KINDS[kind]
    sliding = {"stride": (2, 1), "padding": ((2, 1), (0, 3))}
    grouped = random_case(
        rng, "conv2d", kind, (2, 9, 5, 32), (40, 3, 2, 16), (40,), groups=2, dilation=2, **sliding
    )
    transposed = random_case(
        rng, "conv2d_transpose", kind, (2, 16, 5, 4), (5, 3, 4, 16), (5,), layout="NCHW", **sliding
    )
    with forced(lavapipe, KERNELS[kernel]) as device:
        check(device, grouped)
        check(device, transposed)


@pytest.mark.parametrize(("kernel", "kind"), SAMPLE)
def test_few_channels_are_read_by_the_window_row(lavapipe, kernel, kind):
    rng = np.random.default_rng(7)
    with forced(lavapipe, KERNELS[kernel]) as device:
        for channels, width, padding in ((3, 3, "same"), (1, 5, ((0, 1), (21, 19))), (7, 5, 2)):
            shapes = (2, 5, 7, channels), (8, 2, width, channels), (8,)
            sliding = {"stride": (1, 2), "padding": padding, "dilation": (2, 1)}
            check(device, random_case(rng, "conv2d", KINDS[kind], *shapes, **sliding))


def test_weights_are_packed_anew_where_their_layout_differs(lavapipe):
    x, w = (random_array(np.random.default_rng(8), (2, 5, 5, 3), "int8") for _ in range(2))
    weights = vk.asarray(w[:, :2, :2])
    for options in ({}, {"dilation": 2}, {"stride": 2}, {"layout": "NCHW"}):
        image = x.transpose(0, 3, 1, 2) if "layout" in options else x
        expected = reference.conv2d(image, w[:, :2, :2], **options)
        assert_matches(vk.conv2d(image, weights, **options), expected)


STRIPS = Tile(Kernel.DEPTHWISE, rows=8, columns=16, down=4)
ALONG_CHANNELS = Tile(Kernel.DEPTHWISE, rows=4, columns=32, down=1, across=8, vectors=3)


@pytest.mark.parametrize(
    ("kind", "tile"), list(itertools.product(KINDS, (STRIPS, ALONG_CHANNELS))), ids=str
)
def test_depthwise_at_tile_edges(lavapipe, kind, tile):
    rng = np.random.default_rng(3)
    with forced(lavapipe, Forced(tile)) as device:
        for width, channels in itertools.product((7, 8, 9), (12, 15, 16, 17, 20)):
            shapes = (1, 3, width, channels), (1, 3, 2, channels), (channels,)
            case = random_case(rng, "depthwise_conv2d", KINDS[kind], *shapes, padding=(0, 1))
            check(device, clamped(case) if width % 2 else case)


def test_split_depthwise_sums(lavapipe):
    rng = np.random.default_rng(4)
    kernel = Forced(Tile(Kernel.DEPTHWISE, rows=8, columns=8, down=8), ("all",))
    shapes = (2, 6, 6, 6), (1, 5, 3, 6), (6,)
    case = random_case(rng, "depthwise_conv2d", KINDS["per-channel int8"], *shapes, padding="same")
    with forced(lavapipe, kernel, splits=3) as device:
        check(device, with_options(case, rounding="xnnpack"))


@pytest.mark.parametrize(
    ("op", "kind", "x", "w"),
    [
        ("matmul", "float32", (300, 700), (700,)),
        ("matmul", "float32", (700,), (700, 300)),
        ("matmul", "float32", (33, 33), (33, 33)),
        ("matmul", "int32", (300, 3, 3), (300, 3, 3)),
        ("matmul", "float32", (40, 1024), (1024, 40)),
        ("linear", "quantized uint8", (3, 1280), (101, 1280)),
        ("depthwise_conv2d", "quantized uint8", (1, 9, 9, 48), (1, 3, 3, 48)),
    ],
)
def test_the_rules_for_gpus(lavapipe, op, kind, x, w):
    check(as_gpu(lavapipe), random_case(np.random.default_rng(5), op, KINDS[kind], x, w, None))


@pytest.mark.lavapipe_only
def test_cooperative_blocks_of_several_fragments(lavapipe):
    kernel = KERNELS["cooperative"]
    kernel = replace(kernel, tile=replace(kernel.tile, rows=16, columns=48, down=1, vectors=1))
    case = random_case(
        np.random.default_rng(6), "matmul", KINDS["float16"], (35, 24), (24, 56), None
    )
    with forced(lavapipe, kernel) as device:
        check(device, case)
