"""A model's graphs with the meaning of their ops."""

from collections.abc import Mapping, Sequence

from vkops._model.graph import Graph, with_subgraphs
from vkops._model.operators import Operator
from vkops._model.shape_arithmetic import demand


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
        self.last_uses = {each: _last_uses(each) for each in graphs}


def _last_uses(graph: Graph) -> list[list[int]]:
    """For each op, the slots that nothing needs after it."""
    needed, found = set(graph.outputs), []
    for node in reversed(graph.nodes):
        found.append([slot for slot in {*node.reads, *node.results} if slot not in needed])
        needed.update(node.reads)
    return found[::-1]
