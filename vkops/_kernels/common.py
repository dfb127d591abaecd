"""The host's half of shaders/include/grid.glsl, divide.glsl, types.glsl and vector.glsl."""

from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.codes import Type

_PREFERRED_WORKGROUP = 256


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def type_code(dtype: DType) -> Type:
    return Type[dtype.name.upper()]


def workgroup_size(device: Capabilities) -> int:
    """Invocations per workgroup for a kernel whose invocations are independent."""
    return min(_PREFERRED_WORKGROUP, device.limits.max_invocations)


def with_vectors(shader: str, device: Capabilities) -> str:
    """The variant of `shader` that moves 16 bytes fastest: on a CPU, as two 64-bit words."""
    return f"{shader}-longs" if device.kind == "cpu" and "int64" in device.features else shader


def flat_grid(workgroups: int, device: Capabilities) -> tuple[int, int, int]:
    """A grid of at least `workgroups`, folded into rows where one axis cannot hold them."""
    rows = ceil_div(workgroups, device.limits.max_workgroups[0])
    return ceil_div(workgroups, rows), rows, 1


def divisor(value: int) -> tuple[int, int]:
    """The shaders' `Divisor`: `value`, and the multiplier that stands in for dividing by it."""
    value = max(value, 1)
    shift = (value - 1).bit_length()
    return value, (2**32 * (2**shift - value)) // value + 1
