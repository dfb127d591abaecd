"""What recurrent layers share: their products, their state, and the loop over a sequence."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, is_float
from vkops._errors import ModelError, ShapeError
from vkops._quant import channels
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.hybrid import in_steps

_OPS_IN_A_STEP = 16  # about; a sequence too long to unroll runs eagerly


class Cell(NamedTuple):
    """`before` works on all steps' inputs at once. `step` takes one of its results and the state,
    and gives the next state, whose first part is the output."""

    before: Callable[[Tensor], Tensor]
    step: Callable[[Tensor, Sequence[Tensor]], Sequence[Tensor]]
    state: dict[int, int]  # the place of each part among the operands, and its width


def unrolled(
    call: Call, cell: Cell, x: Tensor, operands: Sequence[Any], *, backward: bool = False
) -> Tensor:
    """The output of each step. An `x` of rank 2 is one step."""
    if x.ndim not in (2, 3):
        raise ShapeError(f"shape {x.shape} is not that of a batch of vectors or of sequences")
    axis = 1 if x.ndim == 3 and not call.option("TimeMajor") else 0
    prepared = cell.before(x if x.ndim == 3 else x[None])
    length, batch = prepared.shape[axis], prepared.shape[1 - axis]
    state: Sequence[Tensor] = [part(operands[at], batch, size) for at, size in cell.state.items()]
    outputs, order = [], -1 if backward else 1
    for time, _ in zip(
        range(length)[::order], call.visit.walk.iterations(_OPS_IN_A_STEP), strict=False
    ):
        state = cell.step(prepared[:, time] if axis else prepared[time], state)
        outputs.append(state[0])
    for place, value in zip(cell.state, state, strict=True):
        keep(call, place, value)
    if not outputs:
        return vk.zeros((*x.shape[:2], state[0].shape[1]), state[0].dtype)
    return vk.stack(outputs[::order], axis) if x.ndim == 3 else outputs[0]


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
