"""Gives a tensor new values. All else that has its memory keeps the old ones."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from vkops._errors import ArgumentError
from vkops._kernels.layout.scatter import OnCopy
from vkops._kernels.task import Alias, Update
from vkops._lost_assignments import warn_if_lost
from vkops._ops.engine import apply_several, launch_of, op
from vkops._tensor import Tensor
from vkops._tracing import Recorder, is_validating, tracing

_ONLY_THE_TENSOR = 2  # references to a lease, with the one that counting them takes
_TEMPORARY = op(lambda x: (x, sys.getrefcount(x)))(object())[1]  # references, as an op counts them

# An assignment may replace the tensor's memory, which would lose another thread's write to it.
assigning = threading.RLock()


def check_target(x: object, references: int) -> None:
    """For an op that assigns to `x`, and has counted its references before making any."""
    if not isinstance(x, Tensor):
        raise ArgumentError(f"x must be a tensor, not {type(x).__name__}; make one with vk.asarray")
    if references <= _TEMPORARY and not is_validating():
        warn_if_lost(x, 3)


def outdate(x: Tensor) -> None:
    """Forget all that was made of `x`'s values, as they are about to change."""
    if known := x._derived:
        for watch in known.watches:
            watch.has_fired = True
        x._derived = None


def owns_memory(x: Tensor) -> bool:
    """Whether no other tensor, trace or running call has it. Queued work is kept in order."""
    return sys.getrefcount(x._storage) == _ONLY_THE_TENSOR


def target(x: Tensor) -> Tensor:
    """What an assignment to `x` is to read and change."""
    context = tracing()
    return x if context is None else context.target(x)


def become(x: Tensor, result: Tensor) -> None:
    """Give `x` the values of an op's result, which has its spec."""
    if isinstance(x._owner, Recorder):  # the result may be a constant, which has values
        (result,) = x._owner.record(Alias(x._spec), [result])
    outdate(x)
    x._owner, x._storage, x._derived = result._owner, result._storage, result._derived


def update(
    check: Callable[..., Update], x: Tensor, others: Sequence[Tensor], *attributes: Any
) -> None:
    """Run `check(x, *others, *attributes)` on `x`: in place, or on a copy if it shares memory."""
    operands, leases = (x, *others), [other._storage for other in others]
    if not tracing() and (launch := launch_of(check, operands, attributes)):
        outdate(x)
        if owns_memory(x):
            launch.update([x._storage, *leases])
            return
    become(x, *apply_several(_check_on_copy, operands, *attributes, check))


def _check_on_copy(*arguments: Any) -> OnCopy:
    return OnCopy(arguments[-1](*arguments[:-1]))
