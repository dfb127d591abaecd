"""Users' own kernels as ops: a whole compute shader, or a few lines for one element."""

from __future__ import annotations

import functools
import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, final, overload

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import Casting, ShapeLike, flag, integers
from vkops._dtypes import (
    BOOL,
    DTYPES,
    FLOAT64,
    INT32,
    UINT32,
    DType,
    as_dtype,
    is_complex,
    is_float,
    is_integer,
    is_long,
    is_wide,
)
from vkops._errors import ArgumentError, DTypeError, KernelError, LimitError, VkopsError
from vkops._kernels.custom.glslang import (
    MAGIC,
    File,
    compiled,
    damage_reported,
    decoded,
    gathered,
    printable,
    read,
    validate,
    within_limit,
    words_of,
)
from vkops._kernels.custom.interface import Interface
from vkops._kernels.custom.tasks import Body, checked_call, checked_mapping, is_read_as
from vkops._kernels.elementwise.codes import Room
from vkops._kernels.task import Task
from vkops._ops.declared import as_data, in_dtype
from vkops._ops.decorators import op
from vkops._ops.engine import apply, apply_several
from vkops._ops.operands import as_tensor, device_of, scalar
from vkops._ops.updating import target
from vkops._runtime.device import Device, check_device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import is_validating, tracing

_Declared = tuple[tuple[str, str], ...]  # names, and those of their dtypes
_Out = TypeVar("_Out", bound=Tensor | Sequence[Tensor])
_MOST_OUTPUTS = 4

_NONE: Mapping[Any, Any] = {}
_ONLY_TENSORS = frozenset({Tensor})
_DOUBLES, _DTYPE_OF = frozenset({FLOAT64}), operator.attrgetter("_spec.dtype")


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and name and name.isprintable()):
        raise ArgumentError(f"name must be one line of text, not {name!r}")
    return name


def run(
    name: str,
    check: Callable[..., Task],
    operands: Sequence[Tensor],
    attributes: Sequence[Any],
    several: bool,
) -> Any:
    """One tensor, or a tuple of `several`."""
    if (context := tracing()) and context.op is None:
        return context.call_op(name, run, (name, check, operands, attributes, several), {})
    if several:
        return tuple(apply_several(check, operands, *attributes))
    result = apply(check, operands, *attributes)
    result._storage.is_new = False
    return result


@op
def elementwise(
    body: str,
    *,
    inputs: Mapping[str, DTypeLike],
    outputs: Mapping[str, DTypeLike],
    header: str = "",
    name: str = "elementwise",
) -> ElementwiseKernel:
    """An op that runs the GLSL statements in `body` for each element of its broadcast inputs.

    Args:
        body: sets the outputs. Each name is a scalar, such as a `float`, `double` or `int`, widened
            from its dtype and narrowed on the way out. `vk_index` is the element's flat position.
        inputs: the name and dtype of each argument, in order.
        outputs: those of each result. Several come back as a tuple.
        header: GLSL that goes before the body, such as functions and constants.
        name: what errors and profiles call the op.

    >>> gap = vk.elementwise("r = abs(a - b);", inputs={"a": "i2", "b": "i2"}, outputs={"r": "u2"})
    >>> gap([1, 5, 9], 4).tolist()
    [3, 1, 5]
    """
    for argument, text in (("body", body), ("header", header)):
        if not isinstance(text, str):
            raise ArgumentError(f"{argument} must be GLSL text, not {type(text).__name__}")
        within_limit(text)
    taken = _declared("inputs", inputs, Room.OPERANDS)
    given = _declared("outputs", outputs, _MOST_OUTPUTS)
    return ElementwiseKernel(checked_name(name), body, header, taken, given)


@final
class ElementwiseKernel:
    """What `vk.elementwise` returns.

    Attributes:
        name: what errors and profiles call it.
    """

    def __init__(
        self, name: str, body: str, header: str, inputs: _Declared, outputs: _Declared
    ) -> None:
        self.name, self._parts = name, (name, body, header, inputs, outputs)
        self._check, self._several = _body_check(*self._parts), len(outputs) > 1
        self._inputs = {key: as_dtype(dtype) for key, dtype in inputs}
        self._dtypes = tuple(self._inputs.values())

    def __call__(
        self,
        *inputs: TensorLike,
        out: Any = None,
        where: Any = True,
        casting: Casting = "same_kind",
    ) -> Any:
        """Run it. Each input is converted to its declared dtype, which an integer must fit.

        `out`, `where` and `casting` are as for `vk.add`. Several results need a tuple for `out`.
        """
        try:
            if out is not None or where is not True:
                return ops._with_output(functools.partial(self, *inputs), out, where, casting)
            if len(inputs) != len(self._inputs):
                raise ArgumentError(
                    f"it takes the inputs {', '.join(self._inputs)}, but the call has {len(inputs)}"
                )
            operands: Any = inputs
            are_tensors = _ONLY_TENSORS.issuperset(map(type, inputs))
            if not are_tensors or tuple(map(_DTYPE_OF, inputs)) != self._dtypes:
                device, pairs = device_of(*inputs), zip(inputs, self._dtypes, strict=True)
                operands = [_operand(value, dtype, self.name, device) for value, dtype in pairs]
            return run(self.name, self._check, operands, (), self._several)
        except VkopsError as error:
            error._op = self.name
            raise

    def __repr__(self) -> str:
        return f"<vkops elementwise kernel {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return ops._pickling.record("elementwise", *self._parts)


def _declared(argument: str, given: Any, most: int) -> _Declared:
    if not isinstance(given, Mapping) or not given:
        raise ArgumentError(f"{argument} must be a dict of names and dtypes, as {{'x': 'float32'}}")
    if len(given) > most:
        raise LimitError(f"{len(given)} {argument} are past the limit of {most}; use two kernels")
    for key, dtype in given.items():
        if is_complex(as_dtype(dtype)):
            raise DTypeError(f"{key!r} cannot be {dtype}; pass .real and .imag as two tensors")
        if as_dtype(dtype) not in DTYPES:
            raise DTypeError(f"{key!r} cannot be {dtype}, which is for weights only; use int8")
    return tuple((key, as_dtype(dtype).name) for key, dtype in given.items())


@functools.lru_cache(256)
def _body_check(
    name: str, code: str, header: str, inputs: _Declared, outputs: _Declared
) -> Callable[..., Task]:
    """Plans go by their check, so a kernel that is made or unpickled again finds its own."""
    taken, given = ({key: as_dtype(dtype) for key, dtype in each} for each in (inputs, outputs))
    return functools.partial(checked_mapping, Body(name, code, header, taken, given))


def _operand(value: Any, dtype: DType, name: str, device: Device | None) -> Tensor:
    """What the dtype cannot stand for keeps its own, for the check to refuse."""
    if type(value) in (bool, int, float):
        return scalar(value, dtype, device)
    x = as_data(value, device)
    converts = is_float(dtype) or (is_integer(dtype) and is_integer(x.dtype)) or not x.size
    if converts and not is_read_as(x.dtype, dtype) and getattr(x, "quant", None) is None:
        return in_dtype(x, dtype, name, device)
    return as_tensor(x, device)


@op
def kernel(source: str | os.PathLike[str] | bytes, *, name: str | None = None) -> Kernel:
    """An op that runs a whole compute shader. `Kernel.__call__` says how to call it.

    `source` is GLSL text, SPIR-V bytes, or the `Path` of a file with either. `name` is for errors
    and profiles, and is by default the file's. GLSL needs glslang: see `vkops glslang install`.

    >>> double = vk.kernel('''#version 450
    ... layout(local_size_x = 64) in;
    ... layout(binding = 0) readonly buffer X { int x[]; };
    ... layout(binding = 1) writeonly buffer Y { int y[]; };
    ... void main() {
    ...     uint i = gl_GlobalInvocationID.x;
    ...     if (i < y.length()) y[i] = 2 * x[i];
    ... }''')
    >>> double([1, 2, 3], outputs=vk.Spec(3, "int32"), groups=1).tolist()
    [2, 4, 6]
    """
    label, folder = "the shader", None
    if isinstance(source, os.PathLike):
        path = Path(source)
        label, folder, data = printable(path.name), path.parent, read(path)
        name = printable(path.stem) if name is None else name
        is_binary = data.startswith(MAGIC) or path.suffix == ".spv"
        source = data if is_binary else decoded(data)
    elif isinstance(source, str) and re.fullmatch(r"[^#;\n]+\.\w+", source[:4096]):
        raise KernelError(f"{source!r} is no GLSL; to read that file, pass a pathlib.Path")
    name = checked_name("kernel" if name is None else name)
    if isinstance(source, str):
        within_limit(source)
        return Kernel(compiled(gathered(File(label, source), folder)), name)
    if not isinstance(source, bytes | bytearray | memoryview):
        raise ArgumentError(
            f"source must be GLSL text, a Path or SPIR-V bytes, not {type(source).__name__}"
        )
    made = Kernel(within_limit(bytes(source)), name)
    validate(made.spirv)
    return made


@final
class Kernel:
    """What `vk.kernel` returns.

    Attributes:
        name: what errors and profiles call it.
        spirv: the compiled shader, from which `vk.kernel` makes it again with no glslang.
    """

    def __init__(self, spirv: bytes, name: str) -> None:
        self.name, self.spirv = name, spirv
        self._check = _shader_check(spirv, name)

    @overload
    def __call__(
        self,
        *inputs: TensorLike,
        outputs: Spec,
        groups: ShapeLike,
        constants: Mapping[Any, Any] = ...,
        push: Mapping[Any, Any] = ...,
        zeroed: bool = ...,
        device: Device | None = ...,
    ) -> Tensor: ...

    @overload
    def __call__(
        self,
        *inputs: TensorLike,
        out: _Out,
        groups: ShapeLike,
        constants: Mapping[Any, Any] = ...,
        push: Mapping[Any, Any] = ...,
        zeroed: bool = ...,
    ) -> _Out: ...

    @overload
    def __call__(
        self,
        *inputs: TensorLike,
        outputs: Sequence[Spec],
        groups: ShapeLike,
        constants: Mapping[Any, Any] = ...,
        push: Mapping[Any, Any] = ...,
        zeroed: bool = ...,
        device: Device | None = ...,
    ) -> tuple[Tensor, ...]: ...

    def __call__(
        self,
        *inputs: Any,
        groups: Any,
        outputs: Any = None,
        out: Any = None,
        constants: Any = _NONE,
        push: Any = _NONE,
        zeroed: bool = False,
        device: Device | None = None,
    ) -> Any:
        """Run the shader, and return a tensor for one `Spec` in `outputs`, or a tuple for a list.

        Args:
            inputs: bound in order from 0. The shader must declare them `readonly`.
            outputs: bound after the inputs.
            out: in place of `outputs`, a tensor or a list of them, to write to and to return.
                What the shader does not write stays as it is.
            groups: how many workgroups to run, along one to three axes.
            constants: each of the shader's specialization constants, by name.
            push: each member of its push constants, by name.
            zeroed: whether the outputs start as zeros, rather than as junk.
            device: where to run if no input is a tensor.
        """
        try:
            operands = inputs
            if out is not None:
                return self._into(out, inputs, outputs, groups, constants, push, zeroed, device)
            are_ready = device is None and inputs and _ONLY_TENSORS.issuperset(map(type, inputs))
            if not are_ready or not _DOUBLES.isdisjoint(map(_DTYPE_OF, inputs)):
                operands = self._check.operands(inputs, device)
            if type(outputs) is not Spec:
                outputs = _as_given(outputs)
            attributes = _attributes(len(inputs), outputs, groups, constants, push, zeroed, 0)
            return run(self.name, self._check, operands, attributes, type(outputs) is not Spec)
        except VkopsError as error:
            error._op = self.name
            raise

    def _into(
        self, out: Any, inputs: Sequence[Any], outputs: Any, *options: Any
    ) -> Tensor | tuple[Tensor, ...]:
        targets = tuple(out) if isinstance(out, list | tuple) else (out,)
        specs = tuple(target(each, "out").spec for each in targets)
        if outputs is not None and _as_given(outputs) not in (specs, *specs[:1] * (not specs[1:])):
            raise ArgumentError("outputs are not the specs of out; give only one of them")
        groups, constants, push, zeroed, device = options
        operands = self._check.operands([*inputs, *targets], device)
        specs = tuple(each.spec for each in operands[len(inputs) :])
        attributes = _attributes(len(inputs), specs, groups, constants, push, zeroed, len(targets))
        compute = functools.partial(
            run, self.name, self._check, operands, attributes, bool(specs[1:])
        )
        ops._with_output(compute, targets)
        return targets if isinstance(out, list | tuple) else out

    def __repr__(self) -> str:
        return f"<vkops kernel {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return ops._pickling.record("kernel", self.spirv, self.name)


def _attributes(
    inputs: int, outputs: Any, groups: Any, constants: Any, push: Any, zeroed: Any, kept: int
) -> tuple[Any, ...]:
    """Flat, as integers and names then make the plan's key without running any Python.

    `kept` operands follow the inputs, with the values that the outputs start from.
    """
    if type(groups) is not tuple:
        groups = (groups,) if type(groups) is int else integers("groups", groups)
    if type(constants) is not dict or type(push) is not dict:
        constants, push = _as_dict("constants", constants), _as_dict("push", push)
    if type(zeroed) is not bool:
        zeroed = flag("zeroed", zeroed)
    values = *groups, *constants, *constants.values(), *push, *push.values()
    return *values, +zeroed, kept, outputs, inputs, len(groups), len(constants), len(push)


class _Check:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface

    def operands(self, inputs: Sequence[TensorLike], device: Device | None) -> tuple[Tensor, ...]:
        check_device(device)
        found = device_of(*inputs)
        if device and found and device is not found:
            raise ArgumentError(
                f"the inputs are on {found!r}, not {device!r}; move them with to_device"
            )
        tensors = tuple(self._operand(n, each, found or device) for n, each in enumerate(inputs))
        return tensors or (scalar(False, BOOL, device),)  # unread: an op runs where its operand is

    def _operand(self, number: int, value: Any, device: Device | None) -> Tensor:
        """float64 takes the dtype of a buffer's floats. Python's integers take 32 bits, or 64."""
        x, binding = as_data(value, device), self._interface.bindings.get(number)
        held = binding.dtypes if binding else {x.dtype}
        is_untyped = isinstance(x, np.ndarray) and not hasattr(value, "dtype")
        if x.dtype == FLOAT64 and FLOAT64 not in held and (floats := [*filter(is_float, held)]):
            return in_dtype(x, max(floats, key=lambda each: each.itemsize), "kernel", device)
        if is_long(x.dtype) and is_untyped and not any(map(is_wide, held)):
            return in_dtype(x, UINT32 if x.min(initial=0) >= 0 else INT32, "kernel", device)
        return as_tensor(x, device)

    def __call__(self, *arguments: Any) -> Task:
        *rest, zeroed, kept, outputs, inputs, axes, constants, push = arguments

        def last(count: int) -> list[Any]:
            return [rest.pop() for _ in range(count)][::-1]

        def mapping(count: int) -> dict[Any, Any]:
            values = last(count)
            return dict(zip(last(count), values, strict=True))

        push, constants, groups = mapping(push), mapping(constants), last(axes)
        specs = outputs if isinstance(outputs, tuple) else (outputs,)
        if not specs or not all(isinstance(each, Spec) for each in specs):
            raise ArgumentError(
                "outputs must be a vk.Spec or a list of them, as in vk.Spec(x.shape, 'float32'); "
                "to write to tensors, pass them as out"
            )
        if not 1 <= axes <= 3:
            raise ArgumentError(f"groups must have one to three sizes, not {axes}")
        x, y, z, *_ = *integers("groups", groups, minimum=0), 1, 1
        return checked_call(
            self._interface,
            rest[:inputs],
            specs,
            (x, y, z),
            constants,
            push,
            bool(zeroed),
            bool(kept),
        )


@functools.lru_cache(256)
def _shader_check(spirv: bytes, name: str) -> _Check:
    """Plans go by their check, so a kernel that is made or unpickled again finds its own."""
    with damage_reported():
        return _Check(Interface(words_of(spirv), name))


def _as_given(outputs: Any) -> Any:
    """A list as a tuple. `validate` has put a tensor in each Spec's place, which this undoes."""
    if isinstance(outputs, list | tuple):
        return tuple(map(_as_given, outputs))
    return outputs.spec if isinstance(outputs, Tensor) and is_validating() else outputs


def _as_dict(argument: str, given: Any) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ArgumentError(f"{argument} must be a dict of names and values, not {given!r}")
    return dict(given or {})
