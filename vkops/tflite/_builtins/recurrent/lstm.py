"""LSTM builtins, and their cell on floats. Its weights may be 8-bit."""

from collections.abc import Sequence
from dataclasses import replace

import vkops as vk
from vkops._dtypes import is_float
from vkops._errors import ModelError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.recurrent.layers import (
    Cell,
    activated,
    dense,
    joined,
    present,
    real,
    unrolled,
)
from vkops.tflite._builtins.recurrent.lstm_integer import IntegerCell
from vkops.tflite._builtins.recurrent.lstm_weights import (
    CELL,
    FORGET,
    INPUT,
    OUTPUT,
    WEIGHT_OPERANDS,
    Weights,
)

_NORM_EPSILON = 1e-8


def sequence(call: Call, *given: Tensor | None) -> Tensor:
    operands = present(given, 24, (0, 18, 19))
    x, weights = operands[0], Weights.of(operands[1:], operands[20:])
    own: _FloatCell | IntegerCell
    own = (
        _FloatCell(call, weights)
        if is_float(x.dtype)
        else IntegerCell(call, weights, x, *operands[18:20])
    )
    cell = Cell(own.before, own.step, {18: weights.outputs, 19: weights.cells})
    return unrolled(call, cell, x, operands)


def one_step(call: Call, *given: Tensor | None) -> Tensor:
    if call.option("KernelType"):
        raise ModelError("vkops lacks the basic kernel of LSTM; convert the model again")
    return sequence(replace(call, options={**call.options, "TimeMajor": True}), *given)


def both_ways(call: Call, *given: Tensor | None) -> list[Tensor]:
    operands = present(given, 48, (0, 35, 36, 37, 38))
    x, other = operands[0], operands[39]
    if any(each is not None for each in operands[40:]):
        raise ModelError("vkops lacks weights for an auxiliary input")
    results = []
    for way, source in enumerate((x, x if other is None else other)):
        weights, state = Weights.of(operands[1 + way * WEIGHT_OPERANDS :]), 35 + 2 * way
        own = _FloatCell(call, weights)
        cell = Cell(own.before, own.step, {state: weights.outputs, state + 1: weights.cells})
        results.append(unrolled(call, cell, source, operands, backward=bool(way)))
    return joined(call, *results)


class _FloatCell:
    def __init__(self, call: Call, weights: Weights) -> None:
        self._call, self._weights, projection = call, weights, weights.projection
        bias = None if weights.norms else vk.concatenate(weights.biases)
        self.before = dense(call, weights.from_input, bias)
        self._from_output = dense(call, weights.from_output)
        self._project = (
            None if projection is None else dense(call, [projection], weights.projection_bias)
        )

    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        call, (output, cell) = self._call, state
        sums = x + self._from_output(output)
        forget = vk.sigmoid(self._gate(sums, FORGET, cell))
        has_input_gate = INPUT in self._weights.gates
        admit = vk.sigmoid(self._gate(sums, INPUT, cell)) if has_input_gate else 1 - forget
        cell = forget * cell + admit * activated(call, self._gate(sums, CELL, cell))
        cell = _within(cell, call.option("CellClip"))
        output = vk.sigmoid(self._gate(sums, OUTPUT, cell)) * activated(call, cell)
        if self._project is not None:
            output = _within(self._project(output), call.option("ProjClip"))
        return [output, cell]

    def _gate(self, sums: Tensor, gate: int, cell: Tensor) -> Tensor:
        weights = self._weights
        place, x = weights.gates.index(gate), weights.share(sums, gate)
        if gate in weights.peepholes:
            x = x + real(weights.peepholes[gate]) * cell
        if weights.norms:
            return vk.layer_norm(
                x, weights.norms[place], weights.biases[place], epsilon=_NORM_EPSILON
            )
        return x


def _within(x: Tensor, limit: float) -> Tensor:
    return vk.clip(x, -limit, limit) if limit > 0 else x
