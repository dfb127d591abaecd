"""What a device can do, as plain records that kernels are chosen by."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum, auto
from typing import Any

from vkops._errors import ArgumentError
from vkops._variants import Variant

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
# In the order of SPIR-V's execution modes. Vulkan has a property for each, at each width.
FLOAT_CONTROLS = (
    *("shaderDenormPreserve", "shaderDenormFlushToZero", "shaderSignedZeroInfNanPreserve"),
    *("shaderRoundingModeRTE", "shaderRoundingModeRTZ"),
)
# Optional features that only users' shaders need.
EXTRAS = (
    *("subgroup_vote", "subgroup_ballot", "subgroup_shuffle_relative", "subgroup_clustered"),
    *("subgroup_quad", "uniform_storage8", "uniform_storage16", "push8", "push16"),
    *("int64_atomics", "float_atomics", "float_controls"),
    *("memory_model", "memory_model_device_scope", "vulkan1.2", "vulkan1.3"),
    *(f"{control}Float{width}" for control in FLOAT_CONTROLS for width in (16, 32, 64)),
    *("denormBehaviorIndependence32", "denormBehaviorIndependenceAll"),
    *("roundingModeIndependence32", "roundingModeIndependenceAll"),
)


class Trait(StrEnum):
    """What else vkops makes use of, or works around. Unlike features, these are not public."""

    KEEPS_NAN = auto()
    ROUNDS_TO_EVEN = auto()
    EXACT_HALVES = auto()  # it can convert to and from float16 as IEEE does
    FAST_DOT_PRODUCT = auto()  # a driver may offer the instruction and emulate it
    FAST_MIXED_DOT_PRODUCT = auto()  # of uint8 by int8
    BFLOAT16_MATRICES = auto()
    FULL_SUBGROUPS = auto()
    ADDRESSES = auto()
    STATISTICS = auto()
    ABORTS_ON_HALVES = auto()  # its compiler may, on a conversion from float16
    WORST_CASE = auto()  # set by tests: see _spirv/arithmetic.py


class Vendor(IntEnum):
    AMD = 0x1002
    NVIDIA = 0x10DE
    INTEL = 0x8086
    APPLE = 0x106B
    QUALCOMM = 0x5143
    BROADCOM = 0x14E4


class Driver(IntEnum):
    AMD_PROPRIETARY = 1
    AMD_OPEN_SOURCE = 2
    NVIDIA_PROPRIETARY = 4
    SWIFTSHADER = 10
    MOLTENVK = 14
    HONEYKRISP = 26  # Mesa's for Apple's chips, which gives Mesa as their vendor


@dataclass(frozen=True)
class Chip:
    """Which hardware and driver this is, in Vulkan's numbers; 0 where the driver does not say."""

    vendor: int = 0
    model: int = 0
    driver: int = 0
    driver_version: int = 0
    cores: int = 0
    least_subgroup: int = 0  # that a pipeline can ask for
    warps_per_core: int = 0  # on NVIDIA's
    longest_fragment: int = 0  # the side of a flexible one
    fragment_shared_bytes: int = 0  # that it keeps for fragments of a whole workgroup

    @property
    def maker(self) -> int:
        return Vendor.APPLE if self.driver == Driver.HONEYKRISP else self.vendor


@dataclass(frozen=True)
class Limits:
    """A device's limits. The defaults are the least that Vulkan allows.

    Attributes:
        max_buffer_range: the bytes of one buffer that a shader can bind.
        max_allocation_bytes: the bytes of one allocation, and so of one tensor.
        max_storage_buffers: the buffers that a shader can bind.
        max_invocations: the invocations in a workgroup.
        max_workgroups: the workgroups along each axis of one dispatch.
        max_shared_bytes: the shared memory of a workgroup.
        offset_alignment: a bound buffer starts at a multiple of so many bytes.
        subgroup_size: the invocations that run in step, as in a warp.
    """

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
    """One size of cooperative matrix product: [m, k] by [k, n], with dtype names."""

    m: int
    n: int
    k: int
    a: str
    b: str
    accumulator: str
    result: str = ""  # if it is not the accumulator's
    saturates: bool = False
    flexible: bool = False  # whether multiples of the sizes will do: VK_NV_cooperative_matrix2
    invocations: int = 0  # of the workgroup that holds it; 0 if a subgroup does


@dataclass(frozen=True)
class Capabilities:
    """All that a planner may know of a device."""

    kind: str = "discrete"
    features: frozenset[str] = frozenset()
    limits: Limits = field(default_factory=Limits)
    fragments: tuple[Fragment, ...] = ()
    traits: frozenset[Trait] = frozenset()
    chip: Chip = field(default_factory=Chip)
    extras: frozenset[str] = frozenset()
    tuned: Mapping[str, str] = field(default_factory=dict)  # a variant's name by shape class
    variant: Variant = field(default_factory=Variant)  # for the task being planned
    # For checks: the most work in a submission, and functions that edit each shader's SPIR-V.
    work_limit: int = 0
    rewrites: tuple[Callable[[Any], None], ...] = ()

    @property
    def cores(self) -> int:
        """As the driver counts them, or else as is usual for such a device."""
        if self.kind == "discrete":  # none has fewer than 4; a driver that says so runs on a stub
            return self.chip.cores if self.chip.cores >= 4 else 48
        in_laptops = self.chip.maker in (Vendor.INTEL, Vendor.APPLE, Vendor.QUALCOMM)
        return self.chip.cores or (8 if self.kind == "cpu" else 12 if in_laptops else 4)

    @property
    def exact_halves(self) -> bool:
        return Trait.EXACT_HALVES in self.traits and "float16" in self.features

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
            keeps_flexible = "cooperative_matrix2" not in disabled
            fragments = tuple(f for f in self.fragments if keeps_flexible or not f.flexible)
            return replace(self, features=self.features - disabled, fragments=fragments)
        least = Limits()
        limits = replace(
            self.limits,
            max_storage_buffers=least.max_storage_buffers,
            max_invocations=least.max_invocations,
            max_shared_bytes=least.max_shared_bytes,
        )
        return replace(self, features=frozenset(), extras=frozenset(), limits=limits, fragments=())
