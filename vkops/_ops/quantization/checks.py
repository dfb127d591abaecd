"""What ops ask of quantized operands, and the quantization of their results."""

from __future__ import annotations

from vkops._arguments import Shape
from vkops._dtypes import DType
from vkops._errors import DTypeError, QuantError
from vkops._quant import Quant, as_quant, fitted, per_tensor, quantized_dtype
from vkops._spec import Spec


def refuse_out_quant(out_quant: Quant | None) -> None:
    if out_quant is not None:
        raise QuantError("out_quant needs quantized operands; use vk.quantize on plain values")


def require_both_quantized(a: Spec, b: Spec) -> None:
    if a.quant is None or b.quant is None:
        plain = a if a.quant is None else b
        raise QuantError(
            f"one operand is quantized and the other is plain {plain.dtype}; "
            "use vk.quantize on the plain one, or vk.dequantize on the other"
        )


def quantized_output(
    a: Spec, b: Spec, shape: Shape, out_quant: Quant | None, *, keeps_range: bool
) -> Spec:
    """The result's spec, where at least one operand is quantized."""
    require_both_quantized(a, b)
    if a.dtype != b.dtype:
        raise DTypeError(f"quantized {a.dtype} and {b.dtype} do not mix; use vk.requantize on one")
    if out_quant is None and keeps_range and a.quant == b.quant:
        out_quant = a.quant
    if out_quant is None:
        raise QuantError("quantized operands need out_quant=vk.Quant(scale, zero_point)")
    return Spec(shape, quantized_dtype(a.dtype), as_quant("out_quant", out_quant))


def quantized_result(x: Spec, out_quant: Quant | None, default: Quant | None = None) -> Spec:
    """The result's spec, for a quantized `x`."""
    per_tensor("x", x.quant)
    quant = default if out_quant is None else as_quant("out_quant", out_quant)
    if quant is None:
        raise QuantError("a quantized operand needs out_quant=vk.Quant(scale, zero_point)")
    per_tensor("out_quant", quant)
    return Spec(x.shape, quantized_dtype(x.dtype), quant)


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


def require_plain(*operands: Spec) -> None:
    if any(operand.quant for operand in operands):
        raise QuantError("an operand is quantized; pass vk.dequantize(x), or x.stored")
