"""Gives a part of a model new sizes without walking all of it. See docs/internals/sizes.md."""

import contextlib
import copy
import functools
from collections.abc import Hashable, Sequence
from typing import Any

from vkops._compiler.resizing.steps import Known, MismatchError
from vkops._compiler.resizing.template import Held, Template, likeness
from vkops._errors import NoValuesError, VkopsError
from vkops._keys import value_key
from vkops._model.boundary import Boundary
from vkops._model.graph import Graph, Node
from vkops._model.operators import State, Value
from vkops._model.walk import Network, Values, Walk
from vkops._ops.views import copy_on_write
from vkops._runtime.device import Device
from vkops._storage import Storage
from vkops._tensor import Tensor

_MOST_TEMPLATES = 4
# Where templates keep failing, as if a loop is unrolled, only so many of each run of sizes try one.
_TRIES, _RUN = 4, 32


class _Recorded:
    """A template of a graph's ops, from `start` to the first that cannot be traced."""

    def __init__(self, walk: Walk, graph: Graph, start: Boundary, inputs: Values, device: Device):
        self._network, self._constants = walk.network, walk.constants
        self.template, self.position, self.state = Template(device), start.position, start.state
        with self.template.recording():
            held = {slot: self.template.input(value) for slot, value in inputs.items()}
            with contextlib.suppress(NoValuesError):
                for node in graph.nodes[self.position :]:
                    held |= self._step(node, held)
                    for slot in self._network.last_uses[graph][self.position]:
                        if slot not in self.state:
                            held.pop(slot, None)
                    self.position += 1
            self.slots = list(held)
            ends = [self.template.step(_returned, _returned, [x], None)[0] for x in held.values()]
            self.template.finish(ends)

    def _step(self, node: Node, held: dict[int, Held]) -> dict[int, Held]:
        network = self._network
        static = [
            node.operands[at] for at in network.operators[node.op].static if at < len(node.operands)
        ]
        reads = list(dict.fromkeys(node.reads))
        given = [slot for slot in reads if slot in held]
        looks = [None if x in held else likeness(network.stored[x], x in static) for x in reads]
        weights = [
            slot for slot, look in zip(reads, looks, strict=True) if look and not look.is_exact
        ]
        variables = [slot for slot in given if slot in self.state]
        made = self.template.step(
            (network.signatures.of(node), *looks),
            functools.partial(_results, network, self._constants, node, given, variables),
            [held[slot] for slot in given],
            tuple(weights),
        )
        return dict(zip((*node.results, *variables), made, strict=True))


def _results(
    network: Network,
    constants: dict[int, Tensor],
    node: Node,
    slots: list[int],
    variables: list[int],
    *operands: Any,
) -> Sequence[Value]:
    """Those of an op, and then what its variables become."""
    values = dict(zip(slots, operands, strict=True))
    walk = Walk(network, constants, {slot: values.pop(slot) for slot in variables})
    results = walk.results(node, values)
    if len(walk.state) > len(variables):
        raise MismatchError
    return [*results, *walk.state.values()]


def _returned(x: Value) -> list[Value]:
    return [copy_on_write(x) if isinstance(x, Tensor) else x]


class ResizedPart:
    def __init__(self, recorded: _Recorded, inputs: Values) -> None:
        self._resized, results = recorded.template.resized([*inputs.values()])
        ends = dict(zip(recorded.slots, results, strict=True))
        self._known = {slot: x.value for slot, x in ends.items() if isinstance(x, Known)}
        self._traced = {slot: x for slot, x in ends.items() if not isinstance(x, Known)}
        self._position, self._state = recorded.position, recorded.state

    @property
    def is_stale(self) -> bool:
        return self._resized.watch.has_fired

    def run(self, tensors: Sequence[Tensor]) -> tuple[int, Values, State]:
        leases, device = (
            self._resized.run([x._storage.memory for x in tensors]),
            self._resized.device,
        )
        values: dict[Any, Any] = {
            slot: copy.copy(x) if isinstance(x, Tensor) else x for slot, x in self._known.items()
        }
        for (slot, (spec, layout)), lease in zip(self._traced.items(), leases, strict=True):
            values[slot] = Tensor._of(spec, Storage(device, lease), layout)
        state = {slot: values.pop(slot) for slot in self._state}
        return self._position, values, state


class Resizer:
    """The templates of a part, for inputs of one `kind`."""

    def __init__(self) -> None:
        self._recorded: list[_Recorded] = []  # the last to have served comes first
        self._misses = -1  # most models never see a second size

    def part(
        self, walk: Walk, graph: Graph, start: Boundary, tensors: Sequence[Tensor], device: Device
    ) -> ResizedPart | None:
        """None if these sizes need an ordinary trace."""
        misses, self._misses = self._misses, self._misses + 1
        if misses % _RUN >= _TRIES:
            return None
        values, state = start.filled(tensors)
        inputs: dict[Any, Value] = {**values, **state}
        for each in self._recorded:
            with contextlib.suppress(MismatchError):
                return self._served(each, ResizedPart(each, inputs), misses=0)
        with contextlib.suppress(MismatchError, VkopsError):  # the trace will report the error
            new = _Recorded(walk, graph, start, inputs, device)
            return self._served(new, ResizedPart(new, inputs), self._misses)
        return None

    def _served(self, recorded: _Recorded, part: ResizedPart, misses: int) -> ResizedPart:
        others = [each for each in self._recorded if each is not recorded]
        self._recorded, self._misses = [recorded, *others][:_MOST_TEMPLATES], misses
        return part


def kind(start: Boundary, tensors: Sequence[Tensor]) -> Hashable:
    """What a template depends on. Ops treat sizes of 0 and 1 in ways of their own."""
    known = [
        (slot, value_key(x) if x.dtype == bool else (x.dtype, x.ndim))
        for slot, x in start.known.items()
    ]
    specs = [(x.dtype, x.quant, *[min(size, 2) for size in x.shape]) for x in tensors]
    return start.slots, start.state, *known, *specs
