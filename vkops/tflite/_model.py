"""Loading a model, and calling it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import vkops as vk
from vkops._errors import ArgumentError, DTypeError, ModelError, QuantError, ShapeError, VkopsError
from vkops._ops.core import checker, device_of
from vkops._ops.host_data import host_array
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike
from vkops.tflite._builtins import BUILTINS
from vkops.tflite._file import Source, read_bytes
from vkops.tflite._graph import Slot
from vkops.tflite._program import Program
from vkops.tflite._reader import read_graph


def load(path_or_bytes: Source, *, device: Device | None = None) -> "Model":
    """Read a .tflite model and check it whole, which needs no device.

    It runs on `device`, or else where its inputs are, as an op does. A file that is corrupt, or
    that needs something that vkops lacks, raises `ModelError`.
    """
    return Model(path_or_bytes, device=device)


class Model:
    """A loaded model; see `load`. Call it with one array or tensor per input.

    Attributes:
        inputs: the `Spec` of each input by name, in the order of a call's arguments.
        outputs: the same for the results, when the inputs have their stored shapes.
    """

    inputs: dict[str, Spec]
    outputs: dict[str, Spec]

    def __init__(self, path_or_bytes: Source, *, device: Device | None = None) -> None:
        if device is not None and not isinstance(device, Device):
            raise ArgumentError(f"device must be one of vk.devices(), not {device!r}")
        self._device = device
        self._data = read_bytes(path_or_bytes)
        graph = read_graph(self._data, BUILTINS)
        program = Program(graph)
        self._inputs = [graph.slots[slot] for slot in graph.inputs]
        outputs = [graph.slots[slot] for slot in graph.outputs]
        self.inputs = _by_name(self._inputs, (slot.spec for slot in self._inputs))
        self.outputs = _by_name(outputs, _checked(program) or (slot.spec for slot in outputs))

        def model(*inputs: Tensor) -> tuple[Tensor, ...]:
            declared = [
                _declared(x, graph.slots[i]) for x, i in zip(inputs, graph.inputs, strict=True)
            ]
            if checker.get() is not None:
                return program.check(declared)
            return program.run(declared, inputs[0].device if inputs else vk.default_device())

        self._compiled = vk.compile(model)

    def __call__(self, *arrays: TensorLike) -> tuple[Tensor, ...]:
        """The outputs. A quantized input takes stored integers.

        Sizes may differ from the stored ones where the ops allow it. The first call with each
        set of shapes compiles the model.
        """
        outputs: tuple[Tensor, ...] = self._through(self._compiled, arrays)
        return outputs

    def explain(self, *arrays: TensorLike) -> Any:
        """The dispatches that a call makes, as for a function from `vk.compile`."""
        return self._through(self._compiled.explain, arrays)

    def profile(self, *arrays: TensorLike) -> Any:
        """The dispatches of `explain`, each with the seconds that the device took."""
        return self._through(self._compiled.profile, arrays)

    def memory(self, *arrays: TensorLike) -> Any:
        """What the activations of a call take, as for a function from `vk.compile`."""
        return self._through(self._compiled.memory, arrays)

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (bytes(self._data),)  # a device belongs to one process

    def _through(self, function: Any, arrays: tuple[TensorLike, ...]) -> Any:
        if len(arrays) != len(self._inputs):
            raise ArgumentError(
                f"the model takes one argument for each of its inputs, {list(self.inputs)}, but "
                f"got {len(arrays)}"
            )
        inputs = map(self._argument, arrays, self._inputs)
        if self._device is None:
            return function(*inputs)
        with self._device:
            return function(*inputs)

    def _argument(self, value: TensorLike, slot: Slot) -> Any:
        if isinstance(value, Tensor):
            if self._device is not None and device_of(value) not in (None, self._device):
                raise ArgumentError(
                    f"input {slot.name!r} is on {value.device}, but the model was loaded for "
                    f"{self._device}; move it with to_device"
                )
            return value
        if isinstance(value, np.ndarray):
            return value
        array = host_array(value)
        # Python's numbers have no dtype of their own, so they take the input's where they fit.
        follows = array.dtype.kind != "f" or slot.spec.dtype.kind == "f"
        if follows and isinstance(value, list | tuple | int | float):
            return host_array(value, slot.spec.dtype)
        return array


def _declared(x: Tensor, slot: Slot) -> Tensor:
    """An argument as the tensor that the file declares."""
    spec, name = slot.spec, f"input {slot.name!r}"
    if x.dtype != spec.dtype:
        real = x.dtype.kind == "f" and spec.quant is not None
        cure = f"vk.quantize(x, {spec.quant}, '{spec.dtype}')" if real else "astype"
        raise DTypeError(f"{name} is {spec.dtype}, not {x.dtype}; convert it with {cure}")
    if x.ndim != spec.ndim:
        cure = "; add the batch axis with x[None]" if x.ndim == spec.ndim - 1 else ""
        raise ShapeError(f"{name} has a shape like {spec.shape}, not {x.shape}{cure}")
    if x.quant not in (None, spec.quant):
        cure = "pass its .stored" if spec.quant is None else "convert it with vk.requantize"
        raise QuantError(f"{name} has {spec.quant or 'no quantization'}, not {x.quant}; {cure}")
    return x.with_quant(spec.quant)


def _checked(program: Program) -> list[Spec]:
    """The outputs for the stored shapes; none if those are placeholders that the ops refuse."""
    slots = [program.graph.slots[slot] for slot in program.graph.inputs]
    found: list[Spec] = []
    errors: list[VkopsError] = []

    def walk(*inputs: Tensor) -> tuple[()]:
        try:
            found.extend(output.spec for output in program.check(inputs))
        except VkopsError as error:
            errors.append(error)
        return ()

    vk.validate(walk, *(slot.spec for slot in slots))
    # A batch of one is a real size, but an image of one pixel may not be.
    placeholders = any(axis or slot.spec.ndim == 1 for slot in slots for axis in slot.free_axes)
    for error in errors:
        if not (placeholders and isinstance(error, ShapeError)):
            raise ModelError(str(error))
    return found


def _by_name(slots: Iterable[Slot], specs: Iterable[Spec]) -> dict[str, Spec]:
    """The format does not require names, nor that they differ."""
    named: dict[str, Spec] = {}
    for place, (slot, spec) in enumerate(zip(slots, specs, strict=True)):
        name = slot.name or str(place)
        while name in named:
            name = f"{name}:{place}"
        named[name] = spec
    return named
