"""The host settles ops on small values that it knows: constants, shapes, and what they lead to."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from vkops._dtypes import Array, is_integer
from vkops._errors import LimitError
from vkops._model.graph import Graph
from vkops._model.host_ops import HOST_OPS
from vkops._model.operators import Operator, Visit
from vkops._spec import MAX_RANK, Spec

MAX_HOST_ELEMENTS = 2**10  # of a shape, a list of axes, or anything that they are computed from


class Demand(NamedTuple):
    """The slots of a graph whose values the host needs. A trace serves one set of such values."""

    static: frozenset[int]  # ops take these as shapes, axes or conditions
    sources: frozenset[int]  # shapes and axes are computed from these

    def wants(self, slot: int, value: Any) -> bool:
        """A source may also be data, as a mask is whose sum is a length; so it must look a size."""
        if getattr(value, "quant", None) is not None or value.size > MAX_HOST_ELEMENTS:
            return False
        is_size = is_integer(value.dtype) and value.ndim <= 1 and value.size <= MAX_RANK
        return slot in self.static or (is_size and slot in self.sources)


def demand(graph: Graph, operators: Mapping[str, Operator]) -> Demand:
    static: set[int] = set()
    sources: set[int] = set()
    for node in reversed(graph.nodes):
        operator = operators[node.op]
        own = {x for at, x in enumerate(node.operands) if at in operator.static and x is not None}
        static |= own
        if not node.subgraphs:  # a condition has two values, but what it is computed from has many
            sources |= own
        if operator.on_host and not sources.isdisjoint(node.results):
            sources.update(node.reads)
    return Demand(frozenset(static), frozenset(sources))


def settled(operator: Operator, visit: Visit) -> list[Array] | None:
    """An op's results, if the host can work them out."""
    node, arrays = visit.node, visit.known
    given = [array for slot, array in zip(node.operands, arrays, strict=True) if slot is not None]
    if not operator.on_host or any(x is None or x.size > MAX_HOST_ELEMENTS for x in given):
        return None
    declared = (visit.slots[slot] for slot in (*node.reads, *node.results) if slot in visit.slots)
    if any(slot.spec.quant is not None for slot in declared) or not _stays_small(operator, visit):
        return None
    with np.errstate(all="ignore"):
        return list(map(np.asarray, operator.results(replace(visit, ops=HOST_OPS), arrays)))


def _stays_small(operator: Operator, visit: Visit) -> bool:
    """Try an op on tensors without data, for the errors and sizes that NumPy would not refuse."""
    operands = [
        array if array is None or place in operator.static else Spec(array.shape, array.dtype)
        for place, array in enumerate(visit.known)
    ]
    return bool(vk.validate(lambda xs: [small(x) for x in operator.results(visit, xs)], operands))


def small(value: Any) -> Any:
    """An array or tensor, if shape arithmetic may use one that large."""
    if value.size > MAX_HOST_ELEMENTS:
        raise LimitError(
            f"shape {value.shape} is past the limit of {MAX_HOST_ELEMENTS:,} elements for a "
            "shape, axes or sizes"
        )
    return value
