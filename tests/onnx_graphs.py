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


def count(dispatches, shader):
    return sum(shader in each.shader for each in dispatches)


def transposes(dispatches):
    return sum(count(dispatches, name) for name in ("transpose", "interleave", "triples", "remap"))
