"""Sums of products over axes that are named by labels."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from vkops._dtypes import BOOL, FLOAT32, INT32, UINT32, DType, is_float, promote
from vkops._errors import QuantError
from vkops._ops import reduce
from vkops._ops.core import as_tensors
from vkops._ops.elementwise import multiply
from vkops._ops.products import linear, matmul
from vkops._tensor import Tensor, TensorLike


class Labelled(NamedTuple):
    """A tensor with a different label for each axis."""

    tensor: Tensor
    labels: tuple[Hashable, ...]

    def sizes(self, labels: Sequence[Hashable]) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[Hashable]) -> Tensor:
        return self.tensor.transpose([self.labels.index(label) for label in labels])

    def grouped(self, *groups: Sequence[Hashable]) -> Tensor:
        """With one axis for each group of labels."""
        ordered = self.ordered([label for group in groups for label in group])
        return ordered.reshape([math.prod(self.sizes(group)) for group in groups])


def plain_operands(*values: TensorLike) -> tuple[Tensor, ...]:
    tensors = as_tensors(*values)
    if any(x.quant is not None for x in tensors):
        raise QuantError("an operand is quantized; dequantize it, or use matmul with out_quant")
    return tensors


def float_dtype(*operands: Tensor) -> DType:
    """Their common dtype if it is a float, and else float32."""
    common = promote(*(x.dtype for x in operands))
    return common if is_float(common) else FLOAT32


def summed(x: Tensor, axes: Sequence[int], dtype: DType) -> Tensor:
    """A sum in `dtype`, where that of bools is their `any`."""
    return reduce.any(x, axes) if dtype == BOOL else reduce.sum(x, axes, dtype)


def contracted(a: Labelled, b: Labelled, kept: Collection[Hashable]) -> Labelled:
    """The product, summed over the shared labels that are not `kept`. Shared sizes are equal."""
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in kept]
    depth = [label for label in shared if label not in kept]
    rows = [label for label in a.labels if label not in shared]
    columns = [label for label in b.labels if label not in shared]
    dtype, left = promote(a.tensor.dtype, b.tensor.dtype), a.grouped(batch, rows, depth)
    if not depth:
        result = multiply(left, b.grouped(batch, depth, columns))
    elif (batch and not rows and not columns) or dtype.itemsize > 4:
        result = _term_by_term(left, b.grouped(batch, columns, depth), dtype)
    elif not batch and b.labels == (*columns, *depth):
        result = _product(left, b.grouped(columns, depth), dtype, is_transposed=True)
    else:
        result = _product(left, b.grouped(batch, depth, columns), dtype, is_transposed=False)
    shape = a.sizes([*batch, *rows]) + b.sizes(columns)
    return Labelled(result.reshape(shape), (*batch, *rows, *columns))


def dot_products(a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    """Along the last axis. Short floats are multiplied in float32, as by `matmul`."""
    return summed(multiply(a, b, dtype=FLOAT32 if is_float(dtype) else dtype), [-1], dtype)


def _term_by_term(a: Tensor, transposed: Tensor, dtype: DType) -> Tensor:
    return dot_products(a[:, :, None], transposed[:, None], dtype)


def _product(a: Tensor, b: Tensor, dtype: DType, *, is_transposed: bool) -> Tensor:
    """Unlike `matmul`, it gives NumPy's dtype. Sums that wrap are the same if signed."""
    a, b = (
        x.astype(INT32) if x.dtype in (BOOL, UINT32) and not is_float(dtype) else x for x in (a, b)
    )
    product = linear if is_transposed else matmul
    return product(a, b) != 0 if dtype == BOOL else product(a, b, dtype=dtype)
