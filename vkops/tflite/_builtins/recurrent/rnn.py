"""The plain recurrent layer."""

from collections.abc import Sequence
from typing import Any

from vkops._errors import ModelError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.recurrent.layers import (
    Cell,
    activated,
    dense,
    joined,
    present,
    unrolled,
)


def sequence(call: Call, x: Tensor, w: Tensor, own: Tensor, bias: Tensor, state: Tensor) -> Tensor:
    """Or one step, if `x` has no axis of time."""
    operands = x, w, own, bias, state
    return unrolled(call, _cell(call, operands, 1), x, operands)


def both_ways(call: Call, *given: Tensor | None) -> list[Tensor]:
    operands = present(given, 12, range(9))
    x, other = operands[0], operands[9]
    if any(each is not None for each in operands[10:]):
        raise ModelError("vkops lacks weights for an auxiliary input")
    forward = unrolled(call, _cell(call, operands, 1), x, operands)
    x = x if other is None else other
    return joined(
        call, forward, unrolled(call, _cell(call, operands, 5), x, operands, backward=True)
    )


def _cell(call: Call, operands: Sequence[Any], first: int) -> Cell:
    w, own, bias = operands[first : first + 3]
    if (w.ndim, own.ndim) != (2, 2):
        raise ModelError(f"weights of shapes {w.shape} and {own.shape} are no matrices")
    from_state = dense(call, [own])
    return Cell(
        dense(call, [w], bias),
        lambda x, state: [activated(call, x + from_state(state[0]))],
        {first + 3: bias.size},
    )
