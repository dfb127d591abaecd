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
    option: str = ""  # "bfloat16" for the cooperative kernel, or "fused" for the direct one

    @property
    def name(self) -> str:
        parts = self.kernel, self.geometry, self.arithmetic, self.option, "chained" * self.chained
        return f"products/{'-'.join(filter(None, parts))}"

    @property
    def macros(self) -> dict[str, int]:
        """See parameters.glsl."""
        flags = filter(None, ("CHAINED" * self.chained, self.option.upper()))
        return {
            "WINDOW": int(self.geometry == "window"),
            "FLOATS": int(self.arithmetic is Arithmetic.FLOAT),
            "PACKED": int(self.arithmetic in (Arithmetic.BYTES, Arithmetic.DOT)),
            "DOT_PRODUCT": int(self.arithmetic is Arithmetic.DOT),
        } | dict.fromkeys(flags, 1)

    @property
    def target(self) -> str:
        return "vulkan1.2" if self.kernel == "cooperative" else "vulkan1.1"  # 1.3 varies subgroups

    @property
    def longs(self) -> bool:
        """Whether it has a version for CPUs. Bytes are bound by arithmetic, and gain nothing."""
        return self.arithmetic is Arithmetic.FLOAT and self.kernel in ("direct", "depthwise")


FUSED = Shader("direct", "matrix", Arithmetic.FLOAT, chained=True, option="fused")


def every_shader() -> Iterator[Shader]:
    yield FUSED
    for geometry in ("matrix", "window"):
        for chained in (False, True):
            yield Shader("cooperative", geometry, Arithmetic.FLOAT, chained, "bfloat16")
        yield Shader("pack", geometry, Arithmetic.BYTES)
        for arithmetic, chained in itertools.product(Arithmetic, (False, True)):
            kernels = ["direct", "tiled", "finish"]
            kernels += ["depthwise"] * (geometry == "window")
            kernels += ["cooperative"] * (arithmetic in (Arithmetic.FLOAT, Arithmetic.DOT))
            yield from (Shader(kernel, geometry, arithmetic, chained) for kernel in kernels)
