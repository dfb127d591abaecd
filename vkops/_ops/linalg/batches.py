"""What the decompositions share. Inside them a tensor is [matrices, rows, columns]."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from vkops._arguments import Shape
from vkops._dtypes import at_least_float32, is_complex, promote
from vkops._errors import LinAlgError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.linalg.matrices import OnMatrices
from vkops._ops.creation.grids import eye
from vkops._ops.engine import apply_several, takes_complex
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import device_of, float_dtype, plain_operands
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import tracing


def inexact(*values: TensorLike) -> list[Tensor]:
    """In their common dtype, where integers count as float64 and short floats as float32."""
    tensors = plain_operands(*values)
    dtype = promote(*(at_least_float32(float_dtype(x)) for x in tensors))
    return [x.astype(dtype, copy=False) for x in tensors]


def as_batch(value: TensorLike, *, is_square: bool = False) -> tuple[Tensor, Shape]:
    """The matrices, and the shape that they were arranged in."""
    (x,) = inexact(value)
    if x.ndim < 2:
        raise LinAlgError(f"shape {x.shape} holds no matrix; it needs at least two axes")
    if is_square and x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"the matrices of shape {x.shape} must be square")
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:]), x.shape[:-2]


def arranged(x: Tensor, batch: Shape) -> Tensor:
    return x.reshape(batch + x.shape[1:])


def adjoint(x: Tensor) -> Tensor:
    return x.conj().mT if is_complex(x.dtype) else x.mT


def identities(like: Tensor, rows: int, columns: int) -> Tensor:
    """A read-only one for each matrix of `like`."""
    one = eye(rows, columns, dtype=like.dtype, device=device_of(like))
    return broadcast_to(one, (len(like), rows, columns))


def run(task: Callable[..., OnMatrices], a: Tensor, *attributes: Any) -> Sequence[Tensor]:
    return apply_several(_check_task, (a,), task, *attributes)


@takes_complex
def _check_task(a: Spec, task: Callable[..., OnMatrices], *attributes: Any) -> OnMatrices:
    return task(a.dtype, IndexMap.dense(a.shape), *attributes)


@contextlib.contextmanager
def raising_at_once(x: Tensor) -> Iterator[None]:
    """Programs catch LinAlgError around a call, so an eager one waits for the device's verdict."""
    try:
        yield
        if not tracing():
            x.device.synchronize()
    except LinAlgError as error:
        raise LinAlgError(error.args[0].partition(" (the device")[0]) from None
