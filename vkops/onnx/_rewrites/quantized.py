"""Moves DequantizeLinear past the ops that can work on stored integers, and into products.

With both operands quantized to 8 bits the sums are integers, and a QuantizeLinear after them joins
the kernel. With only the weights quantized, those are unpacked inside it.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, INT32, UINT8, DType
from vkops._errors import QuantError
from vkops._model.graph import Node
from vkops._model.operators import Visit
from vkops._quant import Quant, channels
from vkops._tensor import Tensor
from vkops.onnx._ops.windows import channels_first, channels_last, convolved
from vkops.onnx._rewrites.editor import GraphEditor, fused_row

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"

_PICKING = """DepthToSpace Flatten Gather MaxPool Reshape Slice SpaceToDepth Squeeze Transpose
Unsqueeze"""
_SUMMING = "AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"
_SOUND_SCALES = 1e-30, 1e30  # with these, quantizing a dequantized integer gives it back

INTEGER_CONV, _INTEGER_PRODUCT = "integer convolution", "integer product"
_PACKED_PRODUCT, _PACKED_ROWS = "product with packed weights", "rows of a packed table"
_BYTES = INT8, UINT8
_BIAS_SCALE_SLACK = 1e-6  # relative; quantizers round the product of the scales in their own ways


class Coded(NamedTuple):
    node: Node
    source: int
    quant: Quant
    dtype: DType | None  # of the integers, if a constant shows it


def coded(editor: GraphEditor, node: Node | None) -> Coded | None:
    """None unless the op works in float32, with constants that a `Quant` can hold."""
    if node is None:
        return None
    source, scale, zero = map(editor.constant, (*node.operands, None)[:3])
    if scale is None or scale.dtype != FLOAT32 or (zero is None and len(node.reads) > 2):
        return None
    real_type = node.options.get("precision" if node.op == QUANTIZE else "output_dtype", 0)
    stored = source if zero is None and node.op == DEQUANTIZE else zero
    if real_type not in (0, TensorProto.FLOAT) or (zero is not None and zero.size != scale.size):
        return None
    zeros = np.zeros(scale.shape, int) if zero is None else zero.astype(int).reshape(scale.shape)
    axis, block_size = node.options.get("axis", 1), node.options.get("block_size") or None
    try:
        if scale.size == 1:
            quant = Quant(scale.item(), zeros.item())
        else:
            is_one = (zeros == zeros.flat[:1]).all() and zeros.size
            quant = Quant(scale, zeros.flat[0] if is_one else zeros, axis, block_size)
    except QuantError:
        return None
    return Coded(node, node.reads[0], quant, None if stored is None else stored.dtype)


def keep_integers(editor: GraphEditor, node: Node) -> int | None:
    if len(node.results) != 1 or not node.operands:
        return None
    if node.op == QUANTIZE:
        return _quantized(editor, node)
    x = coded(editor, editor.writer(node.operands[0], DEQUANTIZE))
    if x is None or x.dtype is None or x.dtype.name not in ("int8", "uint8"):
        return None
    if x.quant.axis is not None:
        return _transposed(editor, node, x)
    if node.op in _PICKING.split() or _picks_nearest(node):
        moved = editor.copy(node, x.source, *node.operands[1:])
        return editor.copy(x.node, moved, *x.node.operands[1:])
    if node.op in _SUMMING:  # sums of whole numbers are exact, in any order
        one, scale = (editor.slots.constant(np.array(n, FLOAT32)) for n in (1, x.quant.scale))
        steps = editor.copy(x.node, x.source, one, *x.node.operands[2:])
        return editor.add("Mul", editor.copy(node, steps, *node.operands[1:]), scale)
    return None


def _picks_nearest(node: Node) -> bool:
    crops = node.options.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    return node.op in ("Resize", "Upsample") and node.options["mode"] == "nearest" and not crops


def _transposed(editor: GraphEditor, node: Node, x: Coded) -> int | None:
    """PyTorch transposes a layer's weights after it has dequantized them."""
    order = node.options.get("perm")
    if node.op != "Transpose" or order is None or x.quant.block_size or x.quant.axis not in order:
        return None
    options = {**x.node.options, "axis": order.index(x.quant.axis)}
    return editor.copy(x.node, editor.copy(node, x.source), *x.node.operands[1:], options=options)


def _quantized(editor: GraphEditor, node: Node) -> int | None:
    y = coded(editor, node)
    if y is None or y.quant.axis is not None:
        return None
    join = editor.writer(y.source, "Concat")
    if join is None or not all(editor.writer(x, DEQUANTIZE) for x in join.operands):
        return _undone(editor, y.source, y)
    parts = []
    for part in join.reads:
        same = _undone(editor, part, y)
        parts.append(editor.copy(node, part, *node.operands[1:]) if same is None else same)
    return editor.copy(join, *parts)


def _undone(editor: GraphEditor, real: int, y: Coded) -> int | None:
    """The integers that `real` was made of, if `y` would give them back."""
    x = coded(editor, editor.writer(real, DEQUANTIZE))
    if x is None or y.dtype is None or (x.quant, x.dtype) != (y.quant, y.dtype):
        return None
    low, high = _SOUND_SCALES
    return x.source if y.dtype.itemsize <= 2 and low < np.min(y.quant.scale) < high else None


def fuse_product(editor: GraphEditor, node: Node) -> int | None:
    if node.op == "Gather" and node.options["axis"] == 0:
        table = coded(editor, editor.writer(node.operands[0], DEQUANTIZE))
        return table and editor.fuse(_PACKED_ROWS, table.source, node.reads[1], quant=table.quant)
    if node.op not in ("Conv", "MatMul", "Gemm") or not _is_plain(node):
        return None
    x, w, bias = (
        coded(editor, editor.writer(each, DEQUANTIZE)) for each in (*node.operands, None)[:3]
    )
    real_bias, options = (*node.operands, None)[2], {"stated": node.options, "op": node.op}
    if w is None:
        return None
    if x is None or w.quant.block_size or any(each.dtype not in (None, *_BYTES) for each in (x, w)):
        if node.op == "Conv" or not editor.is_known(w.source):
            return None
        operands = node.operands[0], w.source, real_bias
        return editor.fuse(_PACKED_PRODUCT, *operands, quant=w.quant, **options)
    is_whole = bias is not None and _is_in_steps_of_sums(bias, x, w)
    biases = (bias.source, None) if bias and is_whole else (None, real_bias)
    op = INTEGER_CONV if node.op == "Conv" else _INTEGER_PRODUCT
    return editor.fuse(op, x.source, w.source, *biases, quants=(x.quant, w.quant), **options)


def fuse_rounding(editor: GraphEditor, node: Node) -> int | None:
    y = coded(editor, node) if node.op == QUANTIZE else None
    if y is None or y.quant.axis is not None or y.dtype is None or y.dtype not in _BYTES:
        return None
    clamp = editor.writer(y.source, "Relu", "Clip")
    bounds, sums = (None, y.source) if clamp is None else (_bounds(editor, clamp), clamp.reads[0])
    product = editor.writer(sums, INTEGER_CONV, _INTEGER_PRODUCT)
    if product is None or product.operands[3] is not None or (clamp and not bounds):
        return None
    if not (editor.has_one_reader(sums) and editor.has_one_reader(y.source)):
        return None
    result = {"dtype": y.dtype, "out_quant": y.quant, "activation": bounds, "rounding": "onnx"}
    return editor.fuse(product.op, *product.operands, **product.options, result=result)


def _is_plain(node: Node) -> bool:
    wanted = {"alpha": 1, "beta": 1, "transA": 0}
    return all(node.options.get(name, value) == value for name, value in wanted.items())


def _is_in_steps_of_sums(bias: Coded, x: Coded, w: Coded) -> bool:
    if bias.dtype != INT32 or x.quant.axis is not None or bias.quant.block_size:
        return False
    (given, zeros), wanted = channels(bias.quant), channels(w.quant)[0] * channels(x.quant)[0]
    is_alike = given.size in (1, wanted.size) or wanted.size == 1
    return is_alike and not zeros.any() and np.allclose(given, wanted, _BIAS_SCALE_SLACK, 0)


def _bounds(editor: GraphEditor, clamp: Node) -> tuple[float, float] | None:
    bounds = [0.0 if clamp.op == "Relu" else -math.inf, math.inf]
    for place, slot in enumerate(clamp.operands[1:]):
        if (value := editor.constant(slot)) is not None and value.size == 1:
            bounds[place] = value.item()
        elif slot is not None:
            return None
    return bounds[0], bounds[1]


def _product(
    op: str, x: Tensor, w: Tensor, bias: Tensor | None, attributes: Mapping[str, Any], **result: Any
) -> Tensor:
    if op == "Conv":
        return convolved(x, w, bias, attributes, **result)
    if attributes.get("transB"):
        return vk.linear(x, w, bias, **result)
    return vk.matmul(x, w, bias=bias, **result)


@fused_row(INTEGER_CONV)
@fused_row(_INTEGER_PRODUCT)
def _integer_product(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    real_bias: Tensor | None,
    *,
    op: str,
    stated: Mapping[str, Any],
    quants: tuple[Quant, Quant],
    result: Mapping[str, Any] | None = None,
) -> Tensor | None:
    if x.dtype not in _BYTES or w.dtype not in _BYTES or (bias is not None and bias.ndim != 1):
        return None
    if op == "Conv" and x.ndim > 4:  # volumes are unfolded first, with plain zeros for padding
        return None
    x, w = x.with_quant(quants[0]), w.with_quant(quants[1])
    if result is not None:
        return _product(op, x, w, bias, stated, **result).stored
    sums = _product(op, x, w, bias, stated, dtype=INT32)
    real = vk.dequantize(channels_last(sums) if op == "Conv" else sums)
    real = real if real_bias is None else real + real_bias
    return channels_first(real) if op == "Conv" else real


@fused_row(_PACKED_PRODUCT)
def _packed_product(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    *,
    op: str,
    stated: Mapping[str, Any],
    quant: Quant,
) -> Tensor | None:
    return _product(op, x, w.with_quant(quant), bias, stated)


@fused_row(_PACKED_ROWS)
def _packed_rows(visit: Visit, table: Tensor, indices: Tensor, *, quant: Quant) -> Tensor | None:
    return vk.embedding(table.with_quant(quant), indices)
