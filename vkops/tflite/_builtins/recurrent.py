"""Recurrent layers. Their state is in variable tensors, and their weights may have 8 bits."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, INT32, is_float
from vkops._errors import ModelError, ShapeError
from vkops._ops.nn.recurrent import unrolled
from vkops._quant import channels
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.fixed_point import (
    integer_dense,
    rescaled,
    saturated,
    scale_of,
    zero_point_of,
)
from vkops.tflite._builtins.lstm_cell import (
    FORGET,
    INPUT,
    OUTPUT,
    WEIGHT_OPERANDS,
    IntegerCell,
    Weights,
)
from vkops.tflite._builtins.products import in_steps

_STATE = 4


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
        sums = vk.sum(terms.reshape(len(x), filters // rank, rank * memory), -1)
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
