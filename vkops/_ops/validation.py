"""Checking a call without running it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._errors import ArgumentError, VkopsError
from vkops._ops.core import checker
from vkops._plan import Task
from vkops._spec import Spec, check_limits
from vkops._tensor import Recorder, Tensor


@dataclass(frozen=True)
class Status:
    """What `validate` found: true with `output`, or false with `reason`."""

    output: Spec | tuple[Spec, ...] | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


class _Checker(Recorder):
    device = None

    def record(self, task: Task, operands: Sequence[Tensor]) -> Tensor:
        return Tensor(task.output, self, None)

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return Tensor(value.spec, self, None)
        if isinstance(value, Spec):
            return Tensor(check_limits(value), self, None)
        if type(value) in (list, tuple):
            return type(value)(map(self.stand_in, value))
        return value


def validate(op: Callable[..., Any], /, *operands: Any, **attrs: Any) -> Status:
    """Check `op(*operands, **attrs)` with `Spec`s in place of tensors. It needs no device.

    The op's own code does the checking, so `reason` is the message that the call would raise.
    """
    if not callable(op):
        raise ArgumentError(f"validate needs an op, such as vk.add, not {op!r}")
    recorder = _Checker()
    token = checker.set(recorder)
    try:
        keywords = {name: recorder.stand_in(value) for name, value in attrs.items()}
        result = op(*recorder.stand_in(operands), **keywords)
    except VkopsError as error:
        error._op = error._op or getattr(op, "__name__", None)
        return Status(reason=str(error))
    finally:
        checker.reset(token)
    return Status(_specs(result))


def _specs(result: Any) -> Any:
    if isinstance(result, Tensor):
        return result.spec
    if isinstance(result, dict):
        return {name: _specs(value) for name, value in result.items()}
    return tuple(map(_specs, result)) if isinstance(result, list | tuple) else result
