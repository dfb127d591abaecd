"""Real models against ONNX Runtime's CPU results, each at two sizes."""

import numpy as np
import onnx
import published
import pytest
from onnx_graphs import count, layers_checked, normal, transposes
from onnx_oracle import on_runtime

import vkops as vk
from examples import generate_onnx

pytestmark = pytest.mark.usefixtures("lavapipe")


def compare(path, all_feeds, slack):
    """`slack` is a share of each output's range. Returns the last call's dispatches."""
    model, proto = vk.onnx.load(path), onnx.load(path)
    for feeds in all_feeds:
        for ours, theirs in zip(model(feeds), on_runtime(proto, feeds), strict=True):
            print(f"error: {np.abs(ours.numpy() - theirs).max() / np.ptp(theirs):.1e} of the range")
            atol = slack * np.ptp(theirs)
            np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=atol, strict=True)
    dispatches = model.explain(feeds)
    print(len(dispatches), "dispatches")
    return dispatches


def sentences(*shape):
    ids = np.random.default_rng(0).integers(1000, 20000, shape)
    mask = np.ones_like(ids)
    mask[-1, -3:] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


# Dynamic quantization turns a float's last place into a whole step, which later layers spread.
@pytest.mark.slow
@pytest.mark.parametrize(("name", "slack"), [("model", 1e-5), ("model_quantized", 3e-2)])
def test_minilm(name, slack):
    path = published.downloaded("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
    dispatches = compare(path, [sentences(2, 9), sentences(1, 64)], slack)
    assert (count(dispatches, "attention"), count(dispatches, "norm")) == (6, 13)


@pytest.mark.long
def test_piper():
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    scales = np.array([0, 1, 0], "float32")  # no noise
    feeds = [
        {"input": np.arange(14, 14 + n)[None], "input_lengths": np.array([n]), "scales": scales}
        for n in (5, 12, 13, 20)
    ]
    compare(published.downloaded("rhasspy/piper-voices", name), feeds, 1e-3)


def errors_between(proto, feeds, names):
    """Of these tensors and the outputs, as shares of their ranges.

    Each is computed from ONNX Runtime's values of those before it, so errors do not add up.
    """
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    theirs = dict(zip((x.name for x in proto.graph.output), on_runtime(proto, feeds), strict=True))
    for node in proto.graph.node:
        node.input[:] = [f"their {name}" if name in names else name for name in node.input]
    for name in names:
        feeds = feeds | {f"their {name}": (value := theirs[name])}
        declared = onnx.helper.make_tensor_value_info(
            f"their {name}", onnx.TensorProto.FLOAT, value.shape
        )
        proto.graph.input.append(declared)
    pairs = zip(vk.onnx.load(proto)(feeds), theirs.items(), strict=True)
    return {name: np.abs(x.numpy() - y).max() / (np.ptp(y) or 1) for x, (name, y) in pairs}


@pytest.mark.long
@pytest.mark.parametrize("name", ["model", "model_quantized"])
def test_kokoro_on_both_sides_of_its_stft(name):
    """The phase of a silent bin is noise, which the waveform depends on."""
    path = published.downloaded("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx")
    proto, ids = onnx.load(path), np.array([[0, 50, 83, 54, 156, 57, 135, 0]])
    (stft,) = (node for node in proto.graph.node if node.op_type == "STFT")
    cuts = {node.input[0] for node in proto.graph.node if "DynamicQuantize" in node.op_type}
    feeds = {"input_ids": ids, "style": normal(1, 256) / 10, "speed": np.float32([1])}
    states = [node.output[0] for node in proto.graph.node if "QuantizeLSTM" in node.op_type]
    errors = errors_between(
        proto, feeds, sorted({*cuts, *states, source := stft.input[0], *stft.output})
    )
    assert errors.pop(source) < 1e-2  # sines of sums of thousands of steps, in float32
    assert all(errors.pop(each) < 3e-2 for each in states)  # which are quantized at each step
    assert max(errors.values()) < 1e-3


IMAGES = [{"x": normal(2, 3, 64, 96)}, {"x": normal(1, 3, 224, 224)}]


@pytest.mark.long
def test_resnet():
    assert transposes(compare(published.resnet(), IMAGES, 1e-5)) == 1


@pytest.mark.long
def test_quantized_resnet():
    proto = onnx.load(published.quantized_resnet())
    for feeds in IMAGES:
        assert layers_checked(proto, feeds) > 54
    products = [each for each in vk.onnx.load(proto).explain(feeds) if "products" in each.shader]
    assert ["integer" in each.op for each in products] == [True] * 54


@pytest.mark.long
def test_vit():
    dispatches = compare(published.vit(), [{"x": normal(n, 3, 224, 224)} for n in (2, 1)], 1e-5)
    assert count(dispatches, "attention") == 12


@pytest.mark.long
def test_whisper_encoder():
    feeds = [{"x": normal(n, 80, 3000)} for n in (2, 1)]
    assert count(compare(published.whisper_encoder(), feeds, 1e-3), "attention") == 4


def cache_of(model, heads, length, kind=""):
    return {name: normal(1, heads, length, 64) for name in model.inputs if f"{kind}." in name}


@pytest.mark.long
def test_smollm2():
    path = published.smollm2() / "model.onnx"
    model = vk.onnx.load(path)
    feeds = [
        cache_of(model, 3, n)
        | {"input_ids": np.array([[n]]), "position_ids": np.array([[n]])}
        | {"attention_mask": np.ones((1, n + 1), int)}
        for n in (5, 6, 7, 40)
    ]
    compare(path, feeds, 1e-4)


@pytest.mark.long
def test_smollm2_in_four_bits_writes_onnx_runtimes_tokens():
    path = published.smollm2_int4() / "model.onnx"
    model, proto = vk.onnx.load(path), onnx.load(path)
    for each in (each for node in proto.graph.node for each in node.attribute):
        if each.name == "accuracy_level":
            each.i = 0  # or ONNX Runtime rounds the activations to 8 bits
    prompt = [1, 4093, 198, 4898, 314, 260, 6376, 4461, 47, 2, 198, 1, 520, 9531, 198]
    tokens = list(generate_onnx.generate(model, 64, prompt, len(prompt) + 40))
    text = np.array([prompt + tokens[:-1]])
    feeds = cache_of(model, 3, 0) | {"input_ids": text, "attention_mask": np.ones_like(text)}
    assert on_runtime(proto, feeds)[0][0, len(prompt) - 1 :].argmax(1).tolist() == tokens


@pytest.mark.long
def test_whisper_as_optimum_exports_it():
    folder = published.whisper()
    compare(folder / "encoder_model.onnx", [{"input_features": normal(1, 80, 3000)}], 1e-3)
    heard = {"encoder_hidden_states": normal(1, 1500, 384)}
    prompts = [heard | {"input_ids": np.arange(50258, 50258 + n)[None]} for n in (2, 3, 4)]
    compare(folder / "decoder_model.onnx", prompts, 1e-4)
    model = vk.onnx.load(path := folder / "decoder_with_past_model.onnx")
    rest = cache_of(model, 6, 1500, "encoder") | {"input_ids": np.array([[50259]])}
    compare(path, [rest | cache_of(model, 6, n, "decoder") for n in (2, 3, 4, 9)], 1e-4)
