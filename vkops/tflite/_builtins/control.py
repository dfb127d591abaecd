"""Builtins that run subgraphs, and variables. A variable's handle is its number.

A composite is a named op, with a subgraph that spells it out. The subgraph is what counts, as
converters leave things out of the attributes. So an op of ours stands in only where the subgraph
has the ops that it should.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import INT32, Array, is_float
from vkops._errors import DTypeError, LimitError, ModelError, ShapeError
from vkops._kernels.attention import Rules
from vkops._model.graph import with_subgraphs
from vkops._model.operators import Value, integer, truth
from vkops._ops.nn.attention import attended
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call, as_declared

_LAYOUT = {
    *("RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS", "BROADCAST_TO", "TILE"),
    *("SLICE", "SPLIT", "PACK", "UNPACK", "CONCATENATION"),
}
_SCALING = {"MUL", "DIV", "SQUARE"}

# It takes the attributes, the counts of the subgraph's other ops, and the operands.
_Own = Callable[[Mapping[str, Any], Counter[str], Sequence[Tensor]], Tensor | None]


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


def composite(call: Call, *operands: Value | None) -> Any:
    own = _OWN_OPS.get(call.option("Name"))
    if own and all(x is not None and is_float(x.dtype) for x in operands):
        graphs = with_subgraphs(*call.visit.node.subgraphs)
        ops = Counter(node.op for graph in graphs for node in graph.nodes if not node.subgraphs)
        ops = Counter({op: n for op, n in ops.items() if op not in _LAYOUT | _SCALING})
        tensors = [vk.asarray(x) for x in operands if x is not None]
        with contextlib.suppress(ShapeError, DTypeError, LimitError):  # beyond what ours takes
            if (result := own(call.options["Attributes"], ops, tensors)) is not None:
                return result
    return subgraph(call, 0, operands)


def _is_norm(attributes: Mapping[str, Any], ops: Counter[str], x: Tensor) -> bool:
    usual = [Counter([total, "ADD", "RSQRT"]) for total in ("SUM", "MEAN")]
    is_last = x.ndim > 0 and attributes.get("axis", -1) in (-1, x.ndim - 1)
    return ops in usual and is_last and x.size > 0 and _is_size(attributes.get("epsilon"))


def _is_size(value: object) -> bool:
    return isinstance(value, float) and 0 <= value < 1e38


def _rms_norm(attributes: Mapping[str, Any], ops: Counter[str], xs: Sequence[Tensor]) -> Any:
    if len(xs) == 2 and _is_norm(attributes, ops, xs[0]) and xs[1].shape == xs[0].shape[-1:]:
        return vk.rms_norm(xs[0], xs[1], epsilon=attributes["epsilon"])
    return None


def _l2_norm(attributes: Mapping[str, Any], ops: Counter[str], xs: Sequence[Tensor]) -> Any:
    if len(xs) == 1 and _is_norm(attributes, ops, x := xs[0]):
        size = x.shape[-1]
        weight = vk.full(size, 1 / math.sqrt(size), x.dtype)
        return vk.rms_norm(x, weight, epsilon=attributes["epsilon"] / size)
    return None


def _attention(attributes: Mapping[str, Any], ops: Counter[str], xs: Sequence[Tensor]) -> Any:
    """Its tokens come before its heads, and a mask is added to the scores."""
    masks, scale = xs[3:], attributes.get("scale")
    products = ops.pop("BATCH_MATMUL", 0) + ops.pop("FULLY_CONNECTED", 0)
    if (products, ops) != (2, Counter(SOFTMAX=1, ADD=len(masks))) or len(xs) not in (3, 4):
        return None
    if any(x.ndim != 4 for x in xs) or not _is_size(scale):
        return None
    q, k, v = (vk.swapaxes(x, 1, 2) for x in xs[:3])
    return vk.swapaxes(
        attended(q, k, v, masks[0] if masks else None, scale=scale, rules=Rules.LITERAL), 1, 2
    )


_OWN_OPS: dict[str, _Own] = {
    "odml.rms_norm": _rms_norm,
    "odml.l2_norm": _l2_norm,
    "odml.scaled_dot_product_attention": _attention,
}
