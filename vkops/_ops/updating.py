"""Writes to a storage: in place, or into new memory if anything else has the old."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from vkops._errors import ArgumentError, DTypeError
from vkops._kernels.layout.scatter import OnCopy
from vkops._kernels.task import Alias, Update
from vkops._ops.engine import alias, apply_several, mixed_devices, plan, takes_complex
from vkops._runtime.launch import Launch
from vkops._storage import Storage
from vkops._tensor import Tensor
from vkops._tracing import Recorder, tracing

_ONLY_THE_STORAGE = 2  # references to a lease, with the one that counting them takes

# An assignment may replace a storage's memory, which would lose another thread's write to it.
assigning = threading.RLock()


def owns_memory(storage: Storage) -> bool:
    """Whether no other storage, trace or running call has it. Queued work is kept in order."""
    return sys.getrefcount(storage.memory) == _ONLY_THE_STORAGE


def target(x: Tensor, name: str = "x") -> Tensor:
    """What an assignment to `x` is to read and change."""
    if not isinstance(x, Tensor):
        raise ArgumentError(
            f"{name} must be a tensor, not {type(x).__name__}; make one with vk.asarray"
        )
    if x._is_scalar:
        raise DTypeError("a scalar cannot be written to; vk.array makes a tensor of it that can")
    if x._layout is not None and not x._layout.is_writeable:
        raise ArgumentError("this view is read-only; write to its copy(), or to its source")
    context = tracing()
    return x if context is None else context.target(x)


def become(x: Tensor, result: Tensor) -> None:
    """Give the whole of x's storage the bytes of `result`."""
    storage, result = x._storage, alias(result)
    if isinstance(storage.owner, Recorder):  # the result may be a constant, which has values
        (result,) = storage.owner.record(Alias(result._spec), [result])
    elif result._storage.owner is not storage.owner and result.device is not x.device:
        raise mixed_devices([x, result])
    source = result._storage
    storage.outdate()
    storage.owner, storage.memory, storage.version = source.owner, source.memory, source.version
    x._derived = None
    if context := tracing():
        context.written(storage)


def overwrite(x: Tensor, launch: Launch, operands: Sequence[Tensor]) -> bool:
    """Run `launch` with x's memory for its output. False, with nothing run, if that is shared."""
    storage, x._derived = x._storage, None
    storage.outdate()
    if not owns_memory(storage):
        return False
    try:
        launch.run_into(storage.memory, [operand._storage.memory for operand in operands])
    finally:
        storage.outdate()  # another thread may have read it in the meantime
    return True


def update(
    check: Callable[..., Update], x: Tensor, others: Sequence[Tensor], *attributes: Any
) -> None:
    """Run `check(x, *others, *attributes)` on `x`, which is dense."""
    operands = x, *[alias(each) if each._storage is x._storage else each for each in others]
    planned = None if tracing() else plan(check, operands, attributes)
    if planned is None or not overwrite(x, *planned[1:]):
        become(x, *apply_several(_check_on_copy, operands, *attributes, check))


@takes_complex
def _check_on_copy(*arguments: Any) -> OnCopy:
    return OnCopy(arguments[-1](*arguments[:-1]))
