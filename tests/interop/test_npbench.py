"""NPBench's NumPy kernels, unchanged, give NumPy's digits and dtypes."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import vkops as vk
from benchmarks import npbench

pytestmark = pytest.mark.slow
SIZES = tomllib.loads(Path(__file__).with_name("npbench_sizes.toml").read_text())


@pytest.mark.parametrize("namespace", [vk, np], ids=["vkops", "numpy"])
@pytest.mark.parametrize("name", SIZES)
def test_kernel(lavapipe, public_data, name, namespace):
    kernel = npbench.Kernel.load(public_data, name, "S", SIZES[name])
    kernel.check(kernel.function(namespace))


@pytest.mark.parametrize("name", npbench.TIMED)
def test_the_benchmarks_kernels_are_right_when_compiled(lavapipe, public_data, name):
    kernel = npbench.Kernel.load(public_data, name, "S", SIZES[name])
    assert list(npbench.timings(kernel, 1e-4)) == ["NumPy", "eager", "compiled"]
