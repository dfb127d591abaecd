"""Real models against ONNX Runtime's CPU results, each at two sizes."""

import numpy as np
import onnx
import published
import pytest
from onnx_graphs import count, layers_checked, normal, transposes
from onnx_oracle import on_runtime

import vkops as vk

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
        for n in (5, 12)
    ]
    compare(published.downloaded("rhasspy/piper-voices", name), feeds, 1e-3)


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
