"""Walks a graph, calling public ops. This is the function that `vk.compile` traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError, VkopsError
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._builtins import BUILTINS
from vkops.tflite._builtins.call import Call
from vkops.tflite._graph import Graph, Node, check_size

MAX_HOST_ELEMENTS = 2**10  # of a shape, a list of axes, or anything that they are computed from


class Program:
    """A graph whose ops are sorted into shape arithmetic, for the host, and the rest."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        for node in graph.nodes:
            BUILTINS[node.builtin].check_operands(node)
        self.stored = {i: slot.data for i, slot in graph.slots.items() if slot.data is not None}
        self.on_host = _shape_arithmetic(graph)
        self.constant = set(self.stored)  # the slots that depend on no input, nor on its shape
        for node in graph.nodes:
            if self.constant.issuperset(node.reads):
                self.constant.update(node.results)
        self._uploaded: dict[Device, dict[int, Tensor]] = {}

    def check(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """The outputs, inside `vk.validate`."""
        return _Walk(self, inputs, {}, checks_sizes=True).outputs()

    def run(self, inputs: Sequence[Tensor], device: Device) -> tuple[Tensor, ...]:
        """The outputs. Constants are uploaded and folded once for all shapes of the inputs."""
        with device:
            return _Walk(self, inputs, self._uploaded.setdefault(device, {})).outputs()


def _shape_arithmetic(graph: Graph) -> set[int]:
    """The ops whose results are needed as shapes, axes or paddings."""
    needed_by: dict[int, Node] = {}
    on_host = set()
    for node in reversed(graph.nodes):
        builtin = BUILTINS[node.builtin]
        user = next((needed_by[slot] for slot in node.results if slot in needed_by), None)
        if builtin.reads_shapes:
            on_host.add(node.index)
            continue
        if user is not None:
            plain = all(
                graph.slots[slot].spec.quant is None for slot in (*node.reads, *node.results)
            )
            if not (builtin.on_host and plain):
                raise _needs_values(user, f"the result of {node}")
            on_host.add(node.index)
        for place, slot in enumerate(node.operands):
            if slot is not None and (user is not None or place in builtin.static):
                needed_by[slot] = user or node
    for slot in graph.inputs:
        if slot in needed_by:
            raise _needs_values(needed_by[slot], f"the values of input {graph.slots[slot].name!r}")
    return on_host


def _needs_values(user: Node, source: str) -> ModelError:
    return ModelError(
        f"{user} takes a shape, axis or size from {source}, but vkops settles those before a "
        "model runs, from constants and the inputs' shapes"
    )


class _Walk:
    def __init__(
        self,
        program: Program,
        inputs: Sequence[Tensor],
        constants: dict[int, Tensor],
        checks_sizes: bool = False,
    ) -> None:
        self.program, self.slots = program, program.graph.slots
        self.constants, self.checks_sizes = constants, checks_sizes
        self.arrays = dict(program.stored)
        self.tensors = constants | dict(zip(program.graph.inputs, inputs, strict=True))

    def outputs(self) -> tuple[Tensor, ...]:
        for node in self.program.graph.nodes:
            try:
                if node.index in self.program.on_host:
                    self._settle(node)
                elif any(slot not in self.tensors for slot in node.results):
                    self._record(node)
            except VkopsError as error:
                raise type(error)(f"{node}: {error}") from None
        return tuple(map(self._tensor, self.program.graph.outputs))

    def _record(self, node: Node) -> None:
        builtin = BUILTINS[node.builtin]
        operands = [
            None
            if slot is None
            else self._array(slot)
            if place in builtin.static
            else self._tensor(slot, stored=builtin.ignores_scales)
            for place, slot in enumerate(node.operands)
        ]
        for slot, result in zip(node.results, self._call(node, vk, operands), strict=True):
            if self.checks_sizes:
                check_size(result.spec)
            quant = self.slots[slot].spec.quant
            self._keep(slot, result if result.quant == quant else result.with_quant(quant))

    def _settle(self, node: Node) -> None:
        from vkops.testing import reference  # the ops again, in NumPy

        if BUILTINS[node.builtin].reads_shapes:
            operands: list[Any] = [self._tensor(slot) for slot in node.reads]
        else:
            operands = [None if slot is None else self._array(slot) for slot in node.operands]
            self._vet(node, operands)
        with np.errstate(all="ignore"):
            results = self._call(node, reference, operands)
        self.arrays.update(zip(node.results, map(np.asarray, results), strict=True))

    def _vet(self, node: Node, arrays: Sequence[Array | None]) -> None:
        """The NumPy ops check nothing, so try the real ones first, without a device."""
        static = BUILTINS[node.builtin].static
        operands = [
            array if array is None or place in static else Spec(array.shape, array.dtype)
            for place, array in enumerate(arrays)
        ]

        def tried(operands: Sequence[Any]) -> Sequence[Tensor]:
            return [_small(result) for result in self._call(node, vk, operands)]

        if not (status := vk.validate(tried, operands)):
            raise vk.ShapeError(str(status.reason).removeprefix("tried: "))

    def _call(self, node: Node, ops: Any, operands: Sequence[Any]) -> Sequence[Any]:
        declared = [self.slots[slot].spec for slot in node.results]
        known = [None if slot is None else self.arrays.get(slot) for slot in node.operands]
        result = BUILTINS[node.builtin].run(Call(ops, node.options, declared, known), *operands)
        results = result if isinstance(result, list | tuple) else [result]
        if len(results) != len(declared):
            raise ModelError(f"it gives {len(results)} results, but the file lists {len(declared)}")
        for found, spec in zip(results, declared, strict=True):
            if found.dtype != spec.dtype:
                raise ModelError(f"it gives {found.dtype} here, but the file asks for {spec.dtype}")
        return results

    def _array(self, slot: int) -> Any:
        return _small(self.arrays[slot])

    def _tensor(self, slot: int, stored: bool = False) -> Tensor:
        if slot not in self.tensors:
            self._keep(slot, vk.asarray(self.arrays[slot], quant=self.slots[slot].spec.quant))
        tensor = self.tensors[slot]
        return tensor.stored if stored and tensor.quant is not None else tensor

    def _keep(self, slot: int, tensor: Tensor) -> None:
        self.tensors[slot] = tensor
        if slot in self.program.constant:
            self.constants[slot] = tensor


def _small(value: Any) -> Any:
    if value.size > MAX_HOST_ELEMENTS:
        raise vk.LimitError(
            f"shape {value.shape} is past the limit of {MAX_HOST_ELEMENTS:,} elements for shape "
            "arithmetic"
        )
    return value
