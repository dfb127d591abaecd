"""The host's half of the headers in shaders/include/."""

from collections.abc import Sequence
from dataclasses import replace

from vkops._capabilities import Capabilities, Fragment, Trait, Vendor
from vkops._dtypes import FLOAT64, ROWS, DType
from vkops._kernels.dispatch import Dispatch, round_up
from vkops._variants import WORKGROUPS, Variant

_PREFERRED_WORKGROUP = 256
_MATRIX_FEATURES = {"cooperative_matrix", "float16", "int8", "int16", "storage8", "storage16"}


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def power_of_two(wanted: int, most: int = 2**31) -> int:
    """The least power of two that reaches `wanted`, but no more than `most`."""
    return min(1 << max(wanted - 1, 0).bit_length(), most)


def team_size(items: int, each: int) -> int:
    """The least power of two of invocations that cover `items` with `each` apiece."""
    return power_of_two(ceil_div(items, each))


def burst(loads: int, most: int, device: Capabilities) -> int:
    """How many of an invocation's loads to ask for together, so that their latencies overlap.

    The last burst is filled up, by a third of the loads at most. A CPU saves a loop's overhead.
    """
    sizes = (size for size in (8, 4, 2) if size <= min(most, 4 if device.kind == "cpu" else 8))
    return next((size for size in sizes if 0 < 3 * round_up(loads, size) <= 4 * loads), 1)


def type_code(dtype: DType) -> int:
    return ROWS[dtype].code


def workgroup_size(device: Capabilities) -> int:
    """Invocations per workgroup for a kernel whose invocations are independent."""
    return min(device.variant.workgroup or _PREFERRED_WORKGROUP, device.limits.max_invocations)


def filling_workgroup(invocations: int, device: Capabilities, least: int = 64) -> int:
    """As `workgroup_size`, but smaller where so few invocations would then reach more cores."""
    usual = workgroup_size(device)
    if device.variant.workgroup or device.kind == "cpu":
        return usual
    fewest = max(least, device.limits.subgroup_size)
    return min(max(power_of_two(invocations // (2 * device.cores) + 1) // 2, fewest), usual)


def with_vectors(shader: str, device: Capabilities) -> str:
    """The variant of `shader` that moves 16 bytes fastest: on a CPU, as two 64-bit words."""
    return f"{shader}-longs" if device.kind == "cpu" and "int64" in device.features else shader


def with_doubles(shader: str, *dtypes: DType) -> str:
    """The variant of `shader` that these dtypes need. float64 stays out of the others."""
    return f"{shader}-double" if FLOAT64 in dtypes else shader


def has_subgroups(device: Capabilities) -> bool:
    """Whether it has full subgroups that are worth using, as a CPU's are not."""
    able = "subgroup_arithmetic" in device.features and "subgroup_ballot" in device.extras
    return able and Trait.FULL_SUBGROUPS in device.traits and device.kind != "cpu"


def has_many_registers(device: Capabilities) -> bool:
    """Whether an invocation can keep some 200 values, as on desktop GPUs other than Intel's."""
    vendor = device.chip.vendor
    is_desktop = device.kind == "discrete" and vendor != Vendor.INTEL
    return is_desktop or vendor in (Vendor.AMD, Vendor.NVIDIA)


def with_subgroups(dispatch: Dispatch, device: Capabilities) -> Dispatch:
    """`dispatch` on its shader's version that exchanges values in subgroups, if a GPU has them."""
    size = device.limits.subgroup_size
    if not has_subgroups(device) or dispatch.constants["WORKGROUP"] % size:
        return dispatch
    constants = {**dispatch.constants, "SUBGROUP": size}
    shader = f"{dispatch.shader}-subgroups"
    return replace(dispatch, shader=shader, constants=constants, subgroup_size=size)


def largest_fragment(
    device: Capabilities, operands: str, sums: str, *, flexible: bool = False
) -> Fragment | None:
    """Of the cooperative matrices with these dtypes that the kernels can use."""
    usable = (
        each
        for each in device.fragments
        if each == Fragment(each.m, each.n, each.k, operands, operands, sums, flexible=flexible)
        and each.n % 8 == each.k % 8 == 0
    )
    largest = max(usable, key=lambda each: each.m * each.n * each.k, default=None)
    is_enabled = operands != "bfloat16" or Trait.BFLOAT16_MATRICES in device.traits
    return largest if is_enabled and device.features >= _MATRIX_FEATURES else None


def workgroups_for(invocations: int, device: Capabilities) -> int:
    return ceil_div(invocations, workgroup_size(device))


def workgroup_variants(device: Capabilities, runs: Sequence[int] = (0,)) -> list[Variant]:
    """The variants of a task whose kernels take any `workgroup_size`."""
    sizes = [size for size in WORKGROUPS if size <= device.limits.max_invocations]
    return [Variant(size, run) for size in sizes for run in runs]


def divisor(value: int) -> tuple[int, int]:
    """The shaders' `Divisor`: `value`, and the multiplier that stands in for dividing by it."""
    value = max(value, 1)
    shift = (value - 1).bit_length()
    return value, (2**32 * (2**shift - value)) // value + 1
