"""Plans shaders/reduce/norm.comp."""

from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import type_code
from vkops._kernels.reduce.teams import Lines, team_variants
from vkops._plan import OUTPUT, Dispatch, Input, Task
from vkops._spec import Spec
from vkops._variants import Variant

LONGEST_LINE = 2**18  # the smallest workgroup's longest walk


@dataclass(frozen=True, eq=False)
class Norm(Task):
    """Its operands are x, and the weight and the bias where it has their dtypes."""

    output: Spec
    x: DType
    weight: DType | None
    bias: DType | None
    lines: Lines
    centred: bool
    epsilon: float

    @property
    def extents(self) -> tuple[int, ...]:
        return self.lines.outer, self.lines.length, self.lines.inner

    def variants(self, device: Capabilities) -> list[Variant]:
        return team_variants(device)

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        constants: dict[str, int] = {
            "TYPE": type_code(self.x),
            "OUT_TYPE": type_code(self.output.dtype),
            "CENTRED": self.centred,
        }
        weighted, biased = self.weight is not None, self.bias is not None
        if self.weight is not None:
            constants |= {"WEIGHTED": True, "WEIGHT_TYPE": type_code(self.weight)}
        if self.bias is not None:
            constants |= {"SHIFTED": True, "BIAS_TYPE": type_code(self.bias)}
        buffers = Input(0), OUTPUT, Input(int(weighted)), Input(weighted + biased)
        push = {"epsilon": self.epsilon}
        return [self.lines.dispatch("reduce/norm", buffers, constants, push, device)]
