"""Checking a model, matching a call's arguments with its inputs, and calling it."""

import contextlib
import math
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import vkops as vk
from vkops._arguments import Shape
from vkops._compiler.executable import DispatchInfo, MemoryInfo
from vkops._compiler.function import Compiled
from vkops._dtypes import QUANTIZED_DTYPES, is_float, is_integer
from vkops._errors import (
    ArgumentError,
    DTypeError,
    ModelError,
    NoValuesError,
    QuantError,
    ShapeError,
    VkopsError,
)
from vkops._model.graph import Graph, Slot, with_subgraphs
from vkops._model.operators import State, Value
from vkops._model.parts import Observer, Parts, Run
from vkops._model.walk import Network, Values, Walk
from vkops._ops.declared import in_dtype
from vkops._ops.operands import device_of, host_array, upload
from vkops._ops.validation import validate_pure
from vkops._runtime.device import Device, check_device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import is_validating, tracing

_MOST_UNROLLED_IN_CHECK = 2**10  # ops; so that loading is quick, whatever the loops


class Normalization(NamedTuple):
    """A pixel p stands for the real value `(p - mean) / std`. Each has one number a channel, or
    one for all."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass
class Resident:
    """What a file keeps on devices, which all its signatures share."""

    constants: dict[Device, dict[int, Tensor]] = field(default_factory=dict)
    state: State = field(default_factory=dict)
    setups_done: set[Graph] = field(default_factory=set)
    lock: threading.RLock = field(default_factory=threading.RLock)


class Model:
    """A network as compiled functions. Each format has a subclass, which reads its files.

    `names` are those of the inputs and the outputs, where they are not the tensors' own.
    """

    inputs: dict[str, Spec]
    outputs: dict[str, Spec]
    _REGROUPING_OPS: ClassVar[Collection[str]] = ()  # they take any shape with the right count

    def __init__(
        self,
        network: Network,
        device: Device | None,
        resident: Resident | None = None,
        names: tuple[Sequence[str], Sequence[str]] | None = None,
    ) -> None:
        check_device(device)
        self._network, self._device, self._resident = network, device, resident or Resident()
        self._parts: Parts = {}
        self._graph = graph = network.graph
        self._inputs = [graph.slots[slot] for slot in graph.inputs]
        outputs = [graph.slots[slot] for slot in graph.outputs]
        names = names or ([slot.name for slot in self._inputs], [slot.name for slot in outputs])
        self.inputs = _by_name(names[0], (slot.spec for slot in self._inputs))
        self.outputs = _by_name(names[1], _checked(network) or (slot.spec for slot in outputs))
        self._slots = dict(zip(self.inputs, graph.inputs, strict=True))
        used = {*graph.outputs, *(slot for node in graph.nodes for slot in node.reads)}
        ops = {node.op for each in with_subgraphs(graph) for node in each.nodes}
        self._regroups = not ops.isdisjoint(self._REGROUPING_OPS)
        self._unused = {name for name, slot in self._slots.items() if slot not in used}

    @property
    def signatures(self) -> Mapping[str, "Model"]:
        """A model for each of the file's entry points, with its names for inputs and outputs."""
        return MappingProxyType({})

    @property
    def labels(self) -> list[str] | None:
        """The names of the classes, if the file has them."""
        return None

    @property
    def normalization(self) -> Normalization | None:
        """The `(mean, std)` that the file asks for: a pixel p becomes `(p - mean) / std`."""
        return None

    def __call__(self, /, *arrays: Any, **named: TensorLike) -> tuple[Tensor, ...]:
        """The outputs, for inputs given in order, by name or as one dict.

        A quantized input takes stored integers. Sizes that the file fixes are checked. The first
        call compiles the model.
        """
        model = self._taking(_names(arrays, named))
        if tracing():
            return model._inlined(model._arguments(arrays, named))
        return model._run(model._arguments(arrays, named), None)

    def _taking(self, names: Collection[str]) -> "Model":
        """The model for a call that names these inputs, some of which may be constants."""
        return self

    def reset(self) -> None:
        """Forget the state that earlier calls have left, in all signatures."""
        with self._resident.lock:
            self._resident.state, self._resident.setups_done = {}, set()

    def explain(self, /, *arrays: Any, **named: TensorLike) -> list[DispatchInfo]:
        """The dispatches that a call makes, as for a function from `vk.compile`."""
        parts = self._compiled_parts(*arrays, **named)
        return [each for part, tensors in parts for each in part.explain(*tensors)]

    def profile(self, /, *arrays: Any, **named: TensorLike) -> list[DispatchInfo]:
        """The dispatches of `explain`, each with the seconds that the device took."""
        parts = self._compiled_parts(*arrays, **named)
        return [each for part, tensors in parts for each in part.profile(*tensors)]

    def memory(self, /, *arrays: Any, **named: TensorLike) -> MemoryInfo:
        """What the activations of a call take, as for a function from `vk.compile`."""
        found = (part.memory(*tensors) for part, tensors in self._compiled_parts(*arrays, **named))
        return max(found, key=lambda memory: memory.arena_bytes, default=MemoryInfo(0, 0))

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"

    def _spec_of(self, slot: int) -> Spec | None:
        """That of any tensor of the main graph at the stored shapes, unless values decide it."""
        part = Network(replace(self._graph, outputs=(slot,)), self._network.operators)
        return next(iter(_checked(part)), None)

    def _compiled_parts(
        self, /, *arrays: Any, **named: TensorLike
    ) -> list[tuple[Compiled[Any], Sequence[Tensor]]]:
        """Those of a call, with their arguments. The state stays as it is."""
        parts = []

        def note(part: Compiled[Any], tensors: Sequence[Tensor]) -> None:
            part._prepare(tensors, {})
            parts.append((part, tensors))

        model = self._taking(_names(arrays, named))
        model._run(model._arguments(arrays, named), note)
        return parts

    def _arguments(self, arrays: Sequence[Any], named: Mapping[str, TensorLike]) -> Values:
        values = {}
        for name, given in bound(list(self._slots), self._unused, arrays, named).items():
            if self._device is not None and device_of(given) not in (None, self._device):
                raise ArgumentError(
                    f"input {name!r} is on {device_of(given)}, but the model was loaded for "
                    f"{self._device}; move it with to_device"
                )
            slot = self._graph.slots[self._slots[name]]
            values[self._slots[name]] = x = declared(given, name, slot)
            if x.shape != slot.spec.shape and not slot.any_rank:
                _check_sizes(x.shape, name, slot, self._regroups)
        return {slot: values[slot] for slot in self._graph.inputs if slot in values}

    def _placed(self, values: Values, device: Device | None) -> Values:
        """Arrays become tensors, but for those that shapes and branches are worked out from."""
        wanted = self._network.demands[self._graph].wants
        for slot, x in values.items():
            if not isinstance(x, Tensor):
                values[slot] = (
                    x.copy() if wanted(slot, x) else upload(x, self._graph.quant(slot), device)
                )
        return values

    def _device_for(self, values: Values) -> Device:
        return self._device or device_of(*values.values()) or vk.default_device()

    def _run(self, values: Values, observer: Observer | None) -> tuple[Tensor, ...]:
        network, resident = self._network, self._resident
        lock = resident.lock if network.has_state else contextlib.nullcontext()
        with self._device_for(values) as device, lock:
            run = Run(network, resident.constants.setdefault(device, {}), {}, self._parts, device)
            if network.has_state:
                run.state = {key: each.to_device(device) for key, each in resident.state.items()}
                done = set(resident.setups_done)
                run.start(done)
                resident.state, resident.setups_done = dict(run.state), done
            run.observer = observer
            if observer is not None:
                run.through(self._graph, self._placed(values, device))
                return ()
            outputs = run.outputs(self._placed(values, device))
            if network.has_state:
                resident.state = run.state
            return outputs

    def _inlined(self, values: Values) -> tuple[Tensor, ...]:
        """The outputs, inside `vk.validate` or the caller's own compiled function."""
        try:
            if is_validating():
                return _validated(Walk(self._network, {}, {}), self._placed(values, None))
            if self._network.has_state:
                raise ArgumentError(
                    "the model keeps state from call to call, so call it outside vk.compile"
                )
            with self._device_for(values) as device:
                walk = Walk(self._network, self._resident.constants.setdefault(device, {}), {})
                return walk.outputs(self._placed(values, device))
        except NoValuesError as error:
            raise NoValuesError(
                f"{str(error).rpartition(': ')[0]}: the model must wait for values here, so call "
                "it outside vk.compile and vk.validate"
            ) from None


def _validated(walk: Walk, inputs: Values) -> tuple[Tensor, ...]:
    walk.start(set())
    return walk.outputs(inputs)


def _checked(network: Network) -> list[Spec]:
    """The outputs for the stored shapes; none if they depend on values, or if those shapes are
    placeholders that the ops refuse."""
    slots = [network.graph.slots[slot] for slot in network.graph.inputs]
    found: list[Spec] = []
    errors: list[VkopsError] = []

    def walked(*inputs: Tensor) -> tuple[()]:
        values: Values = dict(zip(network.graph.inputs, inputs, strict=True))
        try:
            outputs = _validated(Walk(network, {}, {}, _MOST_UNROLLED_IN_CHECK), values)
            found.extend(output.spec for output in outputs)
        except NoValuesError:
            pass
        except VkopsError as error:
            errors.append(error)
        return ()

    validate_pure(walked, *(slot.spec for slot in slots))
    # A batch of one is a real size, but an image of one pixel may not be.
    placeholders = any(axis or slot.spec.ndim == 1 for slot in slots for axis in slot.free_axes)
    symbolic = any(slot.symbolic for slot in slots)
    excused = (ShapeError, ArgumentError) if symbolic else (ShapeError,) if placeholders else ()
    for error in errors:
        if not isinstance(error, excused):
            raise ModelError(str(error))
    return found


def _by_name(names: Iterable[str], specs: Iterable[Spec]) -> dict[str, Spec]:
    """A format need not require names, nor that they differ."""
    named: dict[str, Spec] = {}
    for place, (name, spec) in enumerate(zip(names, specs, strict=True)):
        name = name or str(place)
        while name in named:
            name = f"{name}:{place}"
        named[name] = spec
    return named


def _names(arrays: Sequence[Any], named: Mapping[str, Any]) -> Collection[str]:
    return arrays[0] if len(arrays) == 1 and isinstance(arrays[0], Mapping) else named


def bound(
    names: Sequence[str], unused: Collection[str], arrays: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, TensorLike]:
    """The arguments by their inputs' names. Those for `unused` inputs may be left out."""
    if len(arrays) == 1 and isinstance(arrays[0], Mapping) and not named:
        named, arrays = arrays[0], []
    found = dict(zip(names, arrays, strict=False))
    for name in named:
        if name in found:
            raise ArgumentError(f"input {name!r} is given both by position and by name")
        if name not in names:
            raise ArgumentError(f"the model has no input {name!r}; it has {list(names)}")
    found |= named
    missing = [name for name in names if name not in found and name not in unused]
    if missing or len(arrays) > len(names):
        raise ArgumentError(
            f"the model takes one argument for each of its inputs, {list(names)}, but got "
            f"{len(arrays) + len(named)}" + (f", without {missing[0]!r}" if named else "")
        )
    return found


def declared(given: TensorLike, name: str, slot: Slot) -> Value:
    """An argument as the tensor that the file declares, or as an array of its dtype."""
    x, spec = given if isinstance(given, Tensor) else _array(given, slot), slot.spec
    if x.dtype != spec.dtype and _converts(x, spec):
        x = (
            in_dtype(x, spec.dtype, f"input {name!r}")
            if isinstance(x, Tensor)
            else host_array(x, spec.dtype)
        )
    if x.dtype != spec.dtype:
        real = is_float(x.dtype) and spec.quant is not None and spec.dtype in QUANTIZED_DTYPES
        hint = f"vk.quantize(x, {spec.quant}, '{spec.dtype}')" if real else "astype"
        raise DTypeError(f"input {name!r} is {spec.dtype}, not {x.dtype}; convert it with {hint}")
    if x.ndim != spec.ndim and not slot.any_rank:
        hint = "; add the batch axis with x[None]" if x.ndim == spec.ndim - 1 else ""
        raise ShapeError(f"input {name!r} has a shape like {spec.shape}, not {x.shape}{hint}")
    if not isinstance(x, Tensor) or x.quant == spec.quant:
        return x
    if x.quant is not None:
        hint = "pass its .stored" if spec.quant is None else "convert it with vk.requantize"
        raise QuantError(
            f"input {name!r} has {spec.quant or 'no quantization'}, not {x.quant}; {hint}"
        )
    return x.with_quant(spec.quant)


def _check_sizes(shape: Shape, name: str, slot: Slot, regroups: bool) -> None:
    stored = slot.spec.shape
    fixed = [axis for axis in range(len(stored)) if axis not in slot.free_axes]
    if slot.resizable:  # then refuse only a shape that would be scrambled in silence
        items = (math.prod(each[1:]) for each in (shape, stored))
        is_as_large = len(set(items)) == 1 or math.prod(shape) == math.prod(stored)
        fixed = [axis for axis in fixed if axis and regroups and is_as_large]
    if any(shape[axis] != stored[axis] for axis in fixed):
        is_shuffled = sorted(shape[1:]) == sorted(stored[1:])
        hint = "; put its axes in that order with transpose" * is_shuffled
        raise ShapeError(f"input {name!r} has shape {slot.sizes}, not {shape}{hint}")


def _converts(x: Value, spec: Spec) -> bool:
    """Floats convert to floats, and integers to integers, unless either side is quantized."""
    is_alike = all(is_kind(x.dtype) == is_kind(spec.dtype) for is_kind in (is_float, is_integer))
    return is_alike and spec.quant is None and getattr(x, "quant", None) is None


def _array(value: Any, slot: Slot) -> Value:
    array = host_array(value)
    # Python's numbers have no dtype of their own, so they take the input's where they fit.
    follows = not is_float(array.dtype) or is_float(slot.spec.dtype)
    if follows and isinstance(value, list | tuple | int | float):
        return host_array(value, slot.spec.dtype)
    return array
