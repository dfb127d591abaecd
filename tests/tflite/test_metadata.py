"""A file's own labels and normalization, from Python and in `vkops run`."""

from pathlib import Path

import numpy as np
import pytest
from model_files import one_op, with_metadata
from run_harness import PIXELS, SCORES, run_fixture, same  # noqa: F401

import vkops as vk
from vkops._cli import main
from vkops.testing import Quantized
from vkops.tflite._metadata import MAX_LABEL_BYTES

IMAGE = np.zeros((1, 6, 5, 3), np.float32)


def test_published_files(public_data):
    folder = public_data / "models"
    for name in ("mobilenet_v1_0.25_128_quant", "tf2_mobilenet_v2_1.0_224_ptq"):
        model = vk.tflite.load(folder / f"{name}.tflite")
        assert (len(model.labels), model.labels[286]) == (1001, "Egyptian cat")
        assert model.normalization == ((127.5,), (127.5,))
    selfie = vk.tflite.load(folder / "more" / "selfie_segmentation.tflite")
    assert (selfie.labels, selfie.normalization) == (["selfie"], ((0,), (255,)))
    bare = vk.tflite.load(folder / "pretrainedResnet.tflite")
    assert (bare.labels, bare.normalization) == (None, None)


def test_the_models_labels_are_used_unless_others_are_given(run):
    data = with_metadata(same(SCORES), "\ufeff1 cat\r\n2 猫\r\n\x1b[2J\r\n")
    assert vk.tflite.load(data).labels == ["1 cat", "2 猫", "\x1b[2J"]
    text = run(data, "scores.npy")
    assert "0.7000  1  2 猫\n  0.2000  2  \\x1b[2J" in text
    assert "labels from the model\n" in text
    Path("mine.txt").write_text("a\nb\nc")
    (report,) = run(data, "scores.npy --labels mine.txt --json")["runs"]
    assert report["outputs"][0]["top"][0]["label"] == "b"
    assert report["labels"] == {"source": "mine.txt"}
    assert "labels from" not in run(with_metadata(same(SCORES), "only\ntwo"), "scores.npy")


def test_the_models_normalization_is_for_images(run):
    data = with_metadata(same(IMAGE), mean=(1, 2, 3), std=(4,))
    assert "normalization from the model: mean 1,2,3, std 4" in run(
        data, "photo.png --output a.npy"
    )
    np.testing.assert_array_equal(np.load("a.npy")[0], (PIXELS - np.float32([1, 2, 3])) / 4)
    assert "from the options: mean 0, std 2" in run(data, "photo.png --std 2 --output b.npy")
    np.testing.assert_array_equal(np.load("b.npy")[0], PIXELS / 2)
    assert "normalization" not in run(data, "b.npy --output c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), np.load("b.npy"))
    run(same(IMAGE), "photo.png", fails="does not say how to normalize")


@pytest.mark.parametrize(
    ("std", "stored"), [(127.5, PIXELS), (255, (PIXELS - 127.5) / 255 * 128 + 128)]
)
def test_a_quantized_input_takes_pixels_where_that_is_the_normalization(run, std, stored):
    builder = same(Quantized(IMAGE.astype(np.uint8), vk.Quant(1 / 128, 128)))
    run(with_metadata(builder, mean=(127.5,), std=(std,)), "photo.png --output a.npy")
    np.testing.assert_array_equal(np.load("a.npy")[0], np.round(stored))


def test_damaged_metadata_stops_only_those_who_ask_for_it(run, capsys):
    sound = with_metadata(same(SCORES), "a\nb\nc")
    head, _, tail = sound.rpartition(b"labels.txt")
    for data, name, pattern in [
        (head + b"others.txt" + tail, "labels", "'labels.txt', are missing"),
        (with_metadata(same(SCORES), "a" * (MAX_LABEL_BYTES + 1)), "labels", "past the limit"),
        (with_metadata(same(SCORES), mean=(1,), std=(0,)), "normalization", "divides by 0"),
    ]:
        with pytest.raises(vk.ModelError, match=pattern):
            getattr(vk.tflite.load(data), name)
    Path("model.tflite").write_bytes(data)
    assert not main(["run", "model.tflite", "scores.npy"])
    assert "running without the model's normalization" in capsys.readouterr().err


def test_any_damage_is_a_model_error():
    sound, refused = with_metadata(one_op("NEG", [SCORES]), "a\nb", (1,), (2,)), 0
    start = sound.index(b"M001") - 4
    for place in [*range(start, start + 200), *range(sound.index(b"PK\3\4"), len(sound))]:
        try:
            model = vk.tflite.load(sound[:place] + b"\xf3" + sound[place + 1 :])
            _ = model.labels, model.normalization
        except vk.ModelError:
            refused += 1
    assert refused > 50
