"""Gives a model's 64-bit indices and sizes as int32, as vkops's own ops give theirs."""

from dataclasses import replace

import numpy as np

from vkops._dtypes import integer_range, is_long, narrowed
from vkops._model.graph import Graph, Node
from vkops._spec import Spec

_GIVE_INDICES = ("ARG_MAX", "ARG_MIN", "SHAPE", "WHERE", "MULTINOMIAL")
# Each element of their results is one of their operands' own, or 0.
_PASS_VALUES_ON = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "REVERSE_V2"),
    *("CONCATENATION", "PACK", "UNPACK", "SPLIT", "SPLIT_V", "TILE", "BROADCAST_TO", "FILL"),
    *("GATHER", "GATHER_ND", "PAD", "PADV2", "MIRROR_PAD", "SELECT", "SELECT_V2", "ZEROS_LIKE"),
    *("MINIMUM", "MAXIMUM", "REDUCE_MIN", "REDUCE_MAX", "CAST"),
)


def narrow_spec(spec: Spec) -> Spec:
    return Spec(spec.shape, narrowed(spec.dtype)) if is_long(spec.dtype) else spec


def with_narrow_outputs(graph: Graph) -> Graph:
    """`graph`, with a cast to 32 bits on each 64-bit output that can hold no larger value."""
    slots, nodes, outputs = dict(graph.slots), list(graph.nodes), list(graph.outputs)
    for place, slot in enumerate(graph.outputs):
        wide = slots[slot]
        if is_long(wide.spec.dtype) and _fits_32_bits(graph, slot):
            outputs[place] = ~place  # no tensor of the file has a negative slot
            slots[~place] = replace(wide, spec=narrow_spec(wide.spec), data=None, is_variable=False)
            index = max((node.index for node in nodes), default=-1) + 1
            nodes.append(Node(index, "CAST", (slot,), (~place,), {}))
    return Graph(slots, nodes, graph.inputs, tuple(outputs))


def _fits_32_bits(graph: Graph, output: int) -> bool:
    narrow = narrowed(graph.slots[output].spec.dtype)
    unsettled = {output}
    for node in reversed(graph.nodes):
        if unsettled.isdisjoint(node.results):
            continue
        unsettled.difference_update(node.results)
        if node.op in _PASS_VALUES_ON:
            unsettled.update(
                slot for slot in node.reads if not np.can_cast(graph.slots[slot].spec.dtype, narrow)
            )
        elif node.op not in _GIVE_INDICES:
            return False
    lowest, highest = integer_range(narrow)
    values = (graph.slots[slot].data for slot in unsettled)
    # float32 would round `highest` up, but holds the number after it.
    return all(x is not None and ((lowest <= x) & (x < highest + 1)).all() for x in values)
