"""`vkops run`, on models and files that the tests make."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from model_files import classifier, like, one_op
from PIL import Image

import vkops as vk
from vkops._bench.models import CASES
from vkops._cli import main
from vkops.testing import Quantized, assert_matches

cases = pytest.mark.parametrize
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
SCORES = np.float32([[0.1, 0.7, 0.2]])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, lavapipe):
    """Runs the command on a model, in a folder that holds a photo and some scores."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("photo.png")
    np.save("scores.npy", SCORES)

    def command(builder, line, fails=None):
        Path("model.tflite").write_bytes(builder if isinstance(builder, bytes) else builder.bytes())
        try:
            status = main(["run", "model.tflite", *line.split()])
        except SystemExit as stop:
            status = stop.code
        out, errors = capsys.readouterr()
        if fails is None:
            assert (status, errors) == (0, "")
        else:
            assert status
            (message,) = errors.splitlines()
            assert fails in message
        return json.loads(out) if "--json" in line else out

    return command


def same(x):
    """A model that gives back what it is fed."""
    return one_op("TRANSPOSE", [x, list(range(len(x.shape)))])


def image_model(dtype, shape=(1, 6, 5, 3), quant=None):
    x = np.zeros(shape, dtype)
    return same(x if quant is None else Quantized(x, quant))


def test_it_names_a_cat(run, public_data):
    models = public_data / "models"
    data = (models / "tf2_mobilenet_v2_1.0_224_ptq.tflite").read_bytes()
    out = run(data, f"{models}/chelsea.png --labels {models}/imagenet_labels.txt --top 1")
    assert out.endswith(" cat\n")


@cases(
    ("dtype", "quant", "options", "expected"),
    [
        ("uint8", vk.Quant(0.1), "", PIXELS),
        ("int8", vk.Quant(0.1), "", PIXELS - 128.0),
        ("float32", None, "", PIXELS / 127.5 - 1),
        ("float32", None, "--std 255", PIXELS / 255),
        ("float32", None, "--mean 1,2,3 --std 2", (PIXELS - [1, 2, 3]) / 2),
        ("int8", vk.Quant(0.5, -100), "--std 2", np.minimum(PIXELS - 100.0, 127)),
    ],
)
def test_pixels_are_scaled(run, dtype, quant, options, expected):
    run(image_model(dtype, quant=quant), f"photo.png --output out.npy {options}")
    assert_matches(np.load("out.npy"), expected[None].astype(dtype), atol=1e-6)


@cases(
    ("stored", "options", "fed"),
    [
        ((1, 9, 7, 1), "", (1, 9, 7, 1)),
        ((2, 3, 9, 7), "", (2, 3, 9, 7)),
        ((1, 9, 7), "", (1, 9, 7)),
        ((9, 7, 4), "", (9, 7, 4)),
        ((1, 1, 1, 3), "", (1, 6, 5, 3)),
        ((1, 1, 1, 3), "--size 4x12", (1, 4, 12, 3)),
    ],
)
def test_images_take_the_models_shape(run, stored, options, fed):
    report = run(image_model("uint8", stored), f"photo.png --json {options}")
    assert report["runs"][0]["outputs"][0]["shape"] == list(fed)


@cases(
    ("dtype", "shape", "options"),
    [
        ("uint8", (1, 6, 5, 3), ""),
        ("int8", (1, 3, 6, 5), ""),
        ("float32", (6, 5, 3), "--mean 9 --std 50"),
    ],
)
def test_an_image_survives_the_round_trip(run, dtype, shape, options):
    run(image_model(dtype, shape), f"photo.png --output out.png {options}")
    with Image.open("out.png") as image:
        assert_matches(np.asarray(image), PIXELS)


def test_a_float_image_is_stretched(run):
    np.save("mask.npy", np.float32([[[[-2], [0]], [[8], [np.nan]]]]))
    run(image_model("float32", (1, 2, 2, 1)), "mask.npy --output out.png")
    with Image.open("out.png") as image:
        assert np.asarray(image).tolist() == [[0, 51], [255, 51]]


def test_a_class_map_is_counted_and_coloured(run):
    np.save("map.npy", np.eye(5, dtype=np.float32)[np.int32([[[0, 4, 4, 4, 2]] * 6])])
    Path("labels.txt").write_text("a\nb\nc\nd\ne\n")
    x = np.load("map.npy")
    for model in (same(x), one_op("ARG_MAX", [x, 3], "int64", output_type="INT64")):
        out = run(model, "map.npy --labels labels.txt --output out.png")
        assert out.splitlines()[2].split() == ["60.0%", "4", "e"]
        with Image.open("out.png") as image:
            assert len(image.getcolors()) == 3


@cases("array", [SCORES[0], SCORES.astype(">f8"), np.asfortranarray(SCORES)])
def test_arrays_as_people_save_them(run, array):
    np.save("x.npy", array)
    run(same(SCORES), "x.npy --output OUT.NPY")
    assert_matches(np.load("OUT.NPY"), SCORES)


def test_real_values(run):
    model = image_model("int8", (1, 3), vk.Quant(0.25, 3))
    run(model, "scores.npy", fails="pass --real")
    run(model, "scores.npy --real --output out.npy")
    assert np.load("out.npy").tolist() == [[0, 0.75, 0.25]]


def test_several_inputs_and_outputs(run):
    run(one_op("ADD", [SCORES, SCORES]), "scores.npy scores.npy --output sum.npy")
    assert_matches(np.load("sum.npy"), 2 * SCORES)
    run(one_op("ADD", [SCORES, SCORES]), "scores.npy", fails="each of its inputs, ['t0', 't1']")
    top = one_op("TOPK_V2", [SCORES, 2], like(SCORES), "int32")
    run(top, "scores.npy --output top.npy")
    run(top, "scores.npy --output top.npz")
    with np.load("top.npz") as both:
        assert both["arr_1"].tolist() == np.load("top.1.npy").tolist() == [[1, 2]]
    assert len(run(top, "scores.npy scores.npy --json")["runs"]) == 2
    run(top, "scores.npy scores.npy --output x.npy", fails="saves one run")


@cases(
    "text",
    [
        "ant\nbée\ncat",
        "\ufeffant \r\n\r\nbée\r\ncat\r\n\r\n",
        "ant\rbée\rcat\r",
        "\nbée\ncat\n",
        "0 ant\n1  bée\n",
        "2: cat\n1: bée\n",
    ],
)
def test_labels_as_people_save_them(run, text):
    Path("labels.txt").write_bytes(text.encode())
    (report,) = run(same(SCORES), "scores.npy --labels labels.txt --top 1 --json")["runs"]
    assert report["outputs"][0]["top"] == [
        {"index": 1, "label": "bée", "score": float(SCORES[0, 1])}
    ]


@cases(
    ("data", "message"),
    [
        (b"bee\ncat\n", "2 labels, but the model has 3 classes; if class 0 is the background"),
        (b"name\nant\nbee\ncat\n", "if the first line, 'name', is no class"),
        (b"", "0 labels"),
        ("a\nb\nc".encode("utf-16"), "not UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_labels_that_do_not_fit(run, data, message):
    Path("labels.txt").write_bytes(data)
    run(same(SCORES), "scores.npy --labels labels.txt", fails=message)


def test_names_print_as_plain_text(run):
    Path("labels.txt").write_text("a\n\x1b[2Jb\nc\n")
    model = same(SCORES)
    model.graph.tensors[-1].name = "\x1b]0;title\x07\n"
    out = run(model, "scores.npy --labels labels.txt")
    assert out.replace("\n", "").isprintable()
    assert r"\x1b[2Jb" in out
    assert r"\x1b]0;title\x07\n" in out


def test_names_that_the_terminal_cannot_encode(run, monkeypatch):
    Path("labels.txt").write_text("a\nb\xe9e\xa0b\nc\n", encoding="utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    run(same(SCORES), "scores.npy --labels labels.txt")
    assert rb"b\xe9e b" in terminal.buffer.getvalue()


def test_timing_and_profile(run):
    (report,) = run(classifier(), "photo.png --repeat 3 --profile --json")["runs"]
    assert 0 < report["timing"]["best_seconds"] <= report["timing"]["median_seconds"]
    assert all(dispatch["seconds"] > 0 for dispatch in report["profile"])
    out = run(classifier(), "photo.png --repeat 3 --profile")
    assert "median of 3" in out
    assert f"{len(report['profile'])} dispatches" in out


@cases(
    ("line", "message"),
    [
        ("absent.png", "No such file"),
        ("model.tflite", "not an image"),
        ("scores.npy", "holds float32, but the model takes uint8"),
        ("cut.npy", "truncated"),
        ("text.npy", "not one NumPy array"),
        ("objects.npy", "not numbers"),
        ("large.npy", "300 does not fit uint8"),
        ("flat.npy", "has a shape like (1, 8, 8, 3)"),
        ("photo.png --mean 1,2", "--mean has 2 numbers"),
        ("photo.png --std 0", "must not be 0"),
        ("photo.png --std nan", "not a number"),
        ("photo.png --size 0", "not a size"),
        ("photo.png --output out.png", "is no image"),
        ("photo.png --output absent/out.npy", "No such file"),
    ],
)
def test_failures_take_one_line(run, line, message):
    Path("cut.npy").write_bytes(Path("scores.npy").read_bytes()[:-1])
    Path("text.npy").write_text("1 2 3")
    np.save("objects.npy", np.array([{}]))
    np.save("large.npy", np.full((1, 8, 8, 3), 300))
    np.save("flat.npy", np.zeros(192, np.uint8))
    run(classifier(), line, fails=message)


def test_models_that_do_not_fit(run):
    Path("labels.txt").write_text("a\n")
    run(b"not a model", "photo.png", fails="model.tflite: this is not a .tflite model")
    run(same(SCORES), "photo.png", fails="no image's; pass a .npy file")
    run(image_model("uint8", (6, 5, 3)), "photo.png --labels labels.txt", fails="fits no output")


def test_the_benchmark_is_mobilenet_v2(lavapipe):
    workload = CASES[0].build(2**20, np.random.default_rng(0))
    assert round(workload.operations / 2e6) == 301  # million multiply-adds
    scores = workload.function(*workload.operands)
    assert len(np.unique(scores)) > 3
    assert_matches(scores, workload.reference(*workload.operands))
