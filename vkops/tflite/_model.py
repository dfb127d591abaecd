"""Loading a model. Pickles name `vkops.tflite._model.Model`, so it may never move."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import vkops as vk
from vkops._errors import ArgumentError
from vkops._model import model
from vkops._model.graph import output_names, with_subgraphs
from vkops._model.model import Normalization, Resident
from vkops._model.operators import Functions, call_supplied, checked_functions, one_for_each_result
from vkops._model.walk import Network
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._builtins import BUILTINS, CUSTOM_OPS
from vkops.tflite._builtins.call import Builtin, Call
from vkops.tflite._file import Source, custom_name, read_bytes
from vkops.tflite._metadata import read_labels, read_normalization
from vkops.tflite._reader import Reader


def load(
    path_or_bytes: Source,
    *,
    device: Device | None = None,
    outputs: Sequence[str] | None = None,
    ops: Functions | None = None,
    signature: str | None = None,
) -> "Model":
    """Read a .tflite model and check it, which needs no device.

    A file that is corrupt, or that needs something that vkops lacks, raises `ModelError`.

    Args:
        path_or_bytes: the file.
        device: where it runs. Without one, it runs where its inputs are, as an op does.
        outputs: the names of any tensors to stop at. Only the ops that lead to them are needed.
        ops: functions for ops that vkops lacks, by the op's name. Each is called with the op's
            tensors and, by name, its attributes; it returns a tensor, or a list of them.
        signature: the entry point to load, in place of the file's first graph.
    """
    return Model(path_or_bytes, device=device, outputs=outputs, ops=ops, signature=signature)


class _Source:
    """What the models of one file share."""

    def __init__(self, data: bytes, ops: Functions | None) -> None:
        self.data, self.ops = data, checked_functions(ops)
        self.operators = BUILTINS | CUSTOM_OPS | supplied_rows(self.ops)
        self.reader, self.resident = Reader(data, self.operators), Resident()


class Model(model.Model):
    """A loaded .tflite model; see `load`. Call it with one array or tensor per input.

    Attributes:
        inputs: the `Spec` of each input by name, in the order of a call's arguments.
        outputs: the same for the results, when the inputs have their stored shapes.
    """

    _REGROUPING_OPS = "RESHAPE", "FULLY_CONNECTED"

    def __init__(
        self,
        path_or_bytes: Source,
        *,
        device: Device | None = None,
        outputs: Sequence[str] | None = None,
        ops: Functions | None = None,
        signature: str | None = None,
    ) -> None:
        self._enter(_Source(read_bytes(path_or_bytes), ops), device, outputs, signature)

    def _enter(
        self, source: _Source, device: Device | None, outputs: object, signature: str | None
    ) -> None:
        self._source, reader, names = source, source.reader, output_names(outputs)
        self._keywords = {"outputs": names, "ops": source.ops or None, "signature": signature}
        if signature is None:
            entry = reader.main()
        elif signature in (entries := reader.signatures()):
            entry = entries[signature]
        else:
            raise ArgumentError(f"the model has no signature {signature!r}; it has {list(entries)}")
        entry = entry if names is None else reader.stopping_at(entry, names)
        graph = reader.graph(entry, whole=names is None)
        nodes = (node for each in with_subgraphs(graph) for node in each.nodes)
        setups = [setup for node in nodes if node.op == "CALL_ONCE" for setup in node.subgraphs]
        network = Network(graph, source.operators, setups)
        ends = [name for name, _ in entry.inputs], [name for name, _ in entry.outputs]
        super().__init__(network, device, source.resident, ends)

    @functools.cached_property
    def signatures(self) -> Mapping[str, "Model"]:
        """A model for each of the file's entry points, with its names for inputs and outputs.

        They share their weights and their state with this one.
        """
        return _Signatures(self._source, self._device)

    @functools.cached_property
    def labels(self) -> list[str] | None:
        """The names of the classes, if the file's metadata has them."""
        return read_labels(self._source.reader)

    @functools.cached_property
    def normalization(self) -> Normalization | None:
        """The `(mean, std)` in the file's metadata: a pixel p becomes `(p - mean) / std`."""
        return read_normalization(self._source.reader)

    def __reduce__(self) -> tuple[Any, ...]:
        # A device belongs to one process, and so does the state on it.
        keywords: Any = {name: value for name, value in self._keywords.items() if value is not None}
        maker = functools.partial(Model, **keywords) if keywords else Model
        return maker, (bytes(self._source.data),)


class _Signatures(Mapping[str, Model]):
    """Each is loaded when it is asked for, so that one that cannot run does not stop the others."""

    def __init__(self, source: _Source, device: Device | None) -> None:
        self._source, self._device = source, device
        self._models: dict[str, Model | None] = dict.fromkeys(source.reader.signatures())

    def __getitem__(self, name: str) -> Model:
        if (found := self._models[name]) is None:
            found = object.__new__(Model)
            found._enter(self._source, self._device, None, name)
            self._models[name] = found
        return found

    def __contains__(self, name: object) -> bool:
        return name in self._models

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"Signatures({list(self)})"


def supplied_rows(ops: Functions) -> dict[str, Builtin]:
    """A name may be that of a builtin, a custom op or a composite."""
    return {
        key: Builtin(functools.partial(_run, function), any_operands=True)
        for name, function in ops.items()
        for key in (name, custom_name(name))
    }


def _run(function: Callable[..., Any], call: Call, *operands: Tensor | None) -> list[Tensor]:
    attributes = call.options
    if not call.visit.node.op.startswith("custom op"):  # as the schema spells them: stride_h
        attributes = {re.sub(r"\B([A-Z])", r"_\1", k).lower(): v for k, v in attributes.items()}
    results = one_for_each_result(
        call.visit.node, call_supplied(function, call.visit, operands, attributes)
    )
    return list(map(_rounded, results, call.results))


def _rounded(result: Tensor, declared: Spec) -> Tensor:
    """Real values as the integers that the file asks for. Plain integers are taken as stored."""
    if declared.quant is None or result.quant == declared.quant:
        return result
    if result.quant is not None:
        return vk.requantize(result, declared.quant, declared.dtype)
    return (
        vk.quantize(result, declared.quant, declared.dtype) if result.dtype.kind == "f" else result
    )
