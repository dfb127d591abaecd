"""The constant scales and zero points of QuantizeLinear and DequantizeLinear, as a `Quant`."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from vkops._dtypes import FLOAT32, DType
from vkops._errors import QuantError
from vkops._model.graph import Node
from vkops._quant import Quant
from vkops.onnx._rewrites.editor import Editor

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class Coded(NamedTuple):
    node: Node
    source: int
    quant: Quant
    dtype: DType | None  # of the integers, if a constant shows it


def coded(editor: Editor, node: Node | None) -> Coded | None:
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
