"""Tiny transformers as optimum, onnxruntime-genai and ONNX Runtime's tools write them."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_oracle import on_runtime
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

import vkops as vk

EXPORTS = Path(__file__).with_name("exports")
cases = pytest.mark.parametrize
pytestmark = pytest.mark.usefixtures("lavapipe")


def fused(source, target, **options):
    from onnxruntime.transformers.fusion_options import FusionOptions

    chosen = FusionOptions("bert")
    vars(chosen).update(options)
    model = optimize_model(str(source), "bert", 2, 32, chosen, opt_level=0)
    model.save_model_to_file(str(target))


def quantized(source, target):
    # Products of uint8 and int8 saturate in ONNX Runtime on some CPUs.
    floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, target, weight_type=QuantType.QUInt8, extra_options=floats)


def saved_by_a_session(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def multi_head(source, target):
    fused(source, target, use_multi_head_attention=True, enable_gelu_approximation=True)


def through(name, tools, folder):
    path = EXPORTS / name
    for tool in tools:
        with warnings.catch_warnings(action="ignore"):  # the tools' own
            tool(path, path := folder / f"{tool.__name__}.onnx")
    return onnx.load(path)


def assert_close(found, expected, slack):
    for ours, theirs in zip(found, expected, strict=True):
        atol = slack * np.ptp(theirs)
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=atol, strict=True)


# Dynamic quantization turns a float's last place into a whole step, which later layers spread.
EXACT, STEPS = 1e-5, 3e-2


@cases(
    ("tools", "slack", "ops"),
    [
        ([], EXACT, "Softmax"),
        ([fused], EXACT, "EmbedLayerNormalization SkipLayerNormalization BiasGelu"),
        ([multi_head], EXACT, "FastGelu"),
        ([saved_by_a_session], EXACT, "BiasGelu"),
        ([quantized], STEPS, "MatMulInteger"),
        ([fused, quantized], STEPS, "QEmbedLayerNormalization"),
        ([quantized, saved_by_a_session], STEPS, "DynamicQuantizeMatMul MatMulIntegerToFloat"),
    ],
    ids=lambda value: "+".join(x.__name__ for x in value) if type(value) is list else "",
)
def test_bert(tmp_path, tools, slack, ops):
    proto = through("bert.onnx", tools, tmp_path)
    assert {node.op_type for node in proto.graph.node} >= set(ops.split())
    model, rng = vk.onnx.load(proto), np.random.default_rng(0)
    for shape in (2, 9), (2, 11), (3, 13):
        ids, mask = rng.integers(0, 64, shape), np.ones(shape, int)
        mask[-1, -3:] = 0
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
        feeds = {name: given[name].astype(spec.dtype) for name, spec in model.inputs.items()}
        assert_close(model(feeds), on_runtime(proto, feeds), slack)


def step(model, ids, cache, start, total=None):
    """The inputs for tokens that follow `start` others."""
    count = start + ids.shape[1]
    mask = np.tile(np.arange(total or count) < count, (len(ids), 1)).astype(int)
    places = np.tile(np.arange(start, count), (len(ids), 1))
    given, rest = {"input_ids": ids, "attention_mask": mask, "position_ids": places}, iter(cache)
    return {name: given[name] if name in given else next(rest) for name in model.inputs}


@cases(
    ("name", "tools"),
    [
        ("llama.onnx", []),
        ("llama.onnx", [saved_by_a_session]),
        ("llama-genai.onnx", []),
        ("llama-genai-int4.onnx", []),
    ],
)
def test_llama_writes_with_its_cache_on_the_device(tmp_path, name, tools):
    proto = through(name, tools, tmp_path)
    model, ids = vk.onnx.load(proto), np.array([[3, 60, 7, 21, 5], [9, 9, 1, 0, 44]])
    ours = theirs = [np.zeros((2, 1, 0, 16), np.float32)] * 4
    for start in 0, *range(5, 12):
        found = model(step(model, ids, ours, start))
        expected = on_runtime(proto, step(model, ids, theirs, start))
        assert_close(found, expected, EXACT)
        ids, ours, theirs = expected[0][:, -1:].argmax(2), found[1:], expected[1:]


def test_a_cache_with_room_is_updated_in_place():
    proto = onnx.load(EXPORTS / "llama-genai-int4.onnx")
    model, room = vk.onnx.load(proto), 1024
    cache = [vk.zeros((1, 1, room, 16), "float32") for _ in range(4)]

    @vk.compile
    def logits(feeds):
        first, *present = model(feeds)
        for past, new in zip(cache, present, strict=True):
            past[...] = new
        return first

    ids, theirs = np.array([[3, 60, 7]]), [np.zeros((1, 1, 0, 16), np.float32)] * 4
    for start in 0, 3, 4, 5:
        expected, *theirs = on_runtime(proto, step(model, ids, theirs, start))
        feeds = step(model, ids, cache, start, room)
        assert_close([logits(feeds)], [expected], EXACT)
        ids = expected[:, -1:].argmax(2)
    assert_close([each[:, :, :6] for each in cache], theirs, EXACT)
    writes = [each for each in logits.explain(feeds) if each.output.size == cache[0].size]
    assert ["scatter" in each.shader for each in writes] == [True] * 4
