"""NumPy's `outer`, `reduce`, `accumulate` and `at`, as attributes of the arithmetic ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

from vkops import _registry as ops
from vkops._arguments import axis_index
from vkops._ops.decorators import Output, op
from vkops._ops.operands import as_tensor, as_tensors
from vkops._tensor import Tensor, TensorLike

_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_SCANS = {"add": "cumsum", "multiply": "cumprod"}


def attach_methods(function: Callable[..., Tensor]) -> None:
    name = function.__name__

    @op
    def outer(a: TensorLike, b: TensorLike, **output: Unpack[Output]) -> Tensor:
        a, b = as_tensors(a, b)
        return function(a.reshape(a.shape + (1,) * b.ndim), b)

    def reduce(x: TensorLike, axis: Any = 0, *, keepdims: bool = False, **options: Any) -> Any:
        return getattr(ops, _REDUCTIONS[name])(x, axis, keepdims=keepdims, **options)

    @op
    def accumulate(x: TensorLike, axis: int = 0, **output: Unpack[Output]) -> Any:
        x = as_tensor(x)
        axis = axis_index(axis, x.ndim)
        if name in _SCANS:
            return getattr(ops, _SCANS[name])(x, axis)
        # Each pass doubles how far back an element has looked. An extreme may see one twice.
        before = (slice(None),) * axis
        for reach in (2**n for n in range(max(x.shape[axis] - 1, 0).bit_length())):
            earlier = [x[(*before, slice(stop))] for stop in (reach, -reach)]
            x = function(x, ops.concatenate(earlier, axis))
        return x

    def at(x: Tensor, index: Any, value: TensorLike) -> None:
        """Combine `value` into `x[index]` once for each time that it is picked; see `vk.add_at`."""
        ops._combine_at(function, x, index, value)

    at.__name__ = f"{name}.at"
    vars(function)["outer"] = outer
    if name in _REDUCTIONS:
        vars(function).update(reduce=reduce, accumulate=accumulate, at=op(at))
