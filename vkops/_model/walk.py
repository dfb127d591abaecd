"""Walks a network, calling public ops. This is what `vk.compile` traces."""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError, NoValuesError, VkopsError
from vkops._model.graph import Graph, Node, check_size, with_subgraphs
from vkops._model.mapped import release
from vkops._model.operators import Operator, Series, State, Value, Visit
from vkops._model.shape_arithmetic import MAX_HOST_ELEMENTS, Host, demand, small
from vkops._model.signatures import Signatures
from vkops._tensor import Tensor
from vkops._tracing import is_validating, labelled

MAX_UNROLLED_OPS = 2**14  # in one trace; a longer loop runs round by round

Values = dict[int, Value]  # by slot: those of a graph that are made, and still needed


class Network:
    """`operators` go by the ops' names.

    `setups` are graphs that run once, before the first call, to give the state its first values.
    """

    def __init__(
        self,
        graph: Graph,
        operators: Mapping[str, Operator],
        setups: Sequence[Graph] = (),
    ) -> None:
        self.graph, self.operators, self.setups = graph, operators, setups
        graphs = with_subgraphs(graph, *setups)
        nodes = [node for each in graphs for node in each.nodes]
        for node in nodes:
            operators[node.op].check_operands(node)
        declared = {i: graph.slots[i] for each in graphs for i in each.captures if i in graph.slots}
        self.stored = {i: slot.data for i, slot in declared.items() if slot.data is not None}
        self.variables = [i for i, slot in declared.items() if slot.is_variable]
        self.has_state = bool(self.variables) or any(operators[node.op].stateful for node in nodes)
        self.demands = {each: demand(each, operators) for each in graphs}
        self.signatures = Signatures(graph.slots)
        self.host = Host(self.signatures)
        self.last_uses = {each: _last_uses(each) for each in graphs}


def _last_uses(graph: Graph) -> list[list[int]]:
    """For each op, the slots that nothing needs after it."""
    needed, found = set(graph.outputs), []
    for node in reversed(graph.nodes):
        found.append([slot for slot in {*node.reads, *node.results} if slot not in needed])
        needed.update(node.reads)
    return found[::-1]


class Walk:
    """Goes straight through subgraphs, and raises NoValuesError where it would have to wait.

    `constants` keeps what is uploaded, for other traces.
    """

    def __init__(
        self,
        network: Network,
        constants: dict[int, Tensor],
        state: State,
        most_unrolled: int = MAX_UNROLLED_OPS,
    ) -> None:
        self.network, self.constants, self.state = network, constants, state
        self._steps, self._unrolled, self._most_unrolled = 0, 0, most_unrolled

    def start(self, done: set[Graph]) -> None:
        """Give the state its first values. `done` has the setups that have run before."""
        for slot in self.network.variables:
            self.state.setdefault(slot, self.tensor(slot, {}))
        for setup in self.network.setups:
            if setup not in done:
                self.call(setup, (), {})
                done.add(setup)

    def outputs(self, inputs: Values) -> tuple[Tensor, ...]:
        """Those of the model. None is a view of an input, a weight or the state."""
        graph = self.network.graph
        self.through(graph, inputs)
        return tuple(copy.copy(self.tensor(slot, inputs)) for slot in graph.outputs)

    def call(
        self, graph: Graph, arguments: Sequence[Value], enclosing: Mapping[int, Value]
    ) -> list[Value]:
        if len(arguments) != len(graph.inputs):
            raise ModelError(f"its subgraph takes {len(graph.inputs)} inputs, not {len(arguments)}")
        values = {slot: enclosing[slot] for slot in graph.captures if slot in enclosing}
        values |= zip(graph.inputs, arguments, strict=True)
        self.through(graph, values)
        return [self._value(slot, values) for slot in graph.outputs]

    def through(self, graph: Graph, values: Values) -> None:
        for position in range(len(graph.nodes)):
            self.step(graph, position, values)

    def iterations(self, ops: int = 1) -> Iterator[int]:
        for count in itertools.count():
            before = self._steps
            yield count
            self._unrolled += self._steps - before + ops
            if self._unrolled > self._most_unrolled:
                raise NoValuesError("the loop is too long to unroll")

    def step(self, graph: Graph, position: int, values: Values) -> None:
        """Run one op. If that fails, the state is as it was."""
        node, state = graph.nodes[position], self.state
        self._steps += 1
        self.state = dict(state)
        try:
            values.update(zip(node.results, self.results(node, values), strict=True))
        except VkopsError as error:
            self.state = state
            raise type(error)(f"{node}: {error}") from None
        # Weights that were widened for this op take memory for as long as we have them.
        for slot in self.network.last_uses[graph][position]:
            values.pop(slot, None)

    def results(self, node: Node, values: Values) -> Sequence[Value]:
        operator = self.network.operators[node.op]
        known = [None if slot is None else self._known(slot, values) for slot in node.operands]
        visit = Visit(node, self.network.graph.slots, vk, known, self, values)
        if (arrays := self.network.host.results(operator, visit)) is not None:
            return arrays
        take = self._value if operator.passes_on else self.tensor
        operands = [
            None if slot is None else (self._array if at in operator.static else take)(slot, values)
            for at, slot in enumerate(node.operands)
        ]
        with labelled(str(node)):
            results = operator.results(visit, operands)
        if is_validating():
            for result in results:
                if not isinstance(result, Series):
                    check_size(vk.Spec(result.shape, result.dtype))
        return results

    def _known(self, slot: int, values: Values) -> Array | None:
        value = values.get(slot, self.state.get(slot, self.network.stored.get(slot)))
        return None if isinstance(value, Tensor | Series) else value

    def _array(self, slot: int, values: Values) -> Any:
        known = self._known(slot, values)
        return small(self.tensor(slot, values)).numpy() if known is None else small(known)

    def _value(self, slot: int, values: Values) -> Value:
        if isinstance(values.get(slot), Series):
            return values[slot]
        known = self._known(slot, values)
        if known is None or known.size > MAX_HOST_ELEMENTS or self.network.graph.quant(slot):
            return self.tensor(slot, values)
        return known

    def tensor(self, slot: int, values: Values) -> Tensor:
        value = values.get(slot, self.state.get(slot, self.constants.get(slot)))
        if isinstance(value, Series):
            raise ModelError("a sequence stands where a tensor is needed")
        if value is None:
            value = self.constants[slot] = self._uploaded(slot, self.network.stored[slot])
        return value if isinstance(value, Tensor) else self._uploaded(slot, value)

    def _uploaded(self, slot: int, array: Array) -> Tensor:
        # A trace would put a transposed array in order twice, to name it and to upload it.
        ordered = array if is_validating() else np.asarray(array, order="C")
        tensor = vk.asarray(ordered, quant=self.network.graph.quant(slot))
        release(array)
        return tensor
