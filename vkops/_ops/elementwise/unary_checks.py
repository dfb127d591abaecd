"""The row that declares a unary op, and the check that turns a row into a task."""

from collections.abc import Callable
from dataclasses import dataclass

from vkops._dtypes import BOOL, DType, as_float, kind_of
from vkops._errors import DTypeError, QuantError
from vkops._kernels.elementwise.byte_tables import FUNCTIONS
from vkops._kernels.elementwise.expression import looked_up, operands
from vkops._kernels.elementwise.levels import Formula, tabulate
from vkops._kernels.elementwise.plain import function_step, plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.elementwise.binary import refuse_out_quant
from vkops._plan import Alias, Task
from vkops._quant import Quant, as_quant, per_tensor, quantized_dtype
from vkops._spec import Spec


def unchanged(dtype: DType) -> DType:
    return dtype


def not_bool(dtype: DType) -> DType:
    if dtype == BOOL:
        raise DTypeError("bools are not supported; use vk.logical_not, or astype an integer dtype")
    return dtype


@dataclass(frozen=True, eq=False)
class Unary:
    op: int
    on_quantized: Formula
    result_dtype: Callable[[DType], DType] = as_float
    keeps: tuple[str, ...] = ()  # the kinds of dtype whose values it leaves as they are
    fixed_quant: Callable[[DType], Quant] | None = None  # the default, where the range is fixed
    repeats: int = 1  # how many of the step's sources are the operand

    def check(self, x: Spec, out_quant: Quant | None) -> Task:
        if x.quant is not None:
            default = self.fixed_quant and self.fixed_quant(quantized_dtype(x.dtype))
            return tabulated(self.on_quantized, x, out_quant, default)
        refuse_out_quant(out_quant)
        if kind_of(x.dtype) in self.keeps:
            return Alias(x)
        output = Spec(x.shape, self.result_dtype(x.dtype))
        if self.op in FUNCTIONS:
            return Elementwise(output, function_step(self.op, operands(x)[0], output.dtype))
        return Elementwise(output, plain_step(self.op, operands(x) * self.repeats, output.dtype))


def quantized_result(x: Spec, out_quant: Quant | None, default: Quant | None = None) -> Spec:
    """The result's spec, for a quantized `x`."""
    per_tensor("x", x.quant)
    quant = default if out_quant is None else as_quant("out_quant", out_quant)
    if quant is None:
        raise QuantError("a quantized operand needs out_quant=vk.Quant(scale, zero_point)")
    per_tensor("out_quant", quant)
    return Spec(x.shape, quantized_dtype(x.dtype), quant)


def tabulated(
    formula: Formula, x: Spec, out_quant: Quant | None, default: Quant | None = None
) -> Task:
    output = quantized_result(x, out_quant, default)
    return Elementwise(output, looked_up(operands(x)[0], tabulate(formula, x, output)))
