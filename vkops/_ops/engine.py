"""Runs an op: look its plan up, or check and plan it; then record it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from vkops._dtypes import DTYPES
from vkops._errors import ArgumentError, VkopsError
from vkops._plan import Task
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import check_limits
from vkops._tensor import Recorder, Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Types whose values equal only values that mean the same. 1 == 1.0 == True and 0.0 == -0.0,
# so floats and bools are not among them.
_OWN_KEYS = frozenset({type(None), str, int, type, Quant, *map(type, DTYPES)})


def op(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a public op, so that errors carry its name."""

    @functools.wraps(function)
    def named(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except VkopsError as error:
            error._op = function.__name__
            raise

    return named


def apply(check: Callable[..., Task], operands: Sequence[Tensor], *attributes: Any) -> Tensor:
    """Run the task that `check(*operand_specs, *attributes)` returns.

    `check` is a module-level function, and pure: it runs once per device, specs and attributes.
    """
    device = operands[0]._owner
    if not isinstance(device, Device):
        return _apply_elsewhere(check, operands, attributes)
    plain = _OWN_KEYS.issuperset(map(type, attributes))
    parts: list[Hashable] = [check, attributes if plain else tuple(map(value_key, attributes))]
    leases = []
    for operand in operands:
        if operand._owner is not device:
            return _apply_elsewhere(check, operands, attributes)
        parts.append(operand._spec)
        leases.append(operand._data)
    key = tuple(parts)
    launch = device._launches.get(key)
    if launch is None:
        task = _checked(check, operands, attributes)
        launch = device._prepare(key, task, [operand._spec for operand in operands])
    return Tensor(launch.output, device, launch.run(leases))


def derived(tensor: Tensor, key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`, computed once for this tensor and key, and freed with the tensor.

    The result must not refer to `tensor` itself, or only the garbage collector can free them.
    """
    if tensor._derived is None:
        tensor._derived = {}
    if key not in tensor._derived:
        tensor._derived[key] = make()
    result: Result = tensor._derived[key]
    return result


def value_key(value: Any) -> Hashable:
    """A key that tells Python values apart by type and bits."""
    kind: Any = type(value)
    if kind in _OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is tuple or kind is list:
        plain = _OWN_KEYS.issuperset(map(type, value))
        return kind, tuple(value if plain else map(value_key, value))
    if kind is float:
        return kind, value.hex()
    if kind is slice:
        return kind, value_key(value.start), value_key(value.stop), value_key(value.step)
    if kind is bool:
        return kind, value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | list):
        return kind, tuple(map(value_key, value))
    if isinstance(value, Hashable):
        return kind, value
    return object()  # never found again, so the check sees the value and can refuse it


def _checked(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Task:
    task = check(*[operand._spec for operand in operands], *attributes)
    check_limits(task.output)
    return task


def _apply_elsewhere(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Tensor:
    for operand in operands:
        if isinstance(operand._owner, Recorder):
            return operand._owner.record(_checked(check, operands, attributes), operands)
    raise mixed_devices(operands)


def mixed_devices(operands: Sequence[Tensor]) -> ArgumentError:
    names = " and ".join(map(repr, dict.fromkeys(operand.device for operand in operands)))
    return ArgumentError(f"the operands are on {names}; move them to one with to_device")
