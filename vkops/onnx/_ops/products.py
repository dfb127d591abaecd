"""Matrix products."""

import vkops as vk
from vkops._dtypes import FLOAT32, INT32, is_float
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._ops.creation.ranges import positions
from vkops._ops.reductions import extreme_at
from vkops._tensor import Tensor
from vkops.onnx._ops.table import is_short, row, widened


@row("MatMul")
def matmul(visit: Visit, a: Tensor, b: Tensor, *, unrounded: bool = False) -> Tensor:
    product = vk.matmul(a, b, dtype=FLOAT32 if is_short(a.dtype) and unrounded else None)
    return product if is_float(a.dtype) else product.astype(a.dtype)


@row("Gemm")
def gemm(
    visit: Visit, a: Tensor, b: Tensor, c: Tensor | None = None, **attributes: float
) -> Tensor:
    if b.ndim != 2:
        raise ShapeError(f"B must be a matrix, not of shape {b.shape}")
    alpha, beta, dtype = attributes["alpha"], attributes["beta"], a.dtype
    a = a.swapaxes(-1, -2) if attributes["transA"] and a.ndim > 1 else a
    c = None if c is None or not beta else c if beta == 1 else widened(c) * beta
    is_bias = c is not None and alpha == 1 and c.dtype == dtype and c.ndim == 1
    bias = c if c is not None and is_bias and c.size == b.shape[not attributes["transB"]] else None
    is_unrounded = is_short(a.dtype) and bool(attributes.get("unrounded"))
    goes_on = is_short(a.dtype) and (alpha != 1 or (c is not None and bias is None))
    multiply = vk.linear if attributes["transB"] else vk.matmul
    product = multiply(a, b, bias=bias, dtype=FLOAT32 if is_unrounded or goes_on else None)
    product = product if alpha == 1 else product * alpha
    product = product if c is None or bias is not None else product + c
    return product if is_unrounded else product.astype(dtype)


@row("Einsum")
def einsum(visit: Visit, *operands: Tensor, equation: str) -> Tensor:
    return vk.einsum(equation, *operands).astype(operands[0].dtype)


@row("Det")
def determinant(visit: Visit, x: Tensor) -> Tensor:
    """By elimination, on the largest pivot of each column."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ShapeError(f"it takes square matrices, not shape {x.shape}")
    rest, result = widened(x), vk.ones((*x.shape[:-2], 1, 1), "float32")
    for _, size in zip(visit.walk.iterations(16), range(x.shape[-1], 0, -1), strict=False):
        best = extreme_at(abs(rest[..., :1]), -2, True, "max", INT32)
        top, places = vk.take_along_axis(rest, best, axis=-2), positions(size - 1)[:, None]
        others = vk.take_along_axis(rest, places + (places >= best), axis=-2)
        pivot = top[..., :1]
        result = result * vk.where(best % 2 == 1, -pivot, pivot)
        rest = others[..., 1:] - vk.where(pivot == 0, 0, others[..., :1] / pivot) * top[..., 1:]
    return result[..., 0, 0].astype(x.dtype)
