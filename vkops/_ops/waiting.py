"""For the ops whose result's shape depends on values."""

from typing import Any

from vkops._errors import NoValuesError
from vkops._runtime.device import Device
from vkops._tensor import Tensor


def has_values(x: Tensor) -> bool:
    """Not while `compile` traces or `validate` checks, unless it is a constant."""
    return isinstance(x._owner, Device)


def awaited(x: Tensor, cure: str) -> Any:
    """The values of `x` as Python numbers, once the device has them."""
    if not has_values(x):
        raise NoValuesError(
            f"the result's shape depends on values, which vk.compile and vk.validate lack; {cure}"
        )
    return x.tolist()
