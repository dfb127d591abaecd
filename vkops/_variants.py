"""Ways to carry a task out that differ only in speed. `vkops tune` chooses among them."""

from dataclasses import dataclass, fields
from enum import StrEnum, auto


class Kernel(StrEnum):
    """The kernels of matrix products and convolutions."""

    DIRECT = auto()
    TILED = auto()
    COOPERATIVE = auto()
    DEPTHWISE = auto()


@dataclass(frozen=True)
class Tile:
    """The outputs that one workgroup of a product computes, and how its invocations share them."""

    kernel: Kernel
    rows: int
    columns: int
    down: int  # invocations that share the rows; subgroups, with cooperative matrices
    across: int = 1  # likewise the columns
    along: int = 1  # invocations that share each sum, in the direct kernel
    stack: int = 1  # batches in a workgroup, in the direct kernel
    vectors: int = 1  # the depth of a slice; in the depthwise kernel, the tallest window unrolled
    stages: int = 1  # slices in shared memory
    matrix2: int = 0  # the side of its matrices, if VK_NV_cooperative_matrix2 is to set it

    def __str__(self) -> str:
        rest = (f"{each.name} {getattr(self, each.name)}" for each in fields(self)[3:])
        details = ", ".join(each for each in rest if not each.endswith((" 0", " 1")))
        return f"{self.kernel} {self.rows}x{self.columns} ({details})"


@dataclass(frozen=True)
class Variant:
    """What is left empty here, a planner's own rules decide."""

    workgroup: int = 0
    run: int = 0  # vectors that one invocation takes, in a reduction or a transpose
    tile: Tile | None = None
    splits: int = 0  # of a product's sums

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in vars(self).items() if value)


WORKGROUPS = (64, 128, 256, 512)
