"""The product kernels' shaders. build_shaders.py runs this file, so it imports nothing of ours."""

import itertools
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple


class Arithmetic(StrEnum):
    FLOAT = auto()
    INT = auto()
    BYTES = auto()
    DOT = auto()


class Shader(NamedTuple):
    kernel: str
    geometry: str
    arithmetic: Arithmetic
    chained: bool = False

    @property
    def name(self) -> str:
        return (
            f"products/{self.kernel}-{self.geometry}-{self.arithmetic}{'-chained' * self.chained}"
        )

    @property
    def macros(self) -> dict[str, int]:
        """See parameters.glsl."""
        return {
            "WINDOW": int(self.geometry == "window"),
            "FLOATS": int(self.arithmetic is Arithmetic.FLOAT),
            "PACKED": int(self.arithmetic in (Arithmetic.BYTES, Arithmetic.DOT)),
            "DOT_PRODUCT": int(self.arithmetic is Arithmetic.DOT),
        } | ({"CHAINED": 1} if self.chained else {})

    @property
    def target(self) -> str:
        return "vulkan1.2" if self.kernel == "cooperative" else "vulkan1.1"  # 1.3 varies subgroups

    @property
    def longs(self) -> bool:
        """Whether it has a twin for CPUs. Bytes are bound by arithmetic, and gain nothing."""
        return self.arithmetic is Arithmetic.FLOAT and self.kernel in ("direct", "depthwise")


def every_shader() -> Iterator[Shader]:
    for geometry in ("matrix", "window"):
        yield Shader("pack", geometry, Arithmetic.BYTES)
        for arithmetic, chained in itertools.product(Arithmetic, (False, True)):
            kernels = ["direct", "tiled", "finish"]
            kernels += ["depthwise"] * (geometry == "window")
            kernels += ["cooperative"] * (arithmetic in (Arithmetic.FLOAT, Arithmetic.DOT))
            yield from (Shader(kernel, geometry, arithmetic, chained) for kernel in kernels)
