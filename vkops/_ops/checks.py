"""Checks of values that are on the device. They raise at the next wait, and cause none."""

from vkops._errors import VkopsError
from vkops._kernels.faults import Require, Site
from vkops._ops.engine import apply
from vkops._spec import Spec
from vkops._tensor import Tensor


def require(conditions: Tensor, op: str, error: type[VkopsError], message: str) -> None:
    """Have `op` raise unless all of the bools are true."""
    if conditions.size:
        apply(_check_require, (conditions,), op, error, message)


def _check_require(conditions: Spec, op: str, error: type[VkopsError], message: str) -> Require:
    return Require(conditions.size, Site(op, error, message))
