"""Moves DequantizeLinear past the ops that can work on the stored integers."""

import numpy as np

from vkops._dtypes import FLOAT32
from vkops._model.graph import Node
from vkops.onnx._rewrites.editor import Editor
from vkops.onnx._rewrites.quants import DEQUANTIZE, QUANTIZE, Coded, coded

_PICKING = """DepthToSpace Flatten Gather MaxPool Reshape Slice SpaceToDepth Squeeze Transpose
Unsqueeze"""
_SUMMING = "AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"
_SOUND_SCALES = 1e-30, 1e30  # with these, quantizing a dequantized integer gives it back


def keep_integers(editor: Editor, node: Node) -> int | None:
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


def _transposed(editor: Editor, node: Node, x: Coded) -> int | None:
    """PyTorch transposes a layer's weights after it has dequantized them."""
    order = node.options.get("perm")
    if node.op != "Transpose" or order is None or x.quant.block_size or x.quant.axis not in order:
        return None
    options = {**x.node.options, "axis": order.index(x.quant.axis)}
    return editor.copy(x.node, editor.copy(node, x.source), *x.node.operands[1:], options=options)


def _quantized(editor: Editor, node: Node) -> int | None:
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


def _undone(editor: Editor, real: int, y: Coded) -> int | None:
    """The integers that `real` was made of, if `y` would give them back."""
    x = coded(editor, editor.writer(real, DEQUANTIZE))
    if x is None or y.dtype is None or (x.quant, x.dtype) != (y.quant, y.dtype):
        return None
    low, high = _SOUND_SCALES
    return x.source if y.dtype.itemsize <= 2 and low < np.min(y.quant.scale) < high else None
