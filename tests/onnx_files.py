"""Small .onnx models from the format's text form, and ONNX Runtime's results for them."""

import numpy as np
import onnx
from onnx_oracle import on_runtime

import vkops as vk


def parsed(text, opset=21, **weights):
    """`text` is a graph, and then any functions of the domain `own`."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>'
    model = onnx.parser.parse_model(header + text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def one_op(op, inputs, weights=None, results=1, opset=21, **attributes):
    """Its operands are `inputs` and then `weights`, of which None is one that is left out."""
    given = {f"x{place}": array for place, array in enumerate(inputs)}
    stored = {f"w{place}": array for place, array in enumerate(weights or ())}
    names = [*given, *(name * (array is not None) for name, array in stored.items())]
    outputs = [f"y{place}" for place in range(results)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, names, outputs, **attributes)],
        op,
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in given.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [
            onnx.numpy_helper.from_array(np.asarray(array), name)
            for name, array in stored.items()
            if array is not None
        ],
    )
    opsets = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=opsets)


def runtimes_results(model, *arrays):
    stored = {each.name for each in model.graph.initializer}
    names = [each.name for each in model.graph.input if each.name not in stored]
    return on_runtime(model, dict(zip(names, map(np.asarray, arrays), strict=True)))


def assert_as_runtime(model, *arrays, loaded=None):
    """Integers are equal, and floats nearly so."""
    found = (loaded or vk.onnx.load(model))(*arrays)
    for actual, expected in zip(found, runtimes_results(model, *arrays), strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual.numpy(), expected, 2e-5, 2e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def bytes_of(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)
