"""`vkops run` on an .onnx file."""

import json
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from onnx_graphs import graph
from PIL import Image

from vkops._cli import main


@pytest.mark.parametrize("channels", ["3", "c"])
def test_photo_goes_in_channels_first(lavapipe, tmp_path, capsys, channels):
    ends = f"(float[n, {channels}, h, w] x) => (float[n, 3] y)"
    model = graph(ends, "g = GlobalAveragePool(x) y = Flatten(g)")
    onnx.save(model, path := tmp_path / "colour.onnx")
    Image.new("RGB", (6, 4), (10, 20, 30)).save(photo := tmp_path / "photo.png")
    command = ["run", str(path), str(photo), "--mean", "0", "--std", "10"]
    assert main([*command, "--output", str(tmp_path / "y.npy")]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), [[1, 2, 3]], rtol=1e-6)
    assert main([*command, "--signature", "serve"]) != 0
    assert "leave --signature out" in capsys.readouterr().err


@pytest.fixture
def run(lavapipe, tmp_path, capsys, monkeypatch):
    """Runs the command on a graph, and gives its report, or else its error."""
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (48, 32), (10, 20, 30)).save("photo.png")

    def command(model, line):
        onnx.save(model, "model.onnx")
        status = main(["run", "model.onnx", *line.split()])
        out, errors = capsys.readouterr()
        return errors if status else json.loads(out) if "--json" in line else out

    return command


def top(report):
    return [each["label"] for each in report["runs"][0]["outputs"][0]["top"]]


COLOURS = graph("(float[1, 3, 32, 48] x) => (float[1, 3, 1, 1] y)", "y = GlobalAveragePool(x)")
SUM = graph("(float[n] a, float[n] b) => (float[n] y)", "y = Sub(a, b)")


@pytest.mark.parametrize("order", ["0, 1, 2, 3", "0, 2, 3, 1"])
def test_a_segmentation_has_its_classes_first_or_last(run, order):
    gains = np.zeros((6, 3, 1, 1))
    gains[4] = 1
    body = f"c = Conv(x, w) y = Transpose<perm = [{order}]>(c)"
    model = graph("(float[1, 3, 32, 48] x) => (float[?, ?, ?, ?] y)", body, w=gains)
    Path("labels.txt").write_text("\n".join("abcdef"))
    assert top(run(model, "photo.png --std 1 --labels labels.txt --output mask.png --json")) == [
        "e"
    ]
    with Image.open("mask.png") as mask:
        assert mask.size == (48, 32)


def test_scores_may_have_axes_of_one_after_them(run):
    Path("labels.txt").write_text("red\ngreen\nblue")
    assert top(run(COLOURS, "photo.png --std 1 --labels labels.txt --json"))[0] == "blue"


def test_a_normalization_is_never_guessed(run):
    assert "does not say how to normalize an image; give --std 255" in run(COLOURS, "photo.png")
    config = {"do_normalize": True, "image_mean": [0, 0.1, 0.2], "image_std": [0.5] * 3}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    assert "preprocessor_config.json" in run(COLOURS, "photo.png --output y.npy")
    expected = (np.array([10, 20, 30]) / 255 - config["image_mean"]) * 2
    np.testing.assert_allclose(np.load("y.npy").ravel(), expected, 1e-5)
    Path("preprocessor_config.json").write_text("{")
    assert "preprocessor_config.json is damaged" in run(COLOURS, "photo.png")


def test_labels_must_fit_the_classes_of_an_argmax(run):
    model = graph(
        "(float[n, 3] x) => (int64[n] y)", "r = Relu(x) y = ArgMax<axis = 1, keepdims = 0>(r)"
    )
    np.save("x.npy", [[0.0, 2, 1]])
    Path("labels.txt").write_text("background\na\nb\nc")
    assert "has 4 labels, but the model has 3 classes" in run(model, "x.npy --labels labels.txt")


def test_bfloat16_is_saved_as_numbers(run):
    np.save("x.npy", [1.5, -2.0])
    run(graph("(float[2] x) => (bfloat16[2] y)", "y = Cast<to = 16>(x)"), "x.npy --output y.npy")
    assert np.load("y.npy").tolist() == [1.5, -2]


def test_without_inputs_it_describes_the_model(run):
    assert run(SUM, "").splitlines()[0].split() == ["input", "a", "float32", "?"]
    assert run(SUM, "--json")["ops"] == {"Sub": 1}
    assert "--repeat needs input files" in run(SUM, "--repeat 3")
    assert run(SUM, "--random --json")["runs"][0]["timing"]["runs"] == 20


@pytest.mark.parametrize("line", ["both.npz", "ordered.npz", "b=1.npy a=5.npy", "b=1.npy 5.npy"])
def test_inputs_by_name(run, line):
    np.savez("both.npz", b=[1.0], a=[5.0])
    np.savez("ordered.npz", [5.0], [1.0])
    for value in (1, 5):
        np.save(f"{value}.npy", [float(value)])
    run(SUM, f"{line} --output y.npy")
    assert np.load("y.npy").tolist() == [4]
    assert "names none of the inputs" in run(SUM, "c=1.npy 5.npy")


def test_sound_goes_in_and_out(run):
    samples = np.int16([[1000, 3000], [-8192, -8192], [0, 2]] * 5)
    with wave.open("in.wav", "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    for sizes, count in (("1, time", 15), ("1, 1, 20", 20)):
        run(
            graph(f"(float[{sizes}] x) => (float[{sizes}] y)", "y = Neg(x)"),
            "in.wav --output y.wav",
        )
        found, rate = soundfile.read("y.wav")
        assert (rate, len(found)) == (8000, count)
        assert found[:15].tolist() == (samples.mean(1) / -(2**15)).tolist()
    short = graph("(float[9] x) => (float[9] y)", "y = Neg(x)")
    assert "has 15 samples, and input 'x' takes 9" in run(short, "in.wav")
