"""LSTM, RNN and SVDF, in their float, hybrid and integer forms."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, INT16, INT32, is_float, is_integer
from vkops._errors import ModelError, ShapeError
from vkops._ops.indexing.take import taken
from vkops._ops.nn.recurrent import unrolled
from vkops._quant import channels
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
from vkops.tflite._builtins.products import in_steps

INPUT, FORGET, CELL, OUTPUT = range(4)
WEIGHT_OPERANDS = 17

_GATE_WHOLE_BITS = 3
_GATE_SCALE = np.float32(2.0 ** (_GATE_WHOLE_BITS - 15))
_ONE = 2**15 - 1

_STATE = 4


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
        cell = _within_steps(cell, self._call.option("CellClip") / scale_of(self._cell))
        hidden = product(self._gate(x, sums, OUTPUT, cell), taken(self._tanh_of_cell, cell))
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
        return taken(self._tanh if gate == CELL else self._sigmoid, total)

    def _outputs(self, hidden: Tensor) -> Tensor:
        steps = rescaled(hidden, np.float32(2.0**-30) / scale_of(self._hidden))
        if (w := self._weights.projection) is None:
            return saturated(steps + zero_point_of(self._hidden), INT8)
        sums = self._project(saturated(steps - zero_point_of(self._hidden), INT8))
        ratio = scale_of(w) * scale_of(self._hidden) / scale_of(self._output)
        output = saturated(rescaled(sums, ratio) + zero_point_of(self._output), INT8)
        return _within_steps(output, self._call.option("ProjClip") / scale_of(self._call))


def _within_steps(x: Tensor, steps: np.float32) -> Tensor:
    if not steps >= 1:
        return x
    limit = int(min(float(steps), np.iinfo(x.dtype).max))
    return vk.clip(x, -limit, limit)


def rnn(call: Call, x: Tensor, w: Tensor, own: Tensor, bias: Tensor, state: Tensor) -> Tensor:
    """Or one step, if `x` has no axis of time."""
    operands = x, w, own, bias, state
    return _rnn(call, x, operands, 1)


def bidirectional_rnn(call: Call, *given: Tensor | None) -> list[Tensor]:
    operands = present(given, 12, range(9))
    x, other = operands[0], operands[9]
    if any(each is not None for each in operands[10:]):
        raise ModelError("vkops lacks weights for an auxiliary input")
    backward = _rnn(call, x if other is None else other, operands, 5, reverse=True)
    return joined(call, _rnn(call, x, operands, 1), backward)


def _rnn(
    call: Call, x: Tensor, operands: Sequence[Any], first: int, reverse: bool = False
) -> Tensor:
    w, own, bias, state = operands[first : first + 4]
    if (w.ndim, own.ndim) != (2, 2):
        raise ModelError(f"weights of shapes {w.shape} and {own.shape} are no matrices")
    steps, axis = as_sequences(call, x)
    outputs, last = vk.rnn(
        steps,
        dense(call, [w], bias),
        dense(call, [own]),
        state=part(state, steps.shape[1 - axis], bias.size),
        reverse=reverse,
        time_major=not axis,
        activation=functools.partial(activated, call),
    )
    keep(call, first + 3, last)
    return outputs if x.ndim == 3 else outputs[0]


def lstm(call: Call, *given: Tensor | None) -> Tensor:
    operands = present(given, 24, (0, 18, 19))
    return _lstm(call, operands[0], Weights.of(operands[1:], operands[20:]), operands, 18)


def lstm_step(call: Call, *given: Tensor | None) -> Tensor:
    if call.option("KernelType"):
        raise ModelError("vkops lacks the basic kernel of LSTM; convert the model again")
    return lstm(replace(call, options={**call.options, "TimeMajor": True}), *given)


def bidirectional_lstm(call: Call, *given: Tensor | None) -> list[Tensor]:
    operands = present(given, 48, (0, 35, 36, 37, 38))
    x, other = operands[0], operands[39]
    if any(each is not None for each in operands[40:]):
        raise ModelError("vkops lacks weights for an auxiliary input")
    results = []
    for way, source in enumerate((x, x if other is None else other)):
        weights, state = Weights.of(operands[1 + way * WEIGHT_OPERANDS :]), 35 + 2 * way
        results.append(_lstm(call, source, weights, operands, state, reverse=bool(way)))
    return joined(call, *results)


def _lstm(
    call: Call, x: Tensor, weights: Weights, operands: Sequence[Any], at: int, reverse: bool = False
) -> Tensor:
    """`at` is the place of the last output among the operands, which the cell follows."""
    steps, axis = as_sequences(call, x)
    widths = zip(operands[at : at + 2], (weights.outputs, weights.cells), strict=True)
    states = [part(state, steps.shape[1 - axis], width) for state, width in widths]
    lasts: Sequence[Tensor]
    if is_float(x.dtype):
        options = _options(call, weights)
        outputs, lasts = vk.lstm(
            steps, state=states, reverse=reverse, time_major=not axis, **options
        )
    else:
        own = IntegerCell(call, weights, x, *operands[at : at + 2])
        outputs, lasts = unrolled(own.step, own.before(steps), states, axis, reverse)
    for place, last in enumerate(lasts, at):
        keep(call, place, last)
    return outputs if x.ndim == 3 else outputs[0]


def _options(call: Call, weights: Weights) -> dict[str, Any]:
    """The arguments of `vk.lstm`. Products are functions, as their weights may have 8 bits."""
    bias, squash = vk.concatenate(weights.biases), functools.partial(activated, call)
    peepholes = map(weights.peepholes.get, (INPUT, FORGET, OUTPUT))
    options: dict[str, Any] = {
        "w": dense(call, weights.from_input, None if weights.norms else bias),
        "r": dense(call, weights.from_output),
        "activations": (vk.sigmoid, squash, squash),
        "peepholes": [None if each is None else real(each) for each in peepholes],
        "cell_clip": call.option("CellClip") if call.option("CellClip") > 0 else None,
        "coupled": None if INPUT in weights.gates else "input",
    }
    if weights.norms:
        options |= {"norm": vk.concatenate(weights.norms), "bias": bias}
    if weights.projection is not None:
        project = dense(call, [weights.projection], weights.projection_bias)
        options["projection"] = lambda h: _within(project(h), call.option("ProjClip"))
    return options


def _within(x: Tensor, limit: float) -> Tensor:
    return vk.clip(x, -limit, limit) if limit > 0 else x


def svdf(call: Call, *given: Tensor | None) -> Tensor:
    x, by_feature, by_time, bias, state, *_ = present(given, 5, (0, 1, 2, _STATE))
    rank = call.option("Rank")
    if {x.ndim, by_feature.ndim, by_time.ndim} != {2} or rank < 1 or len(by_time) % rank:
        raise ShapeError(f"weights of shape {by_time.shape} do not suit {x.shape} at rank {rank}")
    filters, memory = by_time.shape
    past = part(state, len(x), by_time.size).reshape(len(x), filters, memory)[..., 1:]

    def filtered(newest: Tensor, weights: Tensor) -> Tensor:
        window = vk.concatenate([past, newest[..., None]], -1)
        keep(call, _STATE, window)
        terms = window.astype(weights.dtype) * weights
        sums = vk.sum(
            terms.reshape(len(x), filters // rank, rank * memory),
            -1,
            INT32 if is_integer(terms.dtype) else None,
        )
        return sums if bias is None else sums + bias.stored

    if is_float(x.dtype):
        newest = dense(call, [by_feature])(x)
        return activated(call, filtered(newest, real(by_time)))
    with np.errstate(all="ignore"):
        inward = scale_of(x) * scale_of(by_feature) / scale_of(state)
        outward = scale_of(state) * scale_of(by_time) / scale_of(call)
    features = rescaled(integer_dense([by_feature], None, zero_point_of(x))(x.stored), inward)
    sums = filtered(saturated(features, state.dtype), by_time.stored.astype(INT32))
    return saturated(rescaled(sums, outward) + zero_point_of(call), INT8)  # with no activation


def as_sequences(call: Call, x: Tensor) -> tuple[Tensor, int]:
    """`x` with an axis of time, and that axis. An `x` of rank 2 is one step."""
    if x.ndim not in (2, 3):
        raise ShapeError(f"shape {x.shape} is not that of a batch of vectors or of sequences")
    axis = 1 if x.ndim == 3 and not call.option("TimeMajor") else 0
    x = x if x.ndim == 3 else x[None]
    call.visit.will_unroll(x.shape[axis])
    return x, axis


def part(state: Tensor, batch: int, width: int) -> Tensor:
    if state.size != batch * width:
        raise ShapeError(
            f"its state has shape {state.shape}, not {(batch, width)}; convert the model again "
            "for this batch size"
        )
    return state.stored.reshape(batch, width)


def keep(call: Call, place: int, value: Tensor) -> None:
    """Replace the variable that is this operand."""
    slot = call.visit.node.operands[place]
    if slot is not None and (declared := call.visit.slots[slot]).is_variable:
        spec = declared.spec
        if value.dtype != spec.dtype:
            raise ModelError(f"its state is {spec.dtype}, but it gives {value.dtype}")
        call.visit.walk.state[slot] = value.reshape(spec.shape).with_quant(spec.quant)


def joined(call: Call, forward: Tensor, backward: Tensor) -> list[Tensor]:
    both = [forward, backward]
    return [vk.concatenate(both, -1)] if call.option("MergeOutputs") else both


def present(operands: Sequence[Tensor | None], count: int, required: Sequence[int]) -> list[Any]:
    """`count` operands, with None for those that are left out or have no elements."""
    found = [
        x if x is not None and (x.size or at in required) else None for at, x in enumerate(operands)
    ]
    found += [None] * (count - len(found))
    if lacking := [at for at in required if found[at] is None]:
        raise ModelError(f"it lacks its operand {lacking[0]}")
    return found


def dense(
    call: Call, weights: Sequence[Tensor], bias: Tensor | None = None
) -> Callable[[Tensor], Tensor]:
    """The product of floats with these matrices, side by side. A vector stands for a diagonal."""
    if all(w.ndim == 1 for w in weights):
        diagonals = vk.stack(list(map(real, weights)))
        return lambda x: (x[:, None] * diagonals).reshape(len(x), diagonals.size)
    if all(w.quant is None for w in weights):
        matrix = vk.concatenate(weights)
        return lambda x: vk.linear(x, matrix, bias)
    matrix = vk.concatenate(list(map(_signed, weights)))
    scales = np.concatenate([_row_scales(w) for w in weights])

    def hybrid(x: Tensor) -> Tensor:
        steps, scale = in_steps(x, (-1,), call.option("AsymmetricQuantizeInputs"))
        y = vk.linear(steps, matrix).astype(FLOAT32) * (scale * scales)
        return y if bias is None else y + bias

    return hybrid


def real(w: Tensor) -> Tensor:
    return w if w.quant is None else _signed(w).astype(FLOAT32) * channels(w.quant)[0][0]


def _signed(w: Tensor) -> Tensor:
    """Old converters marked int8 weights as uint8."""
    if w.quant is None or w.dtype.itemsize > 1 or not w.ndim or w.quant.axis:
        raise ModelError(
            f"a hybrid layer needs 8-bit weights with a scale for each row, not {w.spec}"
        )
    return w.stored.astype(INT8)


def _row_scales(w: Tensor) -> Any:
    assert w.quant is not None
    return np.broadcast_to(channels(w.quant)[0], len(w))


def activated(call: Call, x: Tensor) -> Tensor:
    if not is_float(x.dtype):
        raise ModelError(f"vkops lacks this layer on {x.dtype}")
    is_tanh = call.enum("FusedActivationFunction", "ActivationFunctionType") == "TANH"
    return vk.tanh(x) if is_tanh else call.activated(x)
