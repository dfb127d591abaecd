"""Ops that ONNX Runtime's tools write, in terms of ONNX's own, so that later rules see them.

The quantized ones become DequantizeLinear, an op and QuantizeLinear, and then integer kernels.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from vkops._dtypes import FOUR_BIT_DTYPES, Array
from vkops._errors import ModelError
from vkops._model.graph import Node
from vkops._model.operators import Operator, Visit
from vkops.onnx._contrib import MICROSOFT
from vkops.onnx._nodes import OnnxNode
from vkops.onnx._rewrites.editor import GraphEditor
from vkops.onnx._rewrites.quantized import DEQUANTIZE, QUANTIZE

Operand = int | None
Expansion = Callable[..., int]  # from the editor, the op and its operands to its result

_EXPANSIONS: dict[str, Expansion] = {}


def expand(editor: GraphEditor, node: Node) -> int | None:
    if node.op not in _EXPANSIONS:
        return None
    if len(node.results) != 1:
        raise ValueError(f"it cannot have {len(node.results)} results")
    return _EXPANSIONS[node.op](editor, node, *node.operands)


def _expands(*names: str) -> Callable[[Expansion], Expansion]:
    def enter(function: Expansion) -> Expansion:
        _EXPANSIONS.update({MICROSOFT + name: function for name in names})
        return function

    return enter


def _coding(editor: GraphEditor, op: str, *operands: Operand, **options: Any) -> int:
    if len(operands) not in (2, 3) or None in operands[:2]:
        raise ValueError("it lacks a tensor or a scale")
    return editor.add(op, *operands, **options)


def _constant(editor: GraphEditor, node: Node, slot: Operand) -> Array:
    if (value := editor.constant(slot)) is None:
        raise ModelError(f"{node} needs its weights, scales and zero points to be constants")
    return value


@_expands(QUANTIZE, DEQUANTIZE)
def _same(editor: GraphEditor, node: Node, *operands: Operand) -> int:
    return _coding(editor, node.op.rpartition(".")[2], *operands, **node.options)


@_expands("QLinearAdd", "QLinearMul")
def _binary(editor: GraphEditor, node: Node, *operands: Operand) -> int:
    a, b = (_coding(editor, DEQUANTIZE, *operands[at : at + 3]) for at in (0, 3))
    return _coding(editor, QUANTIZE, editor.add(_float_op(node), a, b), *operands[6:])


@_expands("QLinearWhere")
def _where(editor: GraphEditor, node: Node, condition: int, *operands: Operand) -> int:
    a, b = (_coding(editor, DEQUANTIZE, *operands[at : at + 3]) for at in (0, 3))
    return _coding(editor, QUANTIZE, editor.add("Where", condition, a, b), *operands[6:])


@_expands("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax")
@_expands("QLinearAveragePool", "QLinearGlobalAveragePool")
def _unary(editor: GraphEditor, node: Node, *operands: Operand) -> int:
    options = node.options
    x, opset = _coding(editor, DEQUANTIZE, *operands[:3]), options.get("opset", OnnxNode.opset)
    y = editor.copy(node, x, op=_float_op(node), options=options, opset=int(opset))
    return _coding(editor, QUANTIZE, y, *operands[3:])


def _float_op(node: Node) -> str:
    return node.op.rpartition("QLinear")[2]


@_expands("QLinearConcat")
def _concat(
    editor: GraphEditor, node: Node, scale: Operand, zero: Operand, *operands: Operand
) -> int:
    starts = range(0, max(len(operands), 1), 3)
    parts = [_coding(editor, DEQUANTIZE, *operands[at : at + 3]) for at in starts]
    joined = editor.add("Concat", *parts, axis=int(node.options["axis"]))
    return _coding(editor, QUANTIZE, joined, scale, zero)


@_expands("QGemm")
def _gemm(editor: GraphEditor, node: Node, *operands: Operand) -> int:
    options = dict(node.options)
    factors = [
        _coding(editor, DEQUANTIZE, *operands[:3]),
        _coding(editor, DEQUANTIZE, *operands[3:6], axis=int(not options["transB"])),
    ]
    if (bias := (*operands, None)[6:7]) and bias[0] is not None:
        scale = _constant(editor, node, operands[1]) * _constant(editor, node, operands[4])
        factors.append(editor.add(DEQUANTIZE, *bias, editor.slots.constant(scale), axis=-1))
    y = editor.add("Gemm", *factors, **options | {"beta": options["alpha"]})
    return _coding(editor, QUANTIZE, y, *operands[7:]) if operands[7:] else y


@_expands("MatMulNBits")
def _few_bits(
    editor: GraphEditor,
    node: Node,
    x: int,
    w: Operand,
    scales: Operand,
    zeros: Operand = None,
    groups: Operand = None,
    bias: Operand = None,
) -> int:
    rows, depth, size = (int(node.options[name]) for name in ("N", "K", "block_size"))
    bits, scale = node.options.get("bits", 4), _constant(editor, node, scales).reshape(rows, -1)
    packed = [_constant(editor, node, each) for each in (w, zeros) if each is not None]
    if any(each.dtype != np.uint8 for each in packed):
        raise ModelError(
            f"{node} needs integer zero points; quantize it with ONNX Runtime's default algorithm"
        )
    steps, *given = (_unpacked(each.reshape(rows, -1), bits) for each in packed)
    zero = given[0][:, : scale.shape[1]] if given else np.full_like(scale, 2**bits // 2, np.uint8)
    arrays = steps[:, :depth], scale.astype(np.float32), zero.astype(steps.dtype)
    real = editor.add(DEQUANTIZE, *map(editor.slots.constant, arrays), axis=1, block_size=size)
    return editor.add("Gemm", x, real, bias, alpha=1.0, beta=1.0, transA=0, transB=1)


@_expands("GatherBlockQuantized")
def _rows(
    editor: GraphEditor,
    node: Node,
    table: Operand,
    indices: int,
    scales: Operand,
    zeros: Operand = None,
) -> int:
    axis, size = node.options["quantize_axis"], node.options["block_size"]
    steps, scale = _reshaped_constant(editor, node, table), _constant(editor, node, scales)
    zero = None if zeros is None else _constant(editor, node, zeros)
    if steps.dtype == np.uint8:
        bits = node.options.get("bits", 4)
        steps = _unpacked(steps, bits)
        zero = (
            np.full_like(scale, 2**bits // 2, steps.dtype)
            if zero is None
            else _unpacked(zero, bits)
        )
        zero = zero[..., : scale.shape[-1]]
    elif steps.dtype not in FOUR_BIT_DTYPES:
        raise ModelError(f"{node} needs a table of int4, uint4 or uint8")
    arrays = steps, scale.astype(np.float32), *([] if zero is None else [zero])
    real = editor.add(DEQUANTIZE, *map(editor.slots.constant, arrays), axis=axis, block_size=size)
    rows = editor.add("Gather", real, indices, axis=node.options["gather_axis"])
    return editor.add("CastLike", rows, editor.slots.constant(np.zeros((), scale.dtype)))


def _reshaped_constant(editor: GraphEditor, node: Node, slot: Operand) -> Array:
    """A table that is also the last layer's weights is stored in that layer's shape."""
    if (reshape := editor.writer(slot, "Reshape")) is None:
        return _constant(editor, node, slot)
    table, shape = (_constant(editor, node, each) for each in reshape.operands)
    return table.reshape([size or table.shape[at] for at, size in enumerate(shape.tolist())])


def _unpacked(rows: Array, bits: int) -> Array:
    """The first element is in a byte's lowest bits."""
    fields = rows[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & np.uint8(2**bits - 1)
    return fields.reshape(*rows.shape[:-1], -1).view(np.uint8 if bits == 8 else ml_dtypes.uint4)


@_expands("Gelu", "BiasGelu", "FastGelu")
def _gelu(editor: GraphEditor, node: Node, x: int, bias: Operand = None) -> int:
    x = x if bias is None else editor.add("Add", x, bias)
    return editor.add("Gelu", x, approximate="tanh" if "Fast" in node.op else "none")


@_expands("QuickGelu")
def _quick_gelu(editor: GraphEditor, node: Node, x: int) -> int:
    alpha = editor.add("CastLike", _number(editor, node.options["alpha"]), x)
    return editor.add("Mul", x, editor.add("Sigmoid", editor.add("Mul", x, alpha)))


@_expands("FusedConv")
def _conv(
    editor: GraphEditor, node: Node, x: int, w: int, bias: Operand = None, added: Operand = None
) -> int:
    y = editor.add("Conv", x, w, *[bias][: bias is not None], **node.options)
    y = y if added is None else editor.add("Add", y, added)
    return _activated(editor, node, y, *node.options.get("activation_params", ()))


@_expands("FusedGemm")
def _activated_gemm(editor: GraphEditor, node: Node, *operands: Operand) -> int:
    names = (f"activation_{each}" for each in ("alpha", "beta"))
    numbers = [node.options[name] for name in names if name in node.options]
    return _activated(editor, node, editor.add("Gemm", *operands, **node.options), *numbers)


def _activated(editor: GraphEditor, node: Node, x: int, *numbers: float) -> int:
    if (name := node.options.get("activation")) == "Clip":
        bounds = [editor.add("CastLike", _number(editor, each), x) for each in numbers]
        return editor.add(name, x, *bounds)
    options = dict(zip(("alpha", "beta"), numbers, strict=False))
    return x if name is None else editor.add(name, x, **options)


def _number(editor: GraphEditor, value: float) -> int:
    return editor.slots.constant(np.array(value, np.float32))


def _not_expanded(visit: Visit, *operands: Any) -> None:
    raise ModelError("vkops has this op only in a model's own graphs and functions")


# These rows only tell the loader that the ops are not missing.
EXPANDED = dict.fromkeys(_EXPANSIONS, Operator(_not_expanded, any_operands=True))
