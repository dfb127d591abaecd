"""Runs an op: look its plan up, or check and plan it; then record it."""

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from types import FrameType
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from vkops._arguments import ARGUMENT_HINTS
from vkops._dtypes import DTYPES
from vkops._errors import ArgumentError, DTypeError, QuantError, VkopsError
from vkops._kernels.task import Alias, Task
from vkops._native import Eager
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec, check_limits, is_compressed
from vkops._tensor import Tensor, derived_from
from vkops._tracing import Recorder, tracing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Types whose values equal only values that mean the same. 1 == 1.0 == True and 0.0 == -0.0,
# so floats and bools are not among them.
_OWN_KEYS = frozenset({type(None), str, int, type, Quant, Spec, *map(type, DTYPES)})
_TAKE_COMPRESSED: set[Callable[..., Any]] = {Alias}


def op(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a public op, so that errors carry its name."""

    @functools.wraps(function)
    def named(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except VkopsError as error:
            error._op = function.__name__
            raise
        except TypeError as error:
            for name in ARGUMENT_HINTS.keys() & kwargs.keys():
                if f"unexpected keyword argument {name!r}" in str(error):
                    raise TypeError(f"{error}; {ARGUMENT_HINTS[name]}") from None
            raise

    return named


_OP_CODE = op(print).__code__  # every public op runs inside a frame of this code


class OpCall(NamedTuple):
    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]  # a new object for each call


def outermost_call() -> OpCall | None:
    """The op that the user called. It is read from the stack, so that eager ops keep no record."""
    outermost = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _OP_CODE:
            outermost = frame
        frame = frame.f_back
    if outermost is None:
        return None
    local = outermost.f_locals
    return OpCall(local["function"].__name__, local["args"], local["kwargs"])


def apply(check: Callable[..., Task], operands: Sequence[Tensor], *attributes: Any) -> Tensor:
    """Run the task that `check(*operand_specs, *attributes)` returns.

    `check` is a module-level function, and pure: it runs once per device, specs and attributes.
    """
    operands = tuple(operands)
    result = None if tracing() else _eager.repeat(check, operands, attributes)
    return apply_several(check, operands, *attributes)[0] if result is None else result


def apply_several(
    check: Callable[..., Task], operands: Sequence[Tensor], *attributes: Any
) -> list[Tensor]:
    """As `apply`, with a tensor for each of the task's outputs."""
    if context := tracing():
        operands = [*map(context.operand, operands)]
    key = _eager.key(check, tuple(operands), attributes)
    if key is None:
        return _apply_elsewhere(check, operands, attributes)
    launch = _launch(key, check, operands, attributes)
    return context.run(key, launch, operands) if context else run(launch, operands)


def run(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    device = operands[0].device
    leases = launch.run([operand._storage for operand in operands])
    return [
        Tensor(spec, device, each) for spec, each in zip(launch.task.outputs, leases, strict=True)
    ]


def launch_of(
    check: Callable[..., Task], operands: tuple[Tensor, ...], attributes: tuple[Any, ...]
) -> Launch | None:
    """The call's plan, if its operands are all on one device."""
    key = _eager.key(check, operands, attributes)
    return None if key is None else _launch(key, check, operands, attributes)


def _launch(
    key: Hashable, check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Launch:
    device = operands[0].device
    return device._launches.get(key) or device._prepare(
        key, _checked(check, operands, attributes), [operand._spec for operand in operands]
    )


def snapshot(x: Tensor) -> Tensor:
    """Keeps `x`'s present values, and what is derived from them. Nothing may assign to it."""
    other = Tensor(x._spec, x._owner, x._storage)
    other._derived = derived_from(x)
    return other


def derived(tensor: Tensor, key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`, computed once for this key and the tensor's values, and freed with those.

    The result must not refer to `tensor` itself, or only the garbage collector can free them.
    """
    context = tracing()
    known = derived_from(context.operand(tensor) if context else tensor).operands
    if key not in known:
        known[key] = make()
    result: Result = known[key]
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


_eager = Eager(Tensor, Device, Launch, _OWN_KEYS, value_key)


def _checked(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Task:
    specs = [operand._spec for operand in operands]
    refuse_compressed(check, specs)
    task = check(*specs, *attributes)
    refuse_compressed(check, task.outputs)
    for spec in task.outputs:
        check_limits(spec)
    return task


def takes_compressed(check: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a check that knows 4-bit elements and scales in blocks. No other is shown any."""
    _TAKE_COMPRESSED.add(check)
    return check


def refuse_compressed(check: Callable[..., Task], specs: Sequence[Spec]) -> None:
    for spec in () if check in _TAKE_COMPRESSED else filter(is_compressed, specs):
        if spec.quant and spec.quant.block_size:
            raise QuantError(
                "scales in blocks are for the weights of linear, matmul and embedding; for other "
                "ops use vk.dequantize, or .stored"
            )
        raise DTypeError(
            f"{spec.dtype} is for the weights of linear, matmul and embedding; compute in another "
            "dtype, and convert with astype, quantize or dequantize"
        )


def _apply_elsewhere(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> list[Tensor]:
    for operand in operands:
        if isinstance(recorder := operand._owner, Recorder):
            call = check, *(each._spec for each in operands), value_key(attributes)
            task = recorder.checked(call, lambda: _checked(check, operands, attributes))
            return recorder.record(task, operands)
    raise mixed_devices(operands)


def mixed_devices(operands: Sequence[Tensor]) -> ArgumentError:
    names = " and ".join(map(repr, dict.fromkeys(operand.device for operand in operands)))
    return ArgumentError(f"the operands are on {names}; move them to one with to_device")
