"""What a rule sees of a graph, how it finds trees of ops, and how it adds ops.

A pattern is a name, which stands for any tensor, and for the same one wherever it recurs; a float,
for a constant of rank 0; a tuple of an op's name and its operands' patterns; a list of patterns to
choose from; or a dict of one name and the pattern that its tensor must match.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import ml_dtypes

from vkops._dtypes import FLOAT64, Array, is_float
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._model.graph import Graph, Node
from vkops._model.operators import Operator, Visit
from vkops._tensor import Tensor
from vkops.onnx._file import Slots
from vkops.onnx._nodes import OnnxNode
from vkops.onnx._ops.table import Row

ROWS: dict[str, Operator] = {}  # of the ops that only rewrites make, which no file can name

SHAPE_OPS = "Shape", "Size"
Fused = Callable[..., Tensor | None]

Pattern: TypeAlias = Any
Match: TypeAlias = dict[str, int]

_COMMUTATIVE = "Add", "Mul"
_SLACK = 1e-6  # relative; programs write constants such as sqrt(2 / pi) to six places or so


class GraphEditor:
    """Builds a graph's new ops in running order. It knows those before the op at hand."""

    def __init__(self, graph: Graph, slots: Slots) -> None:
        self.slots, self.nodes = slots, list[Node]()
        self._writers: dict[int | None, Node] = {}
        self._sources: dict[int | None, int | None] = {}  # of the results of Identity
        self._known: set[int | None] = set()
        self._readers = Counter(graph.outputs)
        for node in graph.nodes:
            self._readers.update(() if node.op in SHAPE_OPS else set(node.reads))

    def begin(self, node: Node) -> Node:
        """`node` is now the op at hand. It reads past Identity, which shares weights."""
        operands = tuple(self._sources.get(x, x) for x in node.operands)
        self._node = node if operands == node.operands else replace(node, operands=operands)
        self._start = len(self.nodes)
        return self._node

    def append(self, node: Node) -> None:
        self.nodes.append(node)
        self._writers.update(dict.fromkeys(node.results, node))
        if node.op == "Identity":
            self._sources[node.results[0]] = node.operands[0]
        if node.op in SHAPE_OPS or all(map(self.is_known, node.reads)):
            self._known.update(node.results)

    def passing_on(self, slot: int) -> Node:
        """An op that gives the op at hand the value in `slot` as its result."""
        if len(self.nodes) > self._start and self.nodes[-1].results == (slot,):
            return replace(self.nodes.pop(), results=self._node.results[:1])
        return OnnxNode(self._node.index, "Identity", (slot,), self._node.results[:1], {})

    def writer(self, slot: int | None, *ops: str) -> Node | None:
        """The op that makes `slot`, if it is one of `ops`."""
        node = self._node if slot in self._node.results else self._writers.get(slot)
        return node if node is not None and node.op in ops else None

    def constant(self, slot: int | None) -> Array | None:
        found = None if slot is None else self.slots.get(slot)
        return None if found is None or found.is_variable else found.data

    def is_known(self, slot: int | None) -> bool:
        """Whether it follows from constants and shapes alone."""
        return slot in self._known or self.constant(slot) is not None

    def has_one_reader(self, slot: int) -> bool:
        return self._readers[slot] <= 1

    def add(self, op: str, /, *operands: int | None, **options: Any) -> int:
        """Append an op, under the name of the one at hand, and return its result."""
        return self.copy(self._node, *operands, op=op, options=options, opset=OnnxNode.opset)

    def copy(self, node: Node, *operands: int | None, **changes: Any) -> int:
        """Append an op like `node`, on other operands."""
        result = self.slots.new()
        self.append(replace(node, operands=operands, results=(result,), **changes))
        return result

    def fuse(self, op: str, /, *operands: int | None, **options: Any) -> int:
        """Append an op of `fused_row`. Its subgraph is the ops from `operands` to that at hand."""
        spelled_out = Graph(self.slots, self._between(operands), (), self._node.results[:1])
        return self.copy(self._node, *operands, op=op, options=options, subgraphs=(spelled_out,))

    def _between(self, operands: Sequence[int | None]) -> list[Node]:
        found: dict[int, Node] = {}

        def collect(node: Node) -> None:
            for slot in node.reads:
                writer = None if slot in operands else self._writers.get(slot)
                if writer is not None and id(writer) not in found and not self._ends(slot):
                    collect(writer)
            found[id(node)] = node

        collect(self._node)
        return list(found.values())

    def _ends(self, slot: int) -> bool:
        """Shape arithmetic may go back a long way, and stays outside."""
        return slot in self._known and self._writers[slot].op != "DequantizeLinear"


# It gives the slot that replaces the op's result, if any.
Rule = Callable[[GraphEditor, Node], int | None]


def fused_row(name: str) -> Callable[[Fused], Fused]:
    """Enter a function for an op of `Editor.fuse`.

    Shapes and dtypes are known only in the walk. If they do not suit the function, it returns None
    or lets the op that it calls refuse them, and the file's own ops run instead.
    """

    def enter(function: Fused) -> Fused:
        @functools.wraps(function)
        def run(visit: Visit, *operands: Tensor | None, **options: Any) -> Any:
            try:
                result = function(visit, *operands, **options)
            except (ArgumentError, DTypeError, QuantError, ShapeError):
                result = None
            return visit.call(0) if result is None else result

        ROWS[name] = Row(run)
        return function

    return enter


def matches(
    editor: GraphEditor, pattern: Pattern, slot: int | None, bound: Match
) -> Iterator[Match]:
    """Each way in which the tensor in `slot` is made as `pattern` says."""
    if slot is None:
        return
    if isinstance(pattern, str):
        if bound.get(pattern, slot) == slot:
            yield bound | {pattern: slot}
    elif isinstance(pattern, float):
        if _is_about(editor, slot, pattern):
            yield bound
    elif isinstance(pattern, list):
        for each in pattern:
            yield from matches(editor, each, slot, bound)
    elif isinstance(pattern, dict):
        ((name, inner),) = pattern.items()
        yield from _all(editor, (name, inner), (slot, slot), bound)
    elif (node := editor.writer(slot, pattern[0])) and len(node.operands) == len(pattern) - 1:
        yield from _all(editor, pattern[1:], node.operands, bound)
        if node.op in _COMMUTATIVE:
            yield from _all(editor, pattern[1:], node.operands[::-1], bound)


def _all(
    editor: GraphEditor, patterns: Sequence[Pattern], slots: Sequence[int | None], bound: Match
) -> Iterator[Match]:
    if not patterns:
        yield bound
        return
    for more in matches(editor, patterns[0], slots[0], bound):
        yield from _all(editor, patterns[1:], slots[1:], more)


def _is_about(editor: GraphEditor, slot: int, number: float) -> bool:
    value = editor.constant(slot)
    if value is None or value.ndim:
        return False
    if number.is_integer() or not is_float(value.dtype):
        return float(value) == number
    rounding = float(ml_dtypes.finfo(value.dtype).eps)
    slack = rounding if value.dtype == FLOAT64 else max(_SLACK, rounding / 2)
    return abs(float(value) - number) <= slack * abs(number)
