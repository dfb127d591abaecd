"""Tiny graphs in ONNX's text form, run by vkops and by ONNX Runtime."""

import numpy as np
import onnx
from onnx_oracle import on_runtime
from onnxruntime import quantization

import vkops as vk


def quantize(source, path, feeds, **options):
    """By ONNX Runtime's static quantizer."""

    class Reader(quantization.CalibrationDataReader):
        rest = iter(feeds)

        def get_next(self):
            return next(self.rest, None)

    quantization.quantize_static(source, path, Reader(), **options)


def graph(signature, body, opset=21, **constants):
    """Constants that are not arrays become float32, or int64 if they are whole numbers."""
    head = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{head} g {signature} {{ {body} }}")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype("float32") if array.dtype == float else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def checked(model, *, atol=2e-5, optimized=False, **feeds):
    """The dispatches of a call, once its results prove to be ONNX Runtime's."""
    loaded = vk.onnx.load(model)
    for ours, theirs in zip(
        loaded(feeds), on_runtime(model, feeds, optimized=optimized), strict=True
    ):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=atol, strict=True)
    return loaded.explain(feeds)


def layers_checked(model, feeds):
    """Compares each quantized layer with ONNX Runtime's, given that one's inputs to it.

    Run whole, a rounding that falls the other way would spread through all the later layers.
    Returns how many there are.
    """
    probed = onnx.shape_inference.infer_shapes(model)
    described = {each.name: each for each in probed.graph.value_info}
    names = [node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    probed.graph.ClearField("output")
    probed.graph.output.extend(described[name] for name in names)
    theirs = dict(zip(names, on_runtime(probed, feeds), strict=True))
    given = {f"their {name}": value for name, value in theirs.items()}
    for node in probed.graph.node:
        node.input[:] = [f"their {name}" if name in theirs else name for name in node.input]
    for name, value in given.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        probed.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, value.shape))
    for name, ours in zip(names, vk.onnx.load(probed)(feeds | given), strict=True):
        # Its float32 sums round where our integer ones do not, which decides a rare tie.
        steps = np.abs(ours.numpy().astype(int) - theirs[name])
        assert steps.max() <= 1, name
        assert steps.sum() <= 1 + steps.size * 1e-3, name
    return len(names)


def count(dispatches, shader):
    return sum(shader in each.shader for each in dispatches)


def transposes(dispatches):
    return sum(count(dispatches, name) for name in ("transpose", "interleave", "triples", "remap"))
