"""What a device can do, as plain records that kernels are chosen by."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from vkops._errors import ArgumentError

FEATURES = (
    "int8",
    "int16",
    "int64",
    "float16",
    "float64",
    "storage8",
    "storage16",
    "subgroup_arithmetic",
    "integer_dot_product",
    "cooperative_matrix",
    "cooperative_matrix2",
)


@dataclass(frozen=True)
class Limits:
    """A device's limits. The defaults are the least that Vulkan allows."""

    max_buffer_range: int = 2**27
    max_allocation_bytes: int = 2**30
    max_storage_buffers: int = 4
    max_invocations: int = 128
    max_workgroups: tuple[int, int, int] = (65535, 65535, 65535)
    max_shared_bytes: int = 16384
    offset_alignment: int = 256
    subgroup_size: int = 1


@dataclass(frozen=True)
class Fragment:
    """One size of subgroup cooperative matrix product: [m, k] by [k, n], with dtype names."""

    m: int
    n: int
    k: int
    a: str
    b: str
    accumulator: str


@dataclass(frozen=True)
class Capabilities:
    """All that a planner may know of a device."""

    kind: str = "discrete"
    features: frozenset[str] = frozenset()
    limits: Limits = field(default_factory=Limits)
    fragments: tuple[Fragment, ...] = ()

    def without(self, names: Iterable[str]) -> "Capabilities":
        """These capabilities less the named features; "all" leaves the portable kernels alone."""
        disabled = set(names)
        unknown = disabled - {*FEATURES, "all"}
        if unknown:
            raise ArgumentError(
                f"VKOPS_DISABLE names {', '.join(map(repr, sorted(unknown)))}; "
                f"the features are {', '.join(FEATURES)}, or all"
            )
        if "all" not in disabled:
            return replace(self, features=self.features - disabled)
        least = Limits()
        limits = replace(
            self.limits,
            max_storage_buffers=least.max_storage_buffers,
            max_invocations=least.max_invocations,
            max_shared_bytes=least.max_shared_bytes,
        )
        return replace(self, features=frozenset(), limits=limits, fragments=())
