"""Runs a script on lavapipe with the kernels for GPUs: `python -m ci.as_gpu examples/photo.py`."""

import runpy
import sys

import vkops as vk
from vkops._capabilities import Trait


def as_gpu(device: vk.Device) -> vk.Device:
    """The same hardware, with kernels chosen by the rules for GPUs."""
    traits = device._capabilities.traits | {Trait.FAST_DOT_PRODUCT}
    return device._with(kind="discrete", traits=traits)


if __name__ == "__main__":
    sys.argv = sys.argv[1:] or sys.exit(__doc__)
    with as_gpu(vk.default_device()):
        runpy.run_path(sys.argv[0], run_name="__main__")
