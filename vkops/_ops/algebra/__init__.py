"""NumPy's further products, each made of `matmul`, or of `multiply` and `sum`."""

from vkops._ops.algebra.einstein import einsum
from vkops._ops.algebra.products import (
    cross,
    dot,
    inner,
    kron,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)

__all__ = [
    "cross",
    "dot",
    "einsum",
    "inner",
    "kron",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
]
