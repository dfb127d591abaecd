"""A whole compute shader of the user's, as an op."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, final, overload

from vkops import _pickling
from vkops._arguments import ShapeLike, flag, integers
from vkops._dtypes import BOOL
from vkops._errors import ArgumentError, KernelError, VkopsError
from vkops._kernels.custom import glslang, soundness, sources
from vkops._kernels.custom.interface import Interface
from vkops._kernels.custom.whole import checked_call
from vkops._ops.core import as_tensor, checker, device_of
from vkops._ops.custom.calling import checked_name, run
from vkops._ops.elementwise.operands import scalar
from vkops._ops.engine import op
from vkops._plan import Task
from vkops._runtime.device import Device, check_device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_NONE: Mapping[Any, Any] = {}
_ONLY_TENSORS = frozenset({Tensor})


@op
def kernel(source: str | os.PathLike[str] | bytes, *, name: str | None = None) -> "Kernel":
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
        label, folder, data = glslang.printable(path.name), path.parent, sources.read(path)
        name = glslang.printable(path.stem) if name is None else name
        is_binary = data.startswith(soundness.MAGIC) or path.suffix == ".spv"
        source = data if is_binary else sources.decoded(data)
    elif isinstance(source, str) and re.fullmatch(r"[^#;\n]+\.\w+", source[:4096]):
        raise KernelError(f"{source!r} is no GLSL; to read that file, pass a pathlib.Path")
    name = checked_name("kernel" if name is None else name)
    if isinstance(source, str):
        sources.within_limit(source)
        return Kernel(glslang.compiled(sources.gathered(glslang.File(label, source), folder)), name)
    if not isinstance(source, bytes | bytearray | memoryview):
        raise ArgumentError(
            f"source must be GLSL text, a Path or SPIR-V bytes, not {type(source).__name__}"
        )
    made = Kernel(sources.within_limit(bytes(source)), name)
    soundness.validate(made.spirv)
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
        self._check = _check_for(spirv, name)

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
        outputs: Any,
        groups: Any,
        constants: Any = _NONE,
        push: Any = _NONE,
        zeroed: bool = False,
        device: Device | None = None,
    ) -> Any:
        """Run the shader, and return a tensor for one `Spec` in `outputs`, or a tuple for a list.

        Args:
            inputs: bound in order from 0. The shader must declare them `readonly`.
            outputs: bound after the inputs.
            groups: how many workgroups to run, along one to three axes.
            constants: each of the shader's specialization constants, by name.
            push: each member of its push constants, by name.
            zeroed: whether the outputs start as zeros, rather than as junk.
            device: where to run if no input is a tensor.
        """
        try:
            operands = inputs
            if device is not None or not inputs or not _ONLY_TENSORS.issuperset(map(type, inputs)):
                operands = _operands(inputs, device)
            if type(outputs) is not Spec:
                outputs = _as_given(outputs)
            if type(groups) is not tuple:
                groups = (groups,) if type(groups) is int else integers("groups", groups)
            if type(constants) is not dict or type(push) is not dict:
                constants, push = _as_dict("constants", constants), _as_dict("push", push)
            if type(zeroed) is not bool:
                zeroed = flag("zeroed", zeroed)
            # Flat, as integers and names then make the plan's key without running any Python.
            attributes = (
                *groups,
                *constants,
                *constants.values(),
                *push,
                *push.values(),
                +zeroed,
                outputs,
                len(inputs),
                len(groups),
                len(constants),
                len(push),
            )
            return run(self.name, self._check, operands, attributes, type(outputs) is not Spec)
        except VkopsError as error:
            error._op = self.name
            raise

    def __repr__(self) -> str:
        return f"<vkops kernel {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.load, (_pickling.VERSION, "kernel", self.spirv, self.name)


class _Check:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface

    def __call__(self, *arguments: Any) -> Task:
        *rest, zeroed, outputs, inputs, axes, constants, push = arguments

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
                "a kernel returns new tensors"
            )
        if not 1 <= axes <= 3:
            raise ArgumentError(f"groups must have one to three sizes, not {axes}")
        x, y, z, *_ = *integers("groups", groups, minimum=0), 1, 1
        return checked_call(
            self._interface, rest[:inputs], specs, (x, y, z), constants, push, bool(zeroed)
        )


@functools.lru_cache(256)
def _check_for(spirv: bytes, name: str) -> _Check:
    """Plans go by their check, so a kernel that is made or unpickled again finds its own."""
    with soundness.damage_reported():
        return _Check(Interface(soundness.words_of(spirv), name))


def _operands(inputs: Sequence[TensorLike], device: Device | None) -> tuple[Tensor, ...]:
    check_device(device)
    found = device_of(*inputs)
    if device and found and device is not found:
        raise ArgumentError(
            f"the inputs are on {found!r}, not {device!r}; move them with to_device"
        )
    tensors = tuple(as_tensor(each, found or device) for each in inputs)
    return tensors or (scalar(False, BOOL, device),)  # unread: an op runs where its operand is


def _as_given(outputs: Any) -> Any:
    """A list as a tuple. `validate` has put a tensor in each Spec's place, which this undoes."""
    if isinstance(outputs, list | tuple):
        return tuple(map(_as_given, outputs))
    return outputs.spec if isinstance(outputs, Tensor) and checker.get() else outputs


def _as_dict(argument: str, given: Any) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ArgumentError(f"{argument} must be a dict of names and values, not {given!r}")
    return dict(given or {})
