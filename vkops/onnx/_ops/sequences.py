"""Lists of tensors, which exporters make for Python's lists. The host knows their lengths."""

import itertools
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import IndexRangeError, ModelError
from vkops._model.operators import Series, Value, Visit, integer, integers
from vkops._tensor import Tensor
from vkops.onnx._ops.layout import cut
from vkops.onnx._ops.table import axis_of, row, tensor_of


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
        len(items) if position is None else _place(position, len(items), True), tensor_of(x)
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
    return [Series(tuple(tensor_of(each[place]) for each in rounds)) for place in places]


@row("OptionalHasElement", passes_on=True)
def has_element(visit: Visit, value: Value | None = None) -> Array:
    """Nothing makes an empty optional, so an operand that is there has its element."""
    return np.array(value is not None)
