"""A batch norm becomes part of the weights and the bias of the convolution before it."""

import numpy as np

from vkops._dtypes import FLOAT32
from vkops._model.graph import Node
from vkops.onnx._rewrites.editor import Editor


def fold(editor: Editor, node: Node) -> int | None:
    if node.op != "BatchNormalization" or node.options.get("training_mode") or node.results[1:]:
        return None
    conv = editor.writer(node.operands[0], "Conv", "ConvTranspose")
    if conv is None or not editor.has_one_reader(conv.results[0]):
        return None
    slots = [*node.reads[1:], *conv.reads[1:]]
    arrays = [x for x in map(editor.constant, slots) if x is not None and x.dtype == FLOAT32]
    if len(arrays) != len(slots):
        return None
    scale, shift, mean, variance, w, *bias = arrays
    axis = int(conv.op == "ConvTranspose")  # that of the output's channels
    vectors = scale, shift, mean, variance, *bias
    if w.ndim < 3 or any(each.shape != (w.shape[axis],) for each in vectors):
        return None
    with np.errstate(all="ignore"):
        gain = scale / np.sqrt(variance + np.float32(node.options["epsilon"]))
        folded = w * gain.reshape(-1, *[1] * (w.ndim - 1 - axis)), (sum(bias) - mean) * gain + shift
    return editor.copy(conv, conv.operands[0], *map(editor.slots.constant, folded))
