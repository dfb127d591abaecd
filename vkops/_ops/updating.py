"""Gives a tensor new values. All else that has its memory keeps the old ones."""

import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from vkops._kernels.layout.on_copy import OnCopy
from vkops._ops.core import checker
from vkops._ops.engine import VARIABLE, apply_several, folder, launch_of
from vkops._plan import Alias, Update
from vkops._tensor import Recorder, Tensor

_WATCHES = "watches"
_ONLY_THE_TENSOR = 2  # references to a lease, with the one that counting them takes

# An assignment may replace the tensor's memory, which would lose another thread's write to it.
assigning = threading.RLock()


class Watch:
    """Tells whether any of some tensors has been assigned to."""

    has_fired = False

    def add(self, x: Tensor) -> None:
        x._derived = x._derived or {}
        x._derived.setdefault(_WATCHES, weakref.WeakSet()).add(self)

    def __contains__(self, x: Tensor) -> bool:
        return self in (x._derived or {}).get(_WATCHES, ())


def outdate(x: Tensor) -> None:
    """Forget all that was made of `x`'s values, as they are about to change."""
    if known := x._derived:
        for watch in known.get(_WATCHES, ()):
            watch.has_fired = True
        x._derived = {VARIABLE: True} if VARIABLE in known else None


def owns_memory(x: Tensor) -> bool:
    """Whether no other tensor, trace or running call has it. Queued work is kept in order."""
    return sys.getrefcount(x._storage) == _ONLY_THE_TENSOR


def target(x: Tensor) -> Tensor:
    """What an assignment to `x` is to read and change."""
    if (checking := checker.get()) is not None:
        return Tensor(x._spec, checking, None)
    if folding := folder.get():
        folding.will_assign(x)
    return x


def become(x: Tensor, result: Tensor) -> None:
    """Give `x` the values of an op's result, which has its spec."""
    if isinstance(x._owner, Recorder):  # the result may be a constant, which has values
        result = x._owner.record(Alias(x._spec), [result])
    outdate(x)
    x._owner, x._storage, x._derived = result._owner, result._storage, x._derived or result._derived


def update(
    check: Callable[..., Update], x: Tensor, others: Sequence[Tensor], *attributes: Any
) -> None:
    """Run `check(x, *others, *attributes)` on `x`: in place, or on a copy if it shares memory."""
    operands, leases = (x, *others), [other._storage for other in others]
    if not folder.get() and (launch := launch_of(check, operands, attributes)):
        outdate(x)
        if owns_memory(x):
            launch.update([x._storage, *leases])
            return
    become(x, *apply_several(_check_on_copy, operands, *attributes, check))


def _check_on_copy(*arguments: Any) -> OnCopy:
    return OnCopy(arguments[-1](*arguments[:-1]))
