"""Plans for devices that are not here: every tile must fit, and the right kernel be chosen."""

import itertools
from dataclasses import replace

import pytest

import vkops as vk
from vkops._capabilities import (
    EXTRAS,
    FEATURES,
    Capabilities,
    Chip,
    Driver,
    Fragment,
    Limits,
    Trait,
    Vendor,
)
from vkops._kernels.products import tiles
from vkops._ops.linalg.matmul import _check_matmul


def gpu(subgroup, shared, m, n, vendor=Vendor.NVIDIA, traits=frozenset({Trait.FAST_DOT_PRODUCT})):
    fragments = (
        Fragment(m, n, 16, "float16", "float16", "float16"),
        Fragment(m, n, 16, "float16", "float16", "float32"),
        Fragment(m, n, 32, "int8", "int8", "int32"),
    )
    limits = Limits(
        max_storage_buffers=8, max_invocations=1024, max_shared_bytes=shared, subgroup_size=subgroup
    )
    chip = Chip(vendor, least_subgroup=subgroup)
    features, extras = frozenset(FEATURES), frozenset(EXTRAS)
    return Capabilities("discrete", features, limits, fragments, traits, chip, extras)


NVIDIA = gpu(32, 49152, 16, 16)
NVIDIA_DRIVER = replace(NVIDIA, chip=replace(NVIDIA.chip, driver=Driver.NVIDIA_PROPRIETARY))
DEVICES = [NVIDIA, gpu(64, 32768, 16, 16), gpu(32, 16384, 8, 8), gpu(64, 32768, 64, 64)]
DEVICES += [NVIDIA_DRIVER, Capabilities(), Capabilities("cpu")]


def product(m, n, k, dtype):
    a, b = vk.Spec((m, k), dtype), vk.Spec((k, n), dtype)
    return _check_matmul(a, b, None, None, None, None, "litert")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_chosen_tiles_fit(device, dtype):
    for m, n, k in itertools.product((1, 3, 17, 64, 1000, 4097), repeat=3):
        problem = product(m, n, k, dtype).problem(device)
        tile = tiles.choose(problem)
        assert problem.fits(tile)
        assert tile.rows % tile.down == tile.columns % (4 * tile.across) == 0


@pytest.mark.parametrize(
    ("sizes", "dtype", "without", "shaders"),
    [
        ((4096, 4096, 4096), "float32", (), ["tiled-matrix-float"]),
        ((4096, 4096, 4096), "float16", (), ["cooperative-matrix-float"]),
        ((4096, 4096, 4096), "int8", (), ["cooperative-matrix-dot"]),
        ((4096, 4096, 4096), "int8", ("cooperative_matrix",), ["tiled-matrix-dot"]),
        ((4096, 4096, 4096), "int8", ("all",), ["tiled-matrix-bytes"]),
        ((8192, 1, 8192), "float32", (), ["direct-matrix-float"]),
        ((64, 64, 100_000), "float32", (), ["tiled-matrix-float", "finish-matrix-float"]),
    ],
)
def test_kernel_choice(sizes, dtype, without, shaders):
    dispatches = product(*sizes, dtype).dispatches(NVIDIA.without(without))
    assert [each.shader.removeprefix("products/") for each in dispatches] == shaders


def chosen(device, dtype):
    problem = product(4096, 4096, 4096, dtype).problem(device)
    tile = tiles.choose(problem)
    return tile.kernel, tile.rows, tile.columns, problem.arithmetic


@pytest.mark.parametrize("dtype", ["float16", "int8"])
@pytest.mark.parametrize(("depth", "vectors"), [(4096, 8), (4097, 4), (128, 4)])
def test_nvidias_slices_are_deep_where_lines_are_long_and_aligned(dtype, depth, vectors):
    tile = tiles.choose(product(4096, 4096, depth, dtype).problem(NVIDIA_DRIVER))
    assert tile == replace(tiles.NVIDIA_TILE, vectors=vectors)


def test_intel_gets_small_tiles_and_matrices_only_from_xe2():
    assert chosen(gpu(8, 65536, 8, 8, Vendor.INTEL), "float16") == ("tiled", 64, 32, "float")
    assert chosen(gpu(8, 65536, 8, 8, Vendor.INTEL), "float32") == ("tiled", 64, 32, "float")
    assert chosen(gpu(16, 65536, 8, 16, Vendor.INTEL), "float16")[:3] == ("cooperative", 64, 32)


def test_emulated_instructions_are_avoided():
    assert chosen(gpu(64, 65536, 16, 16, Vendor.AMD, frozenset()), "int8")[3] == "bytes"
    rdna2 = replace(gpu(64, 65536, 16, 16), chip=Chip(Vendor.AMD, driver=Driver.AMD_PROPRIETARY))
    rdna3 = replace(rdna2, traits=frozenset(Trait))
    assert [chosen(each, "float16")[0] for each in (rdna2, rdna3)] == ["tiled", "cooperative"]
