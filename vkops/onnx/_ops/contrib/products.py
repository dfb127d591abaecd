"""Products with their transposes, and with the scaling of their integers."""

from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT32
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._contrib import MICROSOFT
from vkops.onnx._ops.quantized import dynamic_quantize, matrix_sums, offsets
from vkops.onnx._ops.recurrent import layers
from vkops.onnx._ops.table import is_short, row


def _turned(x: Tensor, transposed: int, batch_first: int) -> Tensor:
    x = vk.moveaxis(x, 0, -2) if batch_first else x
    return x.swapaxes(-1, -2) if transposed and x.ndim > 1 else x


@row(MICROSOFT + "FusedMatMul")
def fused_matmul(visit: Visit, a: Tensor, b: Tensor, **attributes: Any) -> Tensor:
    a = _turned(a, attributes["transA"], attributes["transBatchA"])
    b = _turned(b, attributes["transB"], attributes["transBatchB"])
    if (alpha := float(attributes["alpha"])) == 1:
        return vk.matmul(a, b)
    return (vk.matmul(a, b, dtype=FLOAT32 if is_short(a.dtype) else None) * alpha).astype(a.dtype)


def scaled_sums(
    a: Tensor, b: Tensor, scales: tuple[Tensor, Tensor], *zeros: Tensor | None
) -> Tensor:
    """The real product of two matrices of bytes, in float32."""
    gain = scales[0].astype(FLOAT32) * scales[1].astype(FLOAT32)
    return matrix_sums(a, b, *zeros).astype(FLOAT32) * gain


def _quantizing(visit: Visit, x: Tensor, w: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    steps, own_scale, own_zero = dynamic_quantize(visit, x)
    return scaled_sums(steps, w, (own_scale, scale), own_zero.astype("int32"), zero)


@row(MICROSOFT + "MatMulIntegerToFloat")
def integer_to_float(
    visit: Visit,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    real = scaled_sums(a, b, (a_scale, b_scale), *offsets(visit, (4, a_zero), (5, b_zero)))
    return (real if bias is None else real + bias).astype(a_scale.dtype)


@row(MICROSOFT + "DynamicQuantizeMatMul")
def dynamic_matmul(
    visit: Visit,
    a: Tensor,
    b: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    real = _quantizing(visit, a, b, scale, *offsets(visit, (3, zero)))
    return real if bias is None else real + bias


@row(MICROSOFT + "DynamicQuantizeLSTM")
def dynamic_lstm(
    visit: Visit, x: Tensor, w: Tensor, r: Tensor, *rest: Any, **attributes: Any
) -> list[Tensor]:
    """Its weights are [ways, inputs, gates]. The sequence is quantized once, and each state."""
    *optional, w_scale, w_zero, r_scale, r_zero = rest
    w_zero, r_zero = offsets(visit, (9, w_zero), (11, r_zero))

    def products(way: int, by_gate: Any) -> list[Any]:
        def of(weights: Tensor, scale: Tensor, zero: Tensor | None) -> Any:
            own = [
                v if v is None else by_gate(v[way]) if v.ndim > 1 else v[way] for v in (scale, zero)
            ]
            columns = by_gate(weights[way].T).T
            return lambda h: _quantizing(visit, h, columns, *own)  # type: ignore[arg-type]

        return [of(w, w_scale, w_zero), of(r, r_scale, r_zero)]

    return layers(visit, "LSTM", x, r.swapaxes(-1, -2).shape, products, optional, attributes)
