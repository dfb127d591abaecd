"""Checks of values that are on the device. They raise by the next wait."""

from collections.abc import Sequence
from typing import Any

from vkops._errors import ArgumentError, VkopsError
from vkops._kernels.faults import Require, Site
from vkops._ops.engine import apply
from vkops._ops.operands import device_of, has_values
from vkops._spec import Spec
from vkops._tensor import Tensor


def require(conditions: Tensor, op: str, error: type[VkopsError], message: str) -> None:
    """Have `op` raise unless all of the bools are true."""
    if conditions.size:
        apply(_check_require, (conditions,), op, error, message)


def require_of(holds: Tensor, given: Sequence[Any], op: str, message: str) -> None:
    """Raise at once for what was `given` on the host, as NumPy does, and else by the next wait."""
    if device_of(*given) or not has_values(holds):
        require(holds, op, ArgumentError, message)
    elif not holds.all():
        raise ArgumentError(message)


def _check_require(conditions: Spec, op: str, error: type[VkopsError], message: str) -> Require:
    return Require(conditions.size, Site(op, error, message))
