"""Tells which of a network's ops do the same to equal operands, as those of its layers do."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

from vkops._keys import value_key
from vkops._model.graph import Graph, Node, Slot

_NO_MEANING = "index", "name", "operands", "results", "subgraphs"


class Signatures:
    """Gives ops that differ only in their names and their tensors' numbers one number."""

    def __init__(self, slots: Mapping[int, Slot]) -> None:
        self._slots = slots
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[int, tuple[int, Node]] = {}  # holding a node keeps its id its own

    def of(self, node: Node) -> int:
        if (known := self._known.get(id(node))) is None:
            key = self._key(node, {slot: at for at, slot in enumerate(dict.fromkeys(node.reads))})
            number = self._numbers.setdefault(key, len(self._known))
            known = self._known[id(node)] = number, node
        return known[0]

    def _key(self, node: Node, numbers: dict[int, int]) -> Hashable:
        return (
            *(_plain(getattr(node, x.name)) for x in fields(node) if x.name not in _NO_MEANING),
            tuple(self._tensor(slot, numbers) for slot in node.operands),
            tuple(self._graph(each, numbers) for each in node.subgraphs),
            tuple(self._tensor(slot, numbers) for slot in node.results),
        )

    def _graph(self, graph: Graph, numbers: dict[int, int]) -> Hashable:
        return (
            tuple(self._tensor(slot, numbers) for slot in graph.inputs),
            tuple(self._key(node, numbers) for node in graph.nodes),
            tuple(self._tensor(slot, numbers) for slot in graph.outputs),
        )

    def _tensor(self, slot: int | None, numbers: dict[int, int]) -> Hashable:
        if slot is None:
            return None
        declared = self._slots.get(slot)
        return numbers.setdefault(slot, len(numbers)), declared and (
            declared.spec,
            declared.file_type,
        )


def _plain(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return tuple((name, _plain(each)) for name, each in value.items())
    return value_key(value)
