"""Builtins that run subgraphs, and variables. A variable's handle is its number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._dtypes import INT32, Array
from vkops._errors import ModelError
from vkops._model.operators import Value, integer, truth
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call, as_declared


def if_(call: Call, *operands: Value | None) -> list[Value]:
    if not operands or operands[0] is None:
        raise ModelError("it lacks a condition")
    return subgraph(call, 0 if truth(operands[0]) else 1, operands[1:])


def case(call: Call, *operands: Any) -> list[Value]:
    """An index out of range takes the last branch."""
    if not operands or operands[0] is None or not (count := len(call.visit.node.subgraphs)):
        raise ModelError("it lacks an index or branches")
    index = integer("the index", operands[0])
    return subgraph(call, index if 0 <= index < count else count - 1, operands[1:])


def while_(call: Call, *carried: Value | None) -> Sequence[Any]:
    values: Sequence[Any] = carried
    for _ in call.visit.walk.iterations():
        if len(conditions := subgraph(call, 0, values)) != 1:
            raise ModelError(f"its condition has {len(conditions)} outputs, not one")
        if not truth(conditions[0]):
            break
        values = subgraph(call, 1, values)
    return values


def subgraph(call: Call, which: int, arguments: Sequence[Value | None]) -> list[Value]:
    """A subgraph's outputs. It reads its inputs with the scales that it declares for them."""
    visit = call.visit
    inputs = [visit.slots[slot] for slot in visit.node.subgraphs[which].inputs]
    given = [each for each in arguments if each is not None]
    if len(given) != len(inputs):
        raise ModelError(f"its subgraph takes {len(inputs)} inputs, not {len(given)}")
    return visit.call(which, list(map(as_declared, given, inputs)))


def call_once(call: Call) -> list[Value]:
    return []  # its subgraph is one of the network's setups


def var_handle(call: Call) -> Array:
    return np.array(call.option("Variable"), INT32)


def read_variable(call: Call, handle: Array) -> Tensor:
    if (value := call.visit.walk.state.get(_key(handle))) is None:
        raise ModelError("its variable has no value yet; call the signature that sets it first")
    return value


def assign_variable(call: Call, handle: Array, value: Tensor) -> list[Value]:
    call.visit.walk.state[_key(handle)] = value
    return []


def _key(handle: Array) -> tuple[str, int]:
    return "variable", integer("the handle", handle)
