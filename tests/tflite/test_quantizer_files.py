"""Models from Google's ai-edge-quantizer, under each of its recipes, against LiteRT."""

import json
import re
from pathlib import Path

import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from model_files import Builder

import vkops as vk
from vkops.testing import Quantized, assert_matches

pytestmark = [
    pytest.mark.usefixtures("lavapipe"),
    pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors"),  # as it calibrates
]
RNG = np.random.default_rng(0)
# What may be refused, by a part of the recipe's name.
REFUSALS = {
    "wi2": "(CONV_2D) has no kernel for INT2",
}


def weights(builder, *shape):
    return builder.constant(RNG.uniform(-0.3, 0.3, shape).astype(np.float32))


def convolutions():
    b = Builder()
    x = b.input(RNG.uniform(-1, 1, (1, 4, 4, 3)).astype(np.float32))
    options = {"fused_activation_function": "RELU6"}
    x = b.op("CONV_2D", [x, weights(b, 4, 3, 3, 3), weights(b, 4)], "float32", **options)
    y = b.op("DEPTHWISE_CONV_2D", [x, weights(b, 1, 3, 3, 4), weights(b, 4)], "float32")
    x = b.op("ADD", [x, b.op("MUL", [y, weights(b, 4)], "float32")], "float32")
    x = b.op("RESHAPE", [x, b.constant([1, 64])], "float32")
    x = b.op("FULLY_CONNECTED", [x, weights(b, 16, 64), weights(b, 16)], "float32")
    b.op("SOFTMAX", [x], "float32")
    return b


def embeddings():
    b = Builder()
    x = b.op("EMBEDDING_LOOKUP", [b.input(np.int32([3, 0, 5])), weights(b, 8, 64)], "float32")
    x = b.op("FULLY_CONNECTED", [x, weights(b, 16, 64), None], "float32", keep_num_dims=True)
    y = b.op("TANH", [x], "float32")
    b.op("BATCH_MATMUL", [x, y], "float32", adj_y=True)
    return b


def as_a_converter_writes_it(data):
    """With every tensor's shape and with a signature, both of which the quantizer needs."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    graph, signature = model.subgraphs[0], schema.SignatureDefT()
    for tensor, found in zip(graph.tensors, litert.load(data).get_tensor_details(), strict=False):
        tensor.shape = found["shape"]
    signature.signatureKey = "main"
    signature.inputs = [schema.TensorMapT("x", graph.inputs[0])]
    signature.outputs = [schema.TensorMapT("y", graph.outputs[0])]
    model.signatureDefs = [signature]
    return litert.packed(model)


@pytest.fixture(scope="module")
def recipes(google_quantizer):
    """Those of its module and of its JSON files. One for a bundle of models counts as its parts."""
    from ai_edge_quantizer import recipe

    found = {}
    for name, make in vars(recipe).items():
        if re.match("dynamic|static|weight_only|gemma", name):
            made = make()
            parts = made if isinstance(made, dict) else {"": made}
            found |= {name + part: rules for part, rules in parts.items()}
    for path in sorted(Path(recipe.__file__).with_name("recipes").glob("*.json")):
        if isinstance(rules := json.loads(path.read_text()), list):
            found[path.name] = rules
    return found


def quantized(package, data, rules, x):
    quantizer = package.quantizer.Quantizer(bytearray(data), rules)
    statistics = quantizer.calibrate({"main": [{"x": x}]}) if quantizer.need_calibration else None
    return bytes(quantizer.quantize(statistics).quantized_model)


def with_float_weights(data, slots):
    b = Builder()
    b.model = schema.ModelT.InitFromPackedBuf(data, 0)
    b.graph = b.model.subgraphs[0]
    for index, slot in slots.items():
        b.graph.tensors[index].type, b.graph.tensors[index].quantization = 0, None
        b.store(index, np.float32(Quantized(slot.data, slot.spec.quant).real()))
    return b.bytes()


def assert_runs_as_in_litert(data, x):
    model = vk.tflite.load(data)
    (spec,) = model.inputs.values()
    x = x if spec.quant is None else vk.quantize(x, spec.quant, spec.dtype).numpy()
    blocks = {
        i: s for i, s in model._graph.slots.items() if s.spec.quant and s.spec.quant.block_size
    }
    if any(slot.file_type != "INT4" for slot in blocks.values()):  # LiteRT has no such product
        (real,) = litert.invoke(litert.load(with_float_weights(data, blocks)), [x])
        assert_matches(model(x)[0].numpy(), real, atol=0.01 * np.ptp(real))
        return
    # Nor does it have a reference kernel for blocks of int4.
    (expected,) = litert.invoke(litert.load(data, "optimized" if blocks else "reference"), [x])
    assert np.ptp(expected.astype(float)) > 0
    assert_matches(model(x)[0].numpy(), expected, atol=2e-5)


@pytest.mark.parametrize("build", [convolutions, embeddings])
def test_every_recipe_runs_as_in_litert_or_is_refused_by_name(google_quantizer, recipes, build):
    builder = build()
    source, (x,) = as_a_converter_writes_it(builder.bytes()), builder.feeds
    outcomes = {}
    for name, rules in recipes.items():
        try:
            assert_runs_as_in_litert(quantized(google_quantizer, source, rules, x), x)
            outcomes[name] = "runs"
        except vk.ModelError as error:
            outcomes[name] = str(error)
    assert len(outcomes) >= 30
    for name, outcome in outcomes.items():
        causes = [cause for part, cause in REFUSALS.items() if re.search(part, name)]
        assert outcome == "runs" or any(cause in outcome for cause in causes), (name, outcome)


@pytest.mark.parametrize("name", ["static_wi8_ai8", "static_wi8_ai16", "weight_only_wi4_afp32"])
def test_a_trained_network(google_quantizer, recipes, public_data, name):
    source = (public_data / "models" / "pretrainedResnet.tflite").read_bytes()
    x = np.random.default_rng(0).uniform(0, 255, (1, 32, 32, 3)).astype(np.float32)
    data = quantized(google_quantizer, as_a_converter_writes_it(source), recipes[name], x)
    assert_runs_as_in_litert(data, x)


def test_blockwise_weights_stay_packed(google_quantizer, recipes):
    builder = embeddings()
    source, (x,) = as_a_converter_writes_it(builder.bytes()), builder.feeds
    data = quantized(google_quantizer, source, recipes["dynamic_wi4b32_afp32"], x)
    model = vk.tflite.load(data)
    model(x)
    (constants,) = model._resident.constants.values()
    matrices = [each.spec for each in constants.values() if each.ndim == 2]
    assert [(spec.dtype.name, spec.nbytes) for spec in matrices] == [("int4", 256), ("int4", 512)]
    damaged = schema.ModelT.InitFromPackedBuf(data, 0)
    for tensor in damaged.subgraphs[0].tensors:
        if details := getattr(tensor.quantization, "details", None):
            details.blockSize = 24
    with pytest.raises(vk.ModelError, match="blocks of 24 do not make up"):
        vk.tflite.load(litert.packed(damaged))


def test_batch_matmul_keeps_the_scales_of_channels(google_quantizer, recipes):
    """LiteRT's int8 kernel reads them as 0, so the real product is the standard here."""
    b, x = Builder(), RNG.uniform(-1, 1, (2, 4, 16)).astype(np.float32)
    b.op("BATCH_MATMUL", [b.input(x), weights(b, 2, 16, 8)], "float32")
    source = as_a_converter_writes_it(b.bytes())
    model = vk.tflite.load(quantized(google_quantizer, source, recipes["static_wi8_ai8"], x))
    (spec,) = model.inputs.values()
    (result,) = model(vk.quantize(x, spec.quant, spec.dtype))
    (real,) = litert.invoke(litert.load(source), [x])
    assert_matches(vk.dequantize(result), real, atol=2 * result.quant.scale)
