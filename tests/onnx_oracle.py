"""ONNX Runtime's results, with integer products that are exact on every CPU."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

# Among an op's operands, the places of the weights and their zero point, and of the other's.
_PLACES = {"MatMulInteger": (1, 3, 2), "ConvInteger": (1, 3, 2)}
_PLACES |= dict.fromkeys(("QLinearMatMul", "QLinearConv", "QGemm"), (3, 5, 2))


def on_runtime(model, feeds, *, optimized=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # The optimizer's own `_with_unsigned_weights`, for the products that it makes by fusing.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = _with_unsigned_weights(model).SerializeToString()
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def _with_unsigned_weights(original):
    """On x86 without VNNI, it adds pairs of uint8-by-int8 products in 16 bits, which saturate.
    Adding 128 to the weights and their zero point changes no true result."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    types = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    types |= {each.name: each.data_type for each in graph.initializer}
    signed = {name for name, kind in types.items() if kind == TensorProto.INT8}
    nodes = []
    for node in graph.node:
        if node.op_type in _PLACES:
            weights, zero, other_zero = map(dict(enumerate(node.input)).get, _PLACES[node.op_type])
            if {weights, zero} <= signed and other_zero not in signed:
                for place in _PLACES[node.op_type][:2]:
                    name = f"{node.output[0]} operand {place}"
                    nodes += _plus_128(node.input[place], name)
                    node.input[place] = name
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def _plus_128(source, target):
    offset = onnx.numpy_helper.from_array(np.int32(128))
    return [
        helper.make_node("Constant", [], [f"{target} offset"], value=offset),
        helper.make_node("Cast", [source], [f"{target} wide"], to=TensorProto.INT32),
        helper.make_node("Add", [f"{target} wide", f"{target} offset"], [f"{target} sum"]),
        helper.make_node("Cast", [f"{target} sum"], [target], to=TensorProto.UINT8),
    ]
