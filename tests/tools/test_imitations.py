"""The imitations of GPUs: each shows a fault that lavapipe hides, and our kernels have none."""

import numpy as np
import pytest
from conftest import named_device

import vkops as vk
from ci.imitations import MODELS
from ci.imitations.indices import stray_indices
from vkops.testing._cases import families, family_cases

SIZE = 128
VALUES = np.arange(1, SIZE + 1, dtype=np.uint32)


def result(device, body):
    source = f"""#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = {SIZE}) in;
layout(binding = 0) readonly buffer X {{ uint x[]; }};
layout(binding = 1) writeonly buffer Y {{ uint y[]; }};
shared uint tile[{SIZE}];
void main() {{
    uint i = gl_LocalInvocationID.x;
    {body}
}}"""
    with device:
        kernel = vk.kernel(source, name="faulty")
        return kernel(VALUES, outputs=vk.Spec(SIZE, "uint32"), groups=1).numpy()


@pytest.mark.usefixtures("needs_glslang")
def test_a_missing_barrier_shows(lavapipe):
    body = "tile[i] = 0; barrier(); tile[i] = x[i]; {} y[i] = tile[i % 2];"
    expected, gpu = VALUES[np.arange(SIZE) % 2], named_device("lavapipe-as-nvidia")
    assert (result(lavapipe, body.format("")) == expected).all()
    assert (result(gpu, body.format("")) != expected).any()
    assert (result(gpu, body.format("barrier();")) == expected).all()


@pytest.mark.usefixtures("needs_glslang")
@pytest.mark.parametrize(
    ("read", "what"), [("x[i + 1]", "binding 0"), ("tile[i + 1]", "a shared array")]
)
def test_an_index_past_the_end_shows_though_its_value_is_dropped(read, what):
    body = f"tile[i] = x[i]; barrier(); uint next = {read}; y[i] = i % 2 == 0 ? next : 0;"
    assert result(named_device("lavapipe-as-amd"), body)[::2].tolist() == VALUES[1::2].tolist()
    (stray,) = stray_indices()
    assert stray.endswith(f"indexes past {what}")


@pytest.mark.usefixtures("needs_glslang")
@pytest.mark.parametrize(("model", "size"), [("nvidia", 32), ("amd", 64), ("adreno", 128)])
def test_subgroups_have_the_size_of_the_gpus(model, size):
    found = result(named_device(f"lavapipe-as-{model}"), "y[i] = subgroupExclusiveAdd(x[i]);")
    assert (found == VALUES.reshape(-1, size).cumsum(1).ravel() - VALUES).all()


@pytest.mark.slow
@pytest.mark.parametrize("family", sorted(set(families()) - {"tiles"}))  # see test_gpu_tiles.py
def test_the_cases_of_vkops_check(family):
    """The models take turns, but all of them run the cases that are there for a kernel."""
    gpus = [named_device(f"lavapipe-as-{model}") for model in MODELS]
    for turn, case in enumerate(family_cases(family)):
        for gpu in [gpus[turn % len(gpus)]] if case.is_by_default else gpus:
            case.check(gpu)
