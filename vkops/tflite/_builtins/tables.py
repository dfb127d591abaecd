"""Functions of one quantized operand, as tables that the host fills in."""

import vkops as vk
from vkops._dtypes import DType
from vkops._kernels.elementwise.levels import Formula, tabulate
from vkops._ops.elementwise import lookup
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec
from vkops._tensor import Tensor


def tabulated(x: Tensor, formula: Formula, dtype: DType, quant: Quant | None) -> Tensor:
    per_tensor("the result", quant)
    table = tabulate(formula, x.spec, Spec((), dtype, quant))
    if x.dtype.itemsize == 1:
        return lookup(x, table, quant)
    return vk.take(table, x.stored).with_quant(quant)  # negative indices count from the end
