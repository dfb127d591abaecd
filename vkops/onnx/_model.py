"""`load`, its model, and the interface that the onnx package's tools and tests drive."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from vkops._cache import BoundedCache
from vkops._dtypes import FLOAT32, Array
from vkops._errors import ArgumentError, ModelError, NoDeviceError
from vkops._model import model
from vkops._model.graph import Graph, Node, Slot, output_names, with_subgraphs
from vkops._model.mapped import map_of, mapped, release
from vkops._model.operators import (
    Functions,
    Operator,
    Visit,
    call_supplied,
    checked_functions,
    last_reached,
    missing_ops,
)
from vkops._model.shape_arithmetic import MAX_HOST_ELEMENTS
from vkops._model.walk import Network
from vkops._native import trim_heap
from vkops._runtime.device import Device, default_device
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.onnx._bodies import with_bodies
from vkops.onnx._contrib import lacking
from vkops.onnx._file import PACKAGE_ERRORS, File, Slots, Source, declared, dtype_of, type_of
from vkops.onnx._nodes import RANDOM_OPS
from vkops.onnx._ops import TABLE
from vkops.onnx._reader import Reader
from vkops.onnx._rewrites import EXPANDED, ROWS, rewritten

_TYPE_ATTRIBUTES = "to", "dtype", "output_dtype", "output_datatype"

_MOST_OTHERS = 8  # sets of initializers that calls replace; each has its own copy of the weights

_NAMES = "CPU", "VULKAN"  # the package's tools say "CPU" for wherever a backend runs by default


def load(
    path_or_bytes: Source,
    *,
    device: Device | None = None,
    outputs: Sequence[str] | None = None,
    ops: Functions | None = None,
) -> "Model":
    """Read an .onnx model and check it, which needs no device.

    A file that is corrupt, or that needs something that vkops lacks, raises `ModelError`.

    Args:
        path_or_bytes: the file, or an `onnx.ModelProto`. External data needs a path.
        device: where it runs. Without one, it runs where its inputs are, as an op does.
        outputs: the names of any tensors to stop at. Only the ops that lead to them are needed.
        ops: functions for ops that vkops lacks, by the op's name, such as "Det" or
            "com.microsoft.BiasAdd". Each is called with the op's tensors and, by name, its
            attributes; it returns a tensor, or a list of them.
    """
    return Model(path_or_bytes, device=device, outputs=outputs, ops=ops)


class Model(model.Model):
    """A loaded .onnx model; see `load`. Call it with one array or tensor per input.

    Attributes:
        inputs: the `Spec` of each input by name, in the order of a call's arguments. A symbolic
            size shows as 1.
        outputs: the same for the results, when the inputs have those shapes.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        *,
        device: Device | None = None,
        outputs: Sequence[str] | None = None,
        ops: Functions | None = None,
    ) -> None:
        self._enter(File.of(path_or_bytes), device, outputs, ops)

    def _enter(
        self,
        file: File,
        device: Device | None,
        outputs: object,
        ops: Functions | None,
        given: Sequence[str] = (),
    ) -> None:
        self._file, self._stops, self._ops = file, output_names(outputs), checked_functions(ops)
        proto = file.parsed()
        stored = {each.name for each in proto.graph.initializer}
        self._optional = {each.name for each in proto.graph.input if each.name in stored}
        self._others: BoundedCache[tuple[str, ...], Model] = BoundedCache(_MOST_OTHERS)
        rows = EXPANDED | TABLE | {name: _supplied(each) for name, each in self._ops.items()}
        reader = Reader(file, rows)
        graph = reader.model(proto, self._stops, given)
        operators = with_bodies(rows, reader)
        _refuse_what_is_missing(graph, operators, self._ops, reader.names)
        inputs, results = _declare_ends(proto, graph, reader, self._stops)
        reader.read_constants(graph)
        graph = rewritten(graph, reader.slots, self._ops)
        _map_weights(graph, reader.slots)
        super().__init__(Network(graph, {**operators, **ROWS}), device, names=(inputs, results))
        del proto, reader
        trim_heap()

    def reset(self) -> None:
        """Start the random ops' streams again."""
        super().reset()
        for each in self._others.values():
            each.reset()

    def _taking(self, names: Collection[str]) -> "Model":
        """Rewrites count on constants, so the file is read again with these as inputs."""
        if not (given := tuple(sorted(self._optional.intersection(names)))):
            return self
        if (other := self._others.get(given)) is None:
            other = object.__new__(Model)
            other._enter(self._file, self._device, self._stops, self._ops, given)
            self._others.remember(given, other)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        # A device belongs to one process.
        external = {key: bytes(each) for key, each in self._file.external.items()}
        return _restored, (bytes(self._file.data), external, self._stops, self._ops)


def _restored(data: bytes, external: Any, outputs: Sequence[str] | None, ops: Functions) -> Model:
    restored = object.__new__(Model)
    restored._enter(File(data, external=external), None, outputs, ops)
    return restored


def with_weights(proto: onnx.ModelProto, weights: Mapping[str, Array]) -> Model:
    """The model with copies of these in place of inputs. They may pass protobuf's limit."""
    own, external = onnx.ModelProto(), {}
    own.CopyFrom(proto)
    for at, info in reversed(list(enumerate(proto.graph.input))):
        if (array := weights.get(info.name)) is not None:
            del own.graph.input[at]
            tensor = own.graph.initializer.add(name=info.name, dims=array.shape)
            tensor.data_type = info.type.tensor_type.elem_type
            tensor.data_location = tensor.EXTERNAL
            tensor.external_data.add(key="location", value=info.name)
            external[info.name, 0, array.nbytes] = array.tobytes()
    return _restored(own.SerializeToString(), external, None, {})


def _map_weights(graph: Graph, slots: Slots) -> None:
    """Drop the constants that rewrites have replaced, and map the large ones that they made."""
    used = {slot for each in with_subgraphs(graph) for slot in (*each.captures, *each.outputs)}
    arrays = {slot: each.data for slot, each in slots.items() if each.data is not None}
    for slot in arrays.keys() - used:
        del slots[slot]
    made = {
        k: x
        for k, x in arrays.items()
        if k in used and x.size > MAX_HOST_ELEMENTS and not map_of(x)
    }
    for slot, data in zip(made, mapped([*made.values()]), strict=True):
        slots[slot] = replace(slots[slot], data=data)
    for each in {id(map_of(x)): x for x in arrays.values()}.values():
        release(each)


def _supplied(function: Callable[..., Any]) -> Operator:
    def run(visit: Visit, *operands: Tensor | None) -> list[Tensor]:
        operands = operands[visit.node.op in RANDOM_OPS :]  # without our generator
        return call_supplied(function, visit, operands, visit.node.options)[
            : len(visit.node.results)
        ]

    return Operator(run, any_operands=True)


def _refuse_what_is_missing(
    graph: Graph,
    operators: Mapping[str, Operator],
    supplied: Collection[str],
    names: Mapping[str, int],
) -> None:
    nodes = [node for each in with_subgraphs(graph) for node in each.nodes]

    def lacks(node: Node) -> list[str]:
        if node.op not in operators:
            return [node.op]
        return [] if node.op in supplied else list(lacking(node))

    if missing := [each for node in nodes for each in lacks(node)]:
        last = set(last_reached(graph.nodes, lambda node: not lacks(node)))
        raise missing_ops(missing, [name for name in names if names[name] in last])
    for node in nodes:
        if operators[node.op] is TABLE.get(node.op):
            for code in filter(None, map(node.options.get, _TYPE_ATTRIBUTES)):
                dtype_of(code)


def _declare_ends(
    proto: onnx.ModelProto, graph: Graph, reader: Reader, stops: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """Give the model's inputs and outputs their slots, and return their names."""
    slots, given = reader.slots, set(graph.inputs)
    named = {reader.names.get(each.name): each for each in proto.graph.input}
    if not given <= named.keys():
        raise ModelError("one of the model's inputs has no name")
    inputs = [named[slot] for slot in graph.inputs]
    outputs = list(proto.graph.output) if stops is None else _typed(proto, stops)
    for slot, info in zip((*graph.outputs, *graph.inputs), (*outputs, *inputs), strict=True):
        if slot in slots and slots[slot].data is not None:
            continue
        if info.HasField("type") or slot in given:
            slots[slot] = declared(info)
        else:  # the walk finds its type
            slots[slot] = Slot(info.name, Spec((), FLOAT32), "UNDEFINED", (), None)
    return [str(each.name) for each in inputs], [str(each.name) for each in outputs]


def _typed(proto: onnx.ModelProto, names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    """What the file says of these tensors, or else what the onnx package can infer."""

    def described(graph: onnx.GraphProto) -> dict[str, onnx.ValueInfoProto]:
        return {each.name: each for each in (*graph.value_info, *graph.input, *graph.output)}

    found = described(proto.graph)
    if not found.keys() >= set(names):
        with contextlib.suppress(*PACKAGE_ERRORS):
            found = described(onnx.shape_inference.infer_shapes(proto).graph)
    return [found.get(name, onnx.ValueInfoProto(name=name)) for name in names]


class Prepared(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model
        self._results = base.namedtupledict("Outputs", list(model.outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Array, ...]:
        """The outputs as arrays, by position or name. `inputs` is a list, a dict or one array."""
        arguments = inputs if isinstance(inputs, list | tuple) else [inputs]
        return self._results(*(each.numpy() for each in self.model(*arguments)))


class Backend(base.Backend):
    """vkops as an `onnx.backend.base.Backend`.

    `device` is a `vk.Device`, or "CPU" or "VULKAN" for the default one, whatever its kind. Other
    keywords are those of `load`.
    """

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether `device` names the default device, and there is one."""
        try:
            return device in _NAMES and default_device() is not None
        except NoDeviceError:
            return False

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether `model` loads."""
        try:
            return device in _NAMES and cls.prepare(model, device, **kwargs) is not None
        except ModelError:
            return False

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any
    ) -> Prepared:
        """Load `model`. The result's `run(inputs)` returns arrays."""
        if isinstance(device, str) and device not in _NAMES:
            raise ArgumentError(f"device is a vk.Device, 'CPU' or 'VULKAN', not {device!r}")
        where = None if isinstance(device, str) else device
        return Prepared(
            load(model, device=where, outputs=kwargs.get("outputs"), ops=kwargs.get("ops"))
        )

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Array, ...]:
        """Run one op on a list or a dict of arrays, in `opset_version` or else the newest opset."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=False))
        arrays = {name: np.asarray(each) for name, each in inputs.items()}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.ValueInfoProto(name=k, type=type_of(x.shape, x.dtype))
                for k, x in arrays.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", version)])
        return cls.prepare(model, device, **kwargs).run(arrays)
