"""The windows that taper a signal before its spectrum is taken."""

from __future__ import annotations

import math

from vkops import _registry as ops
from vkops._arguments import integer
from vkops._ops.creation.ranges import arange
from vkops._ops.decorators import op
from vkops._runtime.device import Device
from vkops._tensor import Tensor


def _places(m: int, device: Device | None) -> Tensor:
    """From -1 to 1, and the same on both sides."""
    count = integer("m", m)
    return arange(1 - count, count, 2, device=device) / max(count - 1, 1)


@op
def bartlett(m: int, *, device: Device | None = None) -> Tensor:
    """A triangle of `m` points.

    >>> vk.bartlett(5).tolist()
    [0.0, 0.5, 1.0, 0.5, 0.0]
    """
    return 1 - abs(_places(m, device))


@op
def hanning(m: int, *, device: Device | None = None) -> Tensor:
    """Hann's window of `m` points: a raised cosine that ends at 0."""
    return 0.5 + 0.5 * ops.cos(math.pi * _places(m, device))


@op
def hamming(m: int, *, device: Device | None = None) -> Tensor:
    """Hamming's window of `m` points: a raised cosine that ends at 0.08."""
    return 0.54 + 0.46 * ops.cos(math.pi * _places(m, device))


@op
def blackman(m: int, *, device: Device | None = None) -> Tensor:
    """Blackman's window of `m` points, which leaks less than Hann's."""
    angles = math.pi * _places(m, device)
    return 0.42 + 0.5 * ops.cos(angles) + 0.08 * ops.cos(2 * angles)
