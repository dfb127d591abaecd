"""`vkops run` on detectors, and its options for signatures and inner tensors."""

from pathlib import Path

import litert
import numpy as np
import pytest
from model_files import detector, one_op, with_metadata
from PIL import Image
from run_harness import SCORES, run_fixture, same  # noqa: F401

NOISE = np.random.default_rng(0).integers(0, 256, (1, 20, 15, 4), np.uint8)


def test_boxes_are_listed_in_any_order_of_outputs(run):
    builder, x = detector(from_image=True), np.float32(NOISE / 255)
    np.save("x.npy", x)
    boxes, classes, scores, _ = (y[0] for y in litert.invoke(litert.load(builder.bytes()), [x]))
    builder.graph.outputs.reverse()
    data = with_metadata(builder, "a\nb\nc\nunused\ntoo")
    found = run(data, "x.npy --min-score 0.98 --json")["runs"][0]["detections"]
    assert 0 < len(found) == np.sum(scores >= 0.98) < 25
    for each, box, index, score in zip(found, boxes, classes, scores, strict=False):
        assert (each["index"], each["label"], each["score"]) == (index, "abc"[int(index)], score)
        assert each["box"] == pytest.approx(box, abs=1e-6)
        assert [each["top"], each["right"]] == [
            round(max(box[0], 0) * 20),
            round(min(box[3], 1) * 15),
        ]
    Path("labels.txt").write_text("???\nx\ny\nz")
    lines = run(data, "x.npy --top 1 --labels labels.txt").splitlines()
    assert lines[-2].split() == ["score", "class", "label", "left", "top", "right", "bottom"]
    assert lines[-1].split()[2] == "xyz"[int(classes[0])]
    assert "no box has a score of 2 or more" in run(data, "x.npy --min-score 2")
    run(data, "x.npy --output out.png", fails="x.npy is an array; save .npz")
    run(same(SCORES), "scores.npy --min-score 0.5", fails="the model gives none")


def test_boxes_are_drawn_on_the_photo_at_its_own_size(run):
    photo = np.full((200, 400, 3), 250, np.uint8)
    Image.fromarray(photo).save("white.png")
    report = run(detector(from_image=True), "white.png --std 255 --top 1 --output out.png --json")
    (box,) = report["runs"][0]["detections"]
    with Image.open("out.png") as image:
        changed = (np.asarray(image) != photo).any(-1)
    row = box["bottom"] - 4
    assert np.flatnonzero(changed[row]).tolist() == [
        *(box["left"], box["left"] + 1, box["right"] - 1, box["right"])
    ]
    assert changed[box["top"] - 5].any()  # the caption


@pytest.mark.slow
def test_a_published_detector_needs_only_a_photo(run, public_data):
    folder = public_data / "models" / "more"
    data, photo = (folder / "traffic_model.tflite").read_bytes(), folder / "traffic_0001.bmp"
    (report,) = run(data, f"{photo} --json")["runs"]
    assert report["zeroed"] == ["raw_inputs/init_lstm_c", "raw_inputs/init_lstm_h"]
    interpreter = litert.load(data)
    states = [
        np.full(each["shape"], each["quantization"][1], each["dtype"])
        for each in interpreter.get_input_details()[1:]
    ]
    with Image.open(photo) as image:
        scores = litert.invoke(interpreter, [np.asarray(image)[None], *states])[2][0]
    assert [each["score"] for each in report["detections"]] == scores[scores >= 0.25].tolist() != []


def test_a_signature_or_an_inner_tensor(run):
    builder = one_op("NEG", [SCORES])
    builder.sign("minus", {"x": 0}, {"y": 1})
    builder.custom("Mine", [1], "float32")
    run(builder, "scores.npy", fails="['t1'] to stop before them, which here is --stop-at")
    assert "t1: float32 1x3, min -0.7" in run(builder, "scores.npy --stop-at t1")
    assert "y: float32 1x3" in run(builder, "scores.npy --signature minus --stop-at y")
    run(builder, "scores.npy --signature plus", fails="it has ['minus']")
