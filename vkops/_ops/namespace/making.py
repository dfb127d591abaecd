"""Ways of making a tensor that are built on the others."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike, integer
from vkops._dtypes import FLOAT32, is_long
from vkops._errors import DTypeError
from vkops._ops.core import asarray
from vkops._ops.elementwise import arange, zeros, zeros_like
from vkops._ops.engine import op
from vkops._runtime.device import Device
from vkops._spec import Spec, check_limits
from vkops._tensor import DLPACK_HOST, Tensor, TensorLike


@op
def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: Device | None = None
) -> Tensor:
    """A tensor to assign to. It is `zeros`, so that no program sees what memory held before."""
    return zeros(shape, dtype, device=device)


@op
def empty_like(
    x: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """A tensor like `x` to assign to. It is `zeros_like`."""
    return zeros_like(x, dtype, shape=shape, device=device)


@op
def eye(
    n_rows: int,
    n_cols: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    """A matrix with ones on the diagonal `k` above the main one; square and float32 by default.

    >>> vk.eye(2, 3, k=1, dtype=int).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    rows = integer("n_rows", n_rows, minimum=0)
    columns = rows if n_cols is None else integer("n_cols", n_cols, minimum=0)
    spec = check_limits(Spec((rows, columns), FLOAT32 if dtype is None else dtype))
    offsets = arange(columns, device=device) - arange(rows, device=device).reshape(rows, 1)
    return (offsets == integer("k", k)).astype(spec.dtype)


@op
def identity(n: int, dtype: DTypeLike | None = None, *, device: Device | None = None) -> Tensor:
    """`eye(n)`: the identity matrix of `n` rows."""
    return eye(n, dtype=dtype, device=device)


@op
def from_dlpack(x: Any, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A tensor of another library's array `x`, which is copied through the host.

    It keeps its dtype, but float64 becomes float32. `device` and `copy` are as in `asarray`.

    >>> vk.from_dlpack(np.arange(2)).spec
    Spec((2,), 'int64')
    """
    if isinstance(x, Tensor):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack_device__"):
        raise DTypeError(f"{type(x).__name__} does not support DLPack; use vk.asarray")
    if copy is False:
        raise BufferError("a tensor is on a device, so an import is always a copy")
    if "bfloat16" in str(getattr(x, "dtype", "")):  # NumPy's importer lacks it
        return asarray(x, device=device)
    options: Any = {} if x.__dlpack_device__()[0] == DLPACK_HOST[0] else {"device": "cpu"}
    array = np.from_dlpack(x, **options)
    return asarray(array, array.dtype if is_long(array.dtype) else None, device=device)
