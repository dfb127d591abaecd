"""What a driver's compiler says of a kernel, under one set of names."""

from collections.abc import Mapping
from dataclasses import dataclass

# Each driver has its own words. The first that it uses counts.
_INSTRUCTIONS = ("Instructions", "Instruction count", "Instruction Count")
_REGISTERS = (
    "VGPRs",
    "Number of GPRs",
    "Registers used",
    "GPRs",
    "Register Count",
    "GRF registers",
)
_PRIVATE = (
    *("Scratch size", "SLM size", "STP Count", "Scratch"),  # Mesa for AMD, NVIDIA, Adreno, Apple
    *("Scratch Memory Size", "Local Memory Size"),  # Intel; NVIDIA's own
)


@dataclass(frozen=True)
class KernelStatistics:
    """What a driver's compiler made of a kernel. A figure is None where the driver gives none.

    Attributes:
        instructions: each counted once, whatever loops and branches do.
        registers: those of one invocation.
        private_memory: 0 if all values fit the registers. Otherwise the bytes that went to far
            slower memory; on Adreno, the number of stores to it.
        workgroup: the invocations in a workgroup.
        build_seconds: how long the driver took to compile it.
        reported: everything that the driver says, in its own words.
    """

    instructions: int | None
    registers: int | None
    private_memory: int | None
    workgroup: int
    build_seconds: float
    reported: Mapping[str, float]

    @classmethod
    def of(
        cls, reported: Mapping[str, float], workgroup: int, seconds: float
    ) -> "KernelStatistics":
        """The figures among what a driver `reported` of a kernel that took `seconds` to build."""
        instructions, registers, private = (
            next((int(reported[name]) for name in names if name in reported), None)
            for names in (_INSTRUCTIONS, _REGISTERS, _PRIVATE)
        )
        return cls(instructions, registers, private, workgroup, seconds, reported)
