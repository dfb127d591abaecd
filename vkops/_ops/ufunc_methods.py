"""NumPy's `outer`, `reduce` and `accumulate`, as attributes of the arithmetic ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import vkops
from vkops._arguments import axis_index
from vkops._ops.core import alias, as_tensor, as_tensors
from vkops._ops.engine import op
from vkops._tensor import Tensor, TensorLike

_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_SCANS = {"add": "cumsum", "multiply": "cumprod"}


def attach_methods(function: Callable[..., Tensor]) -> None:
    name = function.__name__

    @op
    def outer(a: TensorLike, b: TensorLike) -> Tensor:
        a, b = as_tensors(a, b)
        return function(a.reshape(a.shape + (1,) * b.ndim), b)

    @op
    def reduce(x: TensorLike, axis: Any = 0, *, keepdims: bool = False) -> Any:
        return getattr(vkops, _REDUCTIONS[name])(x, axis, keepdims=keepdims)

    @op
    def accumulate(x: TensorLike, axis: int = 0) -> Any:
        x = as_tensor(x)
        axis = axis_index(axis, x.ndim)
        if name in _SCANS:
            return getattr(vkops, _SCANS[name])(x, axis)
        # Each pass doubles how far back an element has looked. An extreme may see one twice.
        before = (slice(None),) * axis
        for reach in (2**n for n in range(max(x.shape[axis] - 1, 0).bit_length())):
            earlier = [x[(*before, slice(stop))] for stop in (reach, -reach)]
            x = function(x, vkops.concatenate(earlier, axis))
        return alias(x)

    vars(function)["outer"] = outer
    if name in _REDUCTIONS:
        vars(function).update(reduce=reduce, accumulate=accumulate)
