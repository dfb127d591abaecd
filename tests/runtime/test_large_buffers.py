"""Tensors past what one binding covers, which shaders reach by address."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from isolation import call
from test_validation_layer import sampled_cases
from validation_layer import validated

import toolchain
import vkops as vk
from vkops._runtime import drivers, programs
from vkops.testing import assert_matches, reference
from vkops.testing._cases import families

SHAPE = (33, 1024, 1024)  # float32, so 132 MiB
PICKS = np.int32([32, 0, 32, 17])
TALL = np.float32([[1, -2], [3, 0], [0, 5], [-1, 1]])

# Each takes vkops or its references, and x. Small whole numbers keep every sum exact.
CALLS = {
    "an element": lambda ops, x: ops.stack([x[5, 1, 1], x[-1, -1, -1]]),
    "sums": lambda ops, x: ops.sum(x, (0, 2)),
    "argmax": lambda ops, x: ops.argmax(x, 0),
    "transpose": lambda ops, x: ops.transpose(x, (0, 2, 1)),
    "take": lambda ops, x: ops.take(x, PICKS, 0),
    "pad": lambda ops, x: ops.pad(x, ((0, 0), (1, 0), (0, 0)), "wrap"),
    "concatenate": lambda ops, x: ops.concatenate([x[:, :1], x], 1),
    "a large operand, broadcast": lambda ops, x: ops.greater(x, np.float32([[[[0]]], [[[2]]]])),
    "a large x": lambda ops, x: ops.matmul(x.reshape(-1, 4), TALL),
    "a large w": lambda ops, x: ops.linear(x[0, :2], x.reshape(-1, 1024)),
    "pooling": lambda ops, x: ops.max_pool2d(x.reshape(33, 128, 128, 64), 2),
}


@pytest.fixture(scope="module")
def array():
    return np.resize(np.random.default_rng(0).integers(-4, 5, 1_000_003).astype(np.float32), SHAPE)


@pytest.mark.parametrize("name", CALLS)
def test_ops_past_the_range_eager_and_compiled(lavapipe, array, name):
    assert array.nbytes > lavapipe.limits.max_buffer_range
    x, expected = vk.asarray(array), CALLS[name](reference, array)
    assert_matches(CALLS[name](vk, x), expected)
    assert_matches(vk.compile(lambda x: CALLS[name](vk, x))(x), expected)


def test_fusing_never_passes_a_limit_that_separate_ops_keep(lavapipe, array):
    x, k = vk.asarray(array).reshape(-1), np.array([[True], [False]])
    assert_matches(vk.compile(lambda x, k: (x > 0) & k)(x, k), (array.reshape(-1) > 0) & k)


def sum_past_the_range_on_vulkan_1_1():
    assert "vulkan1.2" not in vk.default_device()._capabilities.extras
    assert vk.ones(SHAPE, "int32").sum().item() == np.prod(SHAPE)


def test_a_driver_for_vulkan_1_1_gives_addresses_too(lavapipe, tmp_path):
    source, library = Path(__file__).with_name("vulkan11_driver.c"), tmp_path / "driver.so"
    headers = f"-I{toolchain.prefix() / 'include'}"
    subprocess.run(["cc", "-shared", "-fPIC", headers, source, "-o", library, "-ldl"], check=True)
    manifest = drivers.installed_manifests()[0]
    described = json.loads(manifest.read_text())
    real = manifest.parent / described["ICD"]["library_path"]
    described["ICD"] |= {"library_path": str(library), "api_version": "1.1.0"}
    (tmp_path / "driver.json").write_text(json.dumps(described))
    env = {"VK_DRIVER_FILES": tmp_path / "driver.json", "REAL_DRIVER": real}
    call(sum_past_the_range_on_vulkan_1_1, env=env)


def run_family_by_address(family):
    usual = programs.link

    def link(dispatch, locate, device, *more):
        tiny = replace(device, limits=replace(device.limits, max_buffer_range=0))
        linked = usual(dispatch, locate, tiny, *more)
        assert linked.recipe.edits.addressed
        return linked

    with mock.patch.object(programs, "link", link):
        for case in sampled_cases(family):
            case.check(vk.default_device())


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", [name for name in families() if name not in ("tiles", "dispatches")]
)
def test_every_op_works_by_address_and_draws_no_message(lavapipe, family):
    assert validated(run_family_by_address, device=lavapipe, family=family) == ""
