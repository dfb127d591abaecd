"""An LSTM's operands by gate, and its cell on integers: int8 in and out, with int16 gates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, INT16
from vkops._errors import ModelError, ShapeError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.fixed_point import (
    integer_dense,
    layer_norm,
    product,
    rescaled,
    saturated,
    scale_of,
    shifted,
    sigmoid_table,
    tanh_table,
    zero_point_of,
)

INPUT, FORGET, CELL, OUTPUT = range(4)
WEIGHT_OPERANDS = 17

_GATE_WHOLE_BITS = 3
_GATE_SCALE = np.float32(2.0 ** (_GATE_WHOLE_BITS - 15))
_ONE = 2**15 - 1


@dataclass(frozen=True)
class Weights:
    """Without an input gate, that is 1 less the forget gate."""

    gates: range
    from_input: list[Tensor]  # for each of the `gates`, as are the next three
    from_output: list[Tensor]
    biases: list[Tensor]
    norms: list[Tensor]  # or none
    peepholes: dict[int, Tensor]  # by gate
    projection: Tensor | None
    projection_bias: Tensor | None

    @classmethod
    def of(cls, given: Sequence[Any], norms: Sequence[Any] = (None,) * 4) -> "Weights":
        gates = range(FORGET if given[INPUT] is None else INPUT, OUTPUT + 1)
        groups = [
            [group[gate] for gate in gates] for group in (given, given[4:], given[11:], norms)
        ]
        if all(each is None for each in groups[-1]):
            groups[-1] = []
        if any(each is None or not each.ndim for group in groups for each in group):
            raise ModelError(
                "one of its gates lacks weights, a bias, or a norm that the others have"
            )
        peepholes = zip((INPUT, FORGET, OUTPUT), given[8:11], strict=True)
        found = {gate: w for gate, w in peepholes if w is not None and gate in gates}
        weights = cls(
            gates, groups[0], groups[1], groups[2], groups[3], found, given[15], given[16]
        )
        vectors = *groups[2], *groups[3], *found.values()
        sizes = {each.shape[:1] for each in (*groups[0], *groups[1])} | {x.shape for x in vectors}
        if len(sizes) > 1 or any(w.ndim != 2 for w in (*groups[0], given[15]) if w is not None):
            raise ShapeError("its gates differ in size, or their weights are no matrices")
        return weights

    @property
    def cells(self) -> int:
        return self.biases[0].size

    @property
    def outputs(self) -> int:
        return self.cells if self.projection is None else len(self.projection)

    def share(self, sums: Tensor, gate: int) -> Tensor:
        """One gate's columns, of those of all gates."""
        start = self.gates.index(gate) * self.cells
        return sums[..., start : start + self.cells]


class IntegerCell:
    """Gates have 15 bits of fraction. As in LiteRT, the activation is tanh, whatever the option."""

    def __init__(
        self, call: Call, weights: Weights, x: Tensor, output: Tensor, cell: Tensor
    ) -> None:
        inner = call.options.get("Intermediates", ())
        if (x.dtype, output.dtype, cell.dtype, len(inner)) != (INT8, INT8, INT16, 5):
            raise ModelError("an integer LSTM needs int8 values, an int16 cell and 5 intermediates")
        self._whole_bits = 15 + round(math.log2(scale_of(cell)))
        if not 0 <= self._whole_bits <= 6:
            raise ModelError(f"its cell's scale is {scale_of(cell)}, not from 2^-15 to 2^-9")
        self._call, self._weights = call, weights
        self._x, self._output, self._cell, self._hidden = (
            x.quant,
            output.quant,
            cell.quant,
            inner[4],
        )
        self._scales = [
            scale_of(inner[gate]) if weights.norms else _GATE_SCALE for gate in weights.gates
        ]
        bias = None if weights.norms else vk.concatenate([each.stored for each in weights.biases])
        self._from_input = integer_dense(weights.from_input, bias, zero_point_of(x))
        self._from_output = integer_dense(weights.from_output, None, zero_point_of(output))
        if (w := weights.projection) is not None:  # LiteRT stores its input less the zero point
            self._project = integer_dense([w], weights.projection_bias, -zero_point_of(inner[4]))
        tables = sigmoid_table(), tanh_table(_GATE_WHOLE_BITS), tanh_table(self._whole_bits)
        self._sigmoid, self._tanh, self._tanh_of_cell = (
            vk.asarray(np.roll(x, 2**15)) for x in tables
        )

    @np.errstate(all="ignore")
    def before(self, x: Tensor) -> Tensor:
        weights, sums = self._weights, self._from_input(x.stored)
        shares = [
            saturated(rescaled(weights.share(sums, gate), scale_of(w) * scale_of(x) / scale), INT16)
            for gate, w, scale in zip(weights.gates, weights.from_input, self._scales, strict=True)
        ]
        return vk.concatenate(shares, -1)

    @np.errstate(all="ignore")
    def step(self, x: Tensor, output: Tensor, cell: Tensor) -> list[Tensor]:
        sums = self._from_output(output)
        forget = self._gate(x, sums, FORGET, cell)
        admit = self._gate(x, sums, INPUT, cell) if INPUT in self._weights.gates else _ONE - forget
        added = shifted(product(admit, self._gate(x, sums, CELL, cell)), 15 + self._whole_bits)
        cell = saturated(shifted(product(forget, cell), 15) + added, INT16)
        cell = _within(cell, self._call.option("CellClip") / scale_of(self._cell))
        hidden = product(self._gate(x, sums, OUTPUT, cell), vk.take(self._tanh_of_cell, cell))
        return [self._outputs(hidden), cell]

    def _gate(self, x: Tensor, sums: Tensor, gate: int, cell: Tensor) -> Tensor:
        weights, place = self._weights, self._weights.gates.index(gate)
        scale = self._scales[place]
        ratio = scale_of(weights.from_output[place]) * scale_of(self._output) / scale
        total = saturated(
            rescaled(weights.share(sums, gate), ratio) + weights.share(x, gate), INT16
        )
        if (w := weights.peepholes.get(gate)) is not None:
            ratio = np.float32(2.0 ** (self._whole_bits - 15)) * scale_of(w) / scale
            total = saturated(rescaled(product(w.stored, cell), ratio) + total, INT16)
        if weights.norms:
            total = layer_norm(total, weights.norms[place], weights.biases[place])
        return vk.take(self._tanh if gate == CELL else self._sigmoid, total)

    def _outputs(self, hidden: Tensor) -> Tensor:
        steps = rescaled(hidden, np.float32(2.0**-30) / scale_of(self._hidden))
        if (w := self._weights.projection) is None:
            return saturated(steps + zero_point_of(self._hidden), INT8)
        sums = self._project(saturated(steps - zero_point_of(self._hidden), INT8))
        ratio = scale_of(w) * scale_of(self._hidden) / scale_of(self._output)
        output = saturated(rescaled(sums, ratio) + zero_point_of(self._output), INT8)
        return _within(output, self._call.option("ProjClip") / scale_of(self._call))


def _within(x: Tensor, steps: np.float32) -> Tensor:
    if not steps >= 1:
        return x
    limit = int(min(float(steps), np.iinfo(x.dtype).max))
    return vk.clip(x, -limit, limit)
