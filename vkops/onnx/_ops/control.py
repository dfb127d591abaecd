"""If, Loop and Scan; and sequences, which are lists of tensors whose lengths the host knows."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import IndexRangeError, ModelError, ShapeError
from vkops._model.operators import Series, Value, Visit, integer, integers, truth
from vkops._tensor import Tensor
from vkops.onnx._ops.layout import cut
from vkops.onnx._ops.table import Sizes, axis_of, opset, row


@row("If", static=(0,))
def if_(visit: Visit, condition: Array) -> list[Value]:
    return visit.call(int(truth(condition)))  # else_branch comes first


@row("Loop", static=(0, 1), passes_on=True)
def loop(
    visit: Visit, limit: Array | None = None, condition: Array | None = None, *carried: Value
) -> list[Value]:
    rounds = None if limit is None else integer("the trip count", limit)
    going: Value = np.array(True) if condition is None else condition
    values, collected = list(carried), []
    for count in visit.walk.iterations():
        if (rounds is not None and count >= rounds) or (condition is not None and not truth(going)):
            break
        going, *results = visit.call(0, [np.array(count, np.int64), going, *values])
        values = results[: len(carried)]
        collected.append(results[len(carried) :])
    return [*values, *_stacked(visit, collected, 1 + len(carried))]


@row("Scan", passes_on=True)
def scan(
    visit: Visit,
    *operands: Value,
    num_scan_inputs: int,
    scan_input_axes: Sizes = (),
    scan_input_directions: Sizes = (),
    scan_output_axes: Sizes = (),
    scan_output_directions: Sizes = (),
) -> list[Value]:
    if opset(visit) < 9:
        raise ModelError("vkops has Scan from opset 9 on; use onnx.version_converter")
    if not 0 < num_scan_inputs <= len(operands):
        raise ModelError(f"it cannot scan {num_scan_inputs} of {len(operands)} operands")
    values, sequences = list(operands[:-num_scan_inputs]), []
    for place, each in enumerate(operands[-num_scan_inputs:]):
        x = vk.moveaxis(vk.asarray(each), scan_input_axes[place] if scan_input_axes else 0, 0)
        sequences.append(x[::-1] if scan_input_directions and scan_input_directions[place] else x)
    if len(lengths := {len(each) for each in sequences}) > 1:
        raise ShapeError(f"its sequences differ in length: {sorted(lengths)}")
    states, collected = len(values), []
    for _, count in zip(visit.walk.iterations(), range(*lengths), strict=False):
        results = visit.call(0, [*values, *(each[count] for each in sequences)])
        values = results[:states]
        collected.append(results[states:])
    for place, x in enumerate(_stacked(visit, collected, states)):
        x = x[::-1] if scan_output_directions and scan_output_directions[place] else x
        values.append(vk.moveaxis(x, 0, scan_output_axes[place] if scan_output_axes else 0))
    return values


def _stacked(visit: Visit, rounds: Sequence[Sequence[Value]], first: int) -> list[Tensor]:
    """The body's outputs from `first` on, each with those of all rounds."""
    if rounds:
        return [vk.stack(list(map(vk.asarray, each))) for each in zip(*rounds, strict=True)]
    outputs = visit.node.subgraphs[0].outputs[first:]
    if not all(slot in visit.slots for slot in outputs):
        raise ShapeError("it has no rounds, and the file gives no types for what it collects")
    specs = (visit.slots[slot].spec for slot in outputs)
    return [vk.zeros((0, *spec.shape), spec.dtype) for spec in specs]


def _items(value: object) -> list[Tensor]:
    if not isinstance(value, Series):
        raise ModelError("it takes a sequence, not a tensor")
    return list(value.tensors)


def _place(position: Array, length: int, past_end: bool = False) -> int:
    if not -length <= (place := integer("position", position)) < length + past_end:
        raise IndexRangeError(f"position {place} is out of range for a sequence of {length}")
    return place


@row("SequenceEmpty", "SequenceConstruct")
def construct(visit: Visit, *tensors: Tensor) -> Series:
    return Series(tensors)


@row("SequenceLength", passes_on=True)
def length(visit: Visit, sequence: Series) -> Array:
    return np.array(len(_items(sequence)), np.int64)


@row("SequenceAt", static=(1,), passes_on=True)
def at(visit: Visit, sequence: Series, position: Array) -> Tensor:
    items = _items(sequence)
    return items[_place(position, len(items))]


@row("SequenceInsert", static=(2,), passes_on=True)
def insert(visit: Visit, sequence: Series, x: Value, position: Array | None = None) -> Series:
    items = _items(sequence)
    items.insert(
        len(items) if position is None else _place(position, len(items), True), vk.asarray(x)
    )
    return Series(tuple(items))


@row("SequenceErase", static=(1,), passes_on=True)
def erase(visit: Visit, sequence: Series, position: Array | None = None) -> Series:
    items = _items(sequence)
    del items[_place(np.array(-1) if position is None else position, len(items))]
    return Series(tuple(items))


@row("SplitToSequence", static=(1,))
def split(
    visit: Visit, x: Tensor, sizes: Array | None = None, *, axis: int, keepdims: int
) -> Series:
    extent = x.shape[axis_of(axis, x.ndim)]
    if sizes is not None and sizes.ndim:
        return Series(tuple(cut(x, integers("split", sizes), axis)))
    each = 1 if sizes is None else integer("split", sizes)
    starts = zip(visit.walk.iterations(), range(0, extent, each), strict=False)
    parts = cut(x, [min(each, extent - start) for _, start in starts], axis)
    return Series(
        tuple(part if keepdims or sizes is not None else part.squeeze(axis) for part in parts)
    )


@row("ConcatFromSequence", passes_on=True)
def concatenate(visit: Visit, sequence: Series, *, axis: int, new_axis: int) -> Tensor:
    return (vk.stack if new_axis else vk.concatenate)(_items(sequence), axis)


@row("SequenceMap", passes_on=True)
def map_(visit: Visit, first: Series, *others: Any) -> list[Series]:
    columns = (x.tensors if isinstance(x, Series) else itertools.repeat(x) for x in others)
    calls = zip(_items(first), *columns, visit.walk.iterations(), strict=False)
    rounds = [visit.call(0, arguments) for *arguments, _ in calls]
    places = range(len(visit.node.results))
    return [Series(tuple(vk.asarray(each[place]) for each in rounds)) for place in places]


@row("OptionalHasElement", passes_on=True)
def has_element(visit: Visit, value: Value | None = None) -> Array:
    """Nothing makes an empty optional, so an operand that is there has its element."""
    return np.array(value is not None)
