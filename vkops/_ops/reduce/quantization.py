"""The quantization of results whose range is kept or fixed."""

from vkops._dtypes import DType
from vkops._errors import QuantError
from vkops._ops.elementwise import requantize
from vkops._quant import Quant, fitted, per_tensor, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor


def check_quants(x: Spec, out_quant: Quant | None = None, dtype: DType | None = None) -> None:
    """Refuse a per-channel `x`, and an `out_quant` that a result of `dtype` cannot have."""
    if x.quant is not None:
        per_tensor("x", x.quant)
    if out_quant is None:
        return
    if x.quant is None:
        raise QuantError(
            f"out_quant is for quantized tensors, not plain {x.dtype}; use vk.quantize"
        )
    per_tensor("out_quant", out_quant)
    fitted(out_quant, (), quantized_dtype(x.dtype if dtype is None else dtype))


def requantized(result: Tensor, out_quant: Quant | None) -> Tensor:
    """`result` at `out_quant`, if the caller asked for another quantization than it has."""
    if out_quant is None or out_quant == result.quant:
        return result
    return requantize(result, out_quant)
