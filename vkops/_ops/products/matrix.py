"""matmul and linear."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import Activation, RoundingMode, Shape, broadcast_shapes
from vkops._errors import ShapeError
from vkops._kernels.products.codes import Rounding
from vkops._kernels.products.geometry import BatchAxis, Matrices
from vkops._kernels.products.product import Product
from vkops._ops.engine import op
from vkops._ops.products.arithmetic import Options, check_arithmetic
from vkops._ops.products.running import run_product
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def matmul(
    a: TensorLike,
    b: TensorLike,
    *,
    bias: TensorLike | None = None,
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """The matrix product `activation(a @ b + bias)`, with NumPy's rules for batches and vectors.

    Floats are summed in float32, and integers in int32.

    Args:
        a: [..., rows, depth], or a vector.
        b: [..., depth, columns], or a vector. It may be quantized to 8 or 4 bits while `a` holds
            floats, and is then unpacked only inside the kernel.
        bias: added to the sums; it broadcasts to the result. With quantized operands it holds
            integers, in units of the product of their scales.
        activation: clamps the result: "relu", "relu1" (to [-1, 1]), "relu6", or `(low, high)` in
            real values.
        dtype: the result's. By default floats promote, plain integers give int32, and a quantized
            result has a's dtype.
        out_quant: the result's quantization, which two quantized operands need. Without it,
            `dtype="int32"` gives their sums, at the product of their scales.
        rounding: whose bytes a quantized result has. "litert" is LiteRT's reference kernel,
            "xnnpack" is its default on a CPU, and "onnx" is ONNX Runtime.

    >>> vk.matmul([[1, 2], [3, 4]], [1, -1], bias=[5, 0], activation="relu").tolist()
    [4, 0]
    """
    return run_product(_check_matmul, a, b, bias, activation, dtype, out_quant, rounding)


@op
def linear(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """A fully connected layer: `activation(x @ w.T + bias)`.

    `x` is [..., in], `w` is [out, in] and `bias` is [out]. `activation`, `dtype`, `out_quant` and
    `rounding` are as in `matmul`.

    >>> vk.linear([1.0, 2.0], [[1.0, 1.0], [0.0, 3.0]], [0.5, 0.0]).tolist()
    [3.5, 6.0]
    """
    return run_product(_check_linear, x, w, bias, activation, dtype, out_quant, rounding)


def _check_matmul(a: Spec, b: Spec, bias: Spec | None, *options: Any) -> Product:
    if not (a.ndim and b.ndim):
        raise ShapeError(f"shapes {a.shape} and {b.shape} include a scalar; use multiply")
    *a_batch, rows, depth = (1, *a.shape) if a.ndim == 1 else a.shape
    *b_batch, b_depth, columns = (*b.shape, 1) if b.ndim == 1 else b.shape
    if depth != b_depth:
        raise ShapeError(
            f"shapes {a.shape} and {b.shape} do not fit: a has {depth} columns and b {b_depth} rows"
        )
    try:
        batch = broadcast_shapes(tuple(a_batch), tuple(b_batch))
    except ShapeError:
        raise ShapeError(f"the batch axes of {a.shape} and {b.shape} do not broadcast") from None
    shape = batch + (rows,) * (a.ndim > 1) + (columns,) * (b.ndim > 1)

    along = _spanned(() if bias is None else bias.shape, shape)
    by_column = b.ndim > 1 and along.pop()
    by_row = a.ndim > 1 and along.pop()
    spans = _spanned(tuple(a_batch), batch), _spanned(tuple(b_batch), batch), along
    axes = tuple(map(BatchAxis, batch, *spans))[::-1]
    geometry = Matrices(rows, columns, depth, True, axes, by_row, by_column)
    axis = b.ndim - 1 if b.ndim > 1 else None
    epilogue = check_arithmetic(
        a, b, bias, shape, Options(*options), channel_axis=axis, depth_axis=max(b.ndim - 2, 0)
    )
    return Product(geometry.simplified(), epilogue)


def _spanned(operand: Shape, result: Shape) -> list[bool]:
    """Which axes of the result an operand has, rather than broadcasts along."""
    padded = (1,) * (len(result) - len(operand)) + operand
    if len(operand) > len(result) or any(
        n not in (1, m) for n, m in zip(padded, result, strict=True)
    ):
        raise ShapeError(f"a bias of shape {operand} does not broadcast to the result's {result}")
    return [size != 1 for size in padded]


def _check_linear(x: Spec, w: Spec, bias: Spec | None, *options: Any) -> Product:
    if w.ndim != 2 or x.shape[-1:] != w.shape[1:]:
        raise ShapeError(f"x must be [..., in] and w [out, in], not {x.shape} and {w.shape}")
    columns, depth = w.shape
    check_channel_bias(bias, columns)
    shape = (*x.shape[:-1], columns)
    epilogue = check_arithmetic(
        x, w, bias, shape, Options(*options), channel_axis=0, depth_axis=1, litert=Rounding.FLOAT64
    )
    return Product(Matrices(math.prod(x.shape[:-1]), columns, depth), epilogue)


def check_channel_bias(bias: Spec | None, channels: int) -> None:
    if bias is not None and bias.shape != (channels,):
        raise ShapeError(
            f"the bias needs shape ({channels},), one value per output channel, not {bias.shape}"
        )
