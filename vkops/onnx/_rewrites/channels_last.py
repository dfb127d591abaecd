"""Keeps images channels-last from one convolution to the next.

Convolutions and pools transpose their input and their result. Here the ops between them are made
to do the same, and the compiler then cancels each pair of transposes. Every op keeps its meaning,
so one that is marked without need costs only time.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._errors import DTypeError
from vkops._model.graph import Node
from vkops._model.operators import Operator, Visit, integers
from vkops._tensor import Tensor
from vkops.onnx._ops import TABLE
from vkops.onnx._ops.table import axis_of, opset
from vkops.onnx._ops.windows import channels_first, channels_last
from vkops.onnx._rewrites.editor import ROWS
from vkops.onnx._rewrites.quantized import INTEGER_CONV

_SOURCES = "Conv", "ConvTranspose", "ConvInteger", "QLinearConv", INTEGER_CONV
_KEEPERS = "AveragePool", "Identity", "MaxPool", "Pad", "Resize", "Slice", "Split", "Upsample"
_TO_CHANNELS_FIRST = (0, 2, 1), (0, 3, 1, 2)
_ELEMENTWISE = """Abs Add Cast CastLike Ceil Clip Div Elu Erf Exp Floor Gelu Greater HardSigmoid
HardSwish LeakyRelu Less Log Max Mean Min Mul Neg PRelu Pow Reciprocal Relu Round Selu Sigmoid Sin
Softplus Softsign Sqrt Sub Sum Tanh Where"""

Operands = Sequence[Any]
Turned = Callable[[Visit, Operands], Sequence[Tensor] | None]  # its results are channels-last


def marked(nodes: Sequence[Node]) -> list[Node]:
    images: set[int] = set()  # tensors that are transposes of channels-last ones
    found, wanted = [], _wanted_as_images(nodes)
    for node in nodes:
        follows = not images.isdisjoint(node.reads) and (node.op in _TURNED or node.op in _KEEPERS)
        turns = node.op == "Transpose" and node.options.get("perm") in _TO_CHANNELS_FIRST
        if follows or (turns and node.results[0] in wanted) or node.op in _SOURCES:
            images.update(node.results)
        is_turned = follows and node.op in _TURNED
        found.append(replace(node, op=_name(node.op)) if is_turned else node)
    return found


def _wanted_as_images(nodes: Sequence[Node]) -> set[int]:
    """The tensors that lead to a convolution, with their axes as they are."""
    wanted: set[int] = set()
    for node in reversed(nodes):
        if node.op in _SOURCES:
            wanted.add(node.reads[0])
        elif (node.op in _TURNED or node.op in _KEEPERS) and not wanted.isdisjoint(node.results):
            wanted.update(node.reads)
    return wanted


def _name(op: str) -> str:
    return f"{op}, channels last"


def _plain(visit: Visit, operands: Operands, op: str = "", **options: Any) -> Sequence[Tensor]:
    node = replace(visit.node, op=op or visit.node.op, options={**visit.node.options, **options})
    return TABLE[node.op].results(visit._replace(node=node), operands)


def _moved(axis: int, rank: int) -> int:
    return [0, rank - 1, *range(1, rank - 1)][axis_of(axis, rank)]


def _elementwise(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    rank = max(x.ndim for x in operands if x is not None)

    def turned(x: Tensor | None) -> Tensor | None:
        if x is None or x.size == 1:
            return x
        return channels_last(x.reshape(*[1] * (rank - x.ndim), *x.shape))

    return _plain(visit, list(map(turned, operands)))


def _per_tensor(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    is_one = all(x is None or x.size == 1 for x in operands[1:])
    return _elementwise(visit, operands) if is_one else None


def _along_axis(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    rank = operands[0].ndim
    if any(x.ndim != rank for x in operands) or (visit.node.op != "Concat" and opset(visit) < 13):
        return None
    axis = _moved(visit.node.options["axis"], rank)
    return _plain(visit, list(map(channels_last, operands)), axis=axis)


def _reduction(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    x, axes = operands[0], (*operands, None)[1]
    if axes is None or not axes.size:
        return None
    moved = [_moved(axis, x.ndim) for axis in integers("axes", axes)]
    is_pool = sorted(moved) == [*range(1, x.ndim - 1)]  # [batch, channels] in either layout
    if not (is_pool or visit.node.options["keepdims"]):
        return None
    return _plain(visit, [channels_last(x), np.array(moved)])


def _global_pool(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    (x,), op = operands, "ReduceMax" if visit.node.op == "GlobalMaxPool" else "ReduceMean"
    return _plain(visit, [channels_last(x), np.arange(1, x.ndim - 1)], op, keepdims=1)


def _batch_norm(visit: Visit, operands: Operands) -> Sequence[Tensor] | None:
    x = channels_last(operands[0])
    if not x.size:
        return None
    return [y.reshape(x.shape) for y in _plain(visit, [x.reshape(-1, x.shape[-1]), *operands[1:]])]


_TURNED: dict[str, Turned] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _per_tensor),
    **dict.fromkeys(("Concat", "Softmax", "LogSoftmax"), _along_axis),
    **dict.fromkeys(("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"), _reduction),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _global_pool),
    "BatchNormalization": _batch_norm,
}


def _row(op: str) -> Operator:
    def run(visit: Visit, *operands: Any) -> Sequence[Tensor]:
        visit = visit._replace(node=replace(visit.node, op=op))
        has_channels = any(isinstance(x, Tensor) and x.ndim > 2 for x in operands)
        is_ranked = has_channels and (_TURNED[op] is _elementwise or operands[0].ndim > 2)
        with contextlib.suppress(DTypeError):  # 4-bit elements cannot be transposed
            if is_ranked and (results := _TURNED[op](visit, operands)) is not None:
                return [channels_first(y) if y.ndim > 2 else y for y in results]
        return _plain(visit, operands)

    return Operator(run, static=TABLE[op].static, any_operands=True)


ROWS.update({_name(op): _row(op) for op in _TURNED})
