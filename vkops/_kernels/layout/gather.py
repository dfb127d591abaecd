"""The host's half of shaders/layout/gather.glsl."""

import math

from vkops._capabilities import Capabilities
from vkops._kernels.common import workgroup_size
from vkops._kernels.layout.codes import Walk
from vkops._plan import VECTOR_BYTES

_SHORTEST_RUN = 3  # in units; loading a run costs about as much as locating this many


def widest_unit(*lengths: int) -> int:
    """The most bytes that can move as one, where everything comes in these lengths."""
    return math.gcd(VECTOR_BYTES, *lengths)


def gather_constants(device: Capabilities, unit: int, run: int, step: int = 1) -> dict[str, int]:
    """The engine's settings for a source that comes in runs of `run` units, `step` apart."""
    if device.kind != "cpu" and step == 1 and unit < VECTOR_BYTES <= run * unit // 2:
        walk = Walk.CONTIGUOUS_VECTORS
    elif unit < 4 and step == 1 and run >= _SHORTEST_RUN:
        walk = Walk.CONTIGUOUS_WORDS
    elif unit < VECTOR_BYTES <= run * unit // 2:
        walk = Walk.STRIDED_RUNS
    else:
        walk = Walk.UNITS
    return {"WORKGROUP": workgroup_size(device), "UNIT": unit, "WALK": walk}
