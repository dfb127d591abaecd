"""Checking a call without running it."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import Array
from vkops._errors import ArgumentError, VkopsError
from vkops._kernels.task import Task
from vkops._ops.engine import run
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec, check_limits
from vkops._state.watcher import Watcher
from vkops._storage import WHOLE, Storage
from vkops._tensor import Tensor
from vkops._tracing import Context


@dataclass(frozen=True)
class Status:
    """What `validate` found. It is true if the call would succeed.

    Attributes:
        output: the `Spec` of the result, or of each result; None if the call would fail.
        reason: the message of the error that the call would raise; None if there is none.
    """

    output: Spec | tuple[Spec, ...] | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


class Validator(Context):
    """The tracing context of `validate`, in which no array reaches a device."""

    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        return [Tensor._of(spec, Storage(self, None)) for spec in task.outputs]

    def upload(self, array: Array, spec: Spec, device: Device | None) -> Tensor:
        return Tensor._of(spec, Storage(self, None))

    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        return run(launch, operands)

    def target(self, x: Tensor) -> Tensor:
        return Tensor._of(x._spec, Storage(self, None), x._layout)

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self.target(value)
        if isinstance(value, Spec):
            return Tensor._of(
                check_limits(value), Storage(self, None), None if value.ndim else WHOLE
            )
        if type(value) in (list, tuple):
            return type(value)(map(self.stand_in, value))
        return value


def validate(op: Callable[..., Any], /, *operands: Any, **attrs: Any) -> Status:
    """Check a call without running it. It needs no device, and so knows no device's limits.

    Nothing is changed, even if the function assigns to a tensor or to an attribute.

    Args:
        op: an op, or any function made of ops.
        operands: its positional arguments, with a `Spec` in place of any tensor.
        attrs: its keywords, likewise.

    >>> vk.validate(vk.sum, vk.Spec((8, 3), "uint8"), axis=0).output
    Spec((3,), 'uint64')
    >>> vk.validate(vk.add, vk.Spec((8, 3), "uint8"), vk.Spec((8,), "uint8")).reason
    'add: shapes (8, 3) and (8,) do not broadcast'
    """
    if not callable(op):
        raise ArgumentError(f"validate needs an op, such as vk.add, not {op!r}")
    watcher = Watcher([("op", op), ("operands", operands), ("attrs", attrs)])
    try:
        return _status(functools.partial(watcher.call, op), op, operands, attrs)
    finally:
        watcher.undo()
        watcher.restore()


def validate_pure(op: Callable[..., Any], /, *operands: Any) -> Status:
    """As `validate`, but quicker: the Python objects that `op` changes stay changed."""
    return _status(op, op, operands, {})


def _status(
    call: Callable[..., Any], op: object, operands: Sequence[Any], attrs: Mapping[str, Any]
) -> Status:
    validator = Validator()
    try:
        with validator.active():
            keywords = {name: validator.stand_in(value) for name, value in attrs.items()}
            result = call(*validator.stand_in(operands), **keywords)
    except VkopsError as error:
        error._op = error._op or getattr(op, "__name__", None)
        return Status(reason=str(error))
    return Status(_specs(result))


def _specs(result: Any) -> Any:
    if isinstance(result, Tensor):
        return result.spec
    if isinstance(result, dict):
        return {name: _specs(value) for name, value in result.items()}
    return tuple(map(_specs, result)) if isinstance(result, list | tuple) else result
