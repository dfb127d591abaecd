"""Runs test code under Vulkan's validation layer, with its synchronization checks on."""

import os
from pathlib import Path

from isolation import call


def layer_variables():
    from conftest import missing  # not at the top, as that interpreter needs no fixtures

    prefix = os.environ.get("VKOPS_TEST_VALIDATION_LAYER") or missing("the validation layer")
    libraries = os.environ.get("LD_LIBRARY_PATH"), str(Path(prefix, "lib"))
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "VK_LAYER_PATH": str(Path(prefix, "share/vulkan/explicit_layer.d")),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
        # Without this, the layer sees no hazard that involves a shader.
        "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
    }


def validated(function, /, *, device, **arguments):
    """What the layer prints while `function` runs in a fresh interpreter."""
    name, env = (function.__module__, function.__name__), layer_variables()
    return call(_with_layer_loaded, device=device, env=env, name=name, arguments=arguments)


def _with_layer_loaded(name, arguments):
    getattr(__import__(name[0]), name[1])(**arguments)
    assert "libVkLayer_khronos_validation" in Path("/proc/self/maps").read_text()
