"""If, Loop and Scan."""

from collections.abc import Sequence

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import Value, Visit, integer, truth
from vkops._tensor import Tensor
from vkops.onnx._ops.table import Sizes, opset, row, tensor_of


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
        x = vk.moveaxis(tensor_of(each), scan_input_axes[place] if scan_input_axes else 0, 0)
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
        return [vk.stack(list(map(tensor_of, each))) for each in zip(*rounds, strict=True)]
    outputs = visit.node.subgraphs[0].outputs[first:]
    if not all(slot in visit.slots for slot in outputs):
        raise ShapeError("it has no rounds, and the file gives no types for what it collects")
    specs = (visit.slots[slot].spec for slot in outputs)
    return [vk.zeros((0, *spec.shape), spec.dtype) for spec in specs]
