"""Files that `vk.onnx.load` refuses, and where it reads external data from."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_files import floats, parsed

import vkops as vk

HERE = Path(__file__).parent


def graph(ops, x="float[2] x", y="float[2] y"):
    return f"g ({x}) => ({y}) {{ {ops} }}"


def function(name, ops):
    return f'<domain: "own", opset_import: ["" : 21, "own" : 1]> {name} (x) => (y) {{ {ops} }}'


def doubling(levels):
    calls = (function(f"F{n}", f"t = own.F{n + 1}(x) y = own.F{n + 1}(t)") for n in range(levels))
    return graph("y = own.F0(x)") + "".join(calls) + function(f"F{levels}", "y = Neg(x)")


REFUSALS = {
    "a cycle": graph("a = Add(x, y) y = Neg(a)"),
    "'y' is written twice": graph("y = Neg(x) y = Abs(x)"),
    "'lost' that nothing makes": graph("y = Add(x, lost)"),
    "cannot have 1 operands": graph("y = Add(x)"),
    "no attribute 'alpha' of that type": graph("y = Elu<alpha = 1>(x)"),
    "lacks the attribute 'to'": graph("y = Cast(x)"),
    "opset 21, which has no op RMSNormalization": graph("y = RMSNormalization(x, x)"),
    "FLOAT8E5M2, which vkops lacks": graph("a = Cast<to = 19>(x) y = Cast<to = 1>(a)"),
    "'x' is of sequence type": graph("y = Identity(x)", x="seq(float[2]) x"),
    "past the limit of 1,073,741,824": graph("y = Neg(x)", x="float[1000, 1000, 1000] x"),
    r"\(Tile\).*past the limit": graph("n = Constant<value_ints = [999999999]>() y = Tile(x, n)"),
    r"op 0 \(Transpose\)": graph("y = Transpose<perm = [1, 0]>(x)"),
    "nested over 32 deep": graph("y = own.F(x)") + function("F", "y = own.F(x)"),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_refusal(reason):
    with pytest.raises(vk.ModelError, match=reason):
        vk.onnx.load(parsed(REFUSALS[reason]))


@pytest.mark.slow
def test_functions_that_unfold_too_far_are_refused():
    with pytest.raises(vk.ModelError, match="unfolds to over 131,072 ops"):
        vk.onnx.load(parsed(doubling(30)))


@pytest.mark.parametrize(("opset", "hint"), [(5, "version_converter"), (999, "upgrade")])
def test_an_opset_out_of_range_is_refused(opset, hint):
    with pytest.raises(vk.ModelError, match=f"opset.*{hint}"):
        vk.onnx.load(parsed(graph("y = Neg(x)"), opset))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "no graph"),
        (b"\x1c\0\0\0TFL3", "vk.tflite.load"),
        (b"version https://git-lfs", "git lfs pull"),
        (parsed(graph("y = Neg(x)")).SerializeToString()[:20], "cut short"),
    ],
)
def test_other_files_are_named(data, reason):
    with pytest.raises(vk.ModelError, match=reason):
        vk.onnx.load(data)


def test_an_endless_loop_ends(lavapipe, monkeypatch):
    monkeypatch.setattr("vkops._model.parts.MAX_ITERATIONS", 20)
    body = "b (int64 i, bool go, float[2] v) => (bool more, float[2] v) { more = Identity(go) }"
    model = vk.onnx.load(parsed(graph(f'y = Loop("", "", x) <body = {body}>')))
    with pytest.raises(vk.LimitError, match="loops took over"):
        model(floats(2))


def with_external_data(path, **fields):
    model = parsed(graph("y = Add(x, w)"), w=np.float32([0, 0]))
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in fields.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def folder(tmp_path):
    (inside := tmp_path / "model" / "data").mkdir(parents=True)
    for each in inside, tmp_path:
        np.float32([1, 2, 3]).tofile(each / "weights")
    (inside / "link").symlink_to(tmp_path / "weights")
    os.mkfifo(inside / "pipe")
    return inside.parent


def test_external_data_is_read_from_within_the_folder(folder, lavapipe):
    path = with_external_data(folder / "m.onnx", location="data/weights", offset=4)
    assert vk.onnx.load(path)([10.0, 20.0])[0].tolist() == [12, 23]
    with pytest.raises(vk.ModelError, match="load it by its path"):
        vk.onnx.load(path.read_bytes())


def test_a_cache_may_link_the_model_and_its_data_into_one_folder(folder, lavapipe):
    (snapshot := folder.parent / "snapshot").mkdir()
    (snapshot / "m.onnx").symlink_to(with_external_data(folder / "data" / "blob", location="w"))
    (snapshot / "w").symlink_to(folder / "data" / "weights")
    assert vk.onnx.load(snapshot / "m.onnx")([10.0, 20.0])[0].tolist() == [11, 22]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"location": "../weights"}, "leads out"),
        ({"location": "{outside}/weights"}, "leads out"),
        ({"location": "data/link"}, "leads out"),
        ({"location": "data/pipe"}, "put that file beside it"),
        ({"location": "lost"}, "put that file beside it"),
        ({"location": "data/weights", "offset": 8}, "cut short"),
        ({"location": "data/weights", "offset": -4}, "cut short"),
        ({"location": "data/weights", "length": 2**40}, "takes 8 bytes"),
        ({"location": "a\0b"}, "damaged"),
        ({}, "damaged"),
    ],
)
def test_bad_external_data_is_refused(folder, fields, reason):
    fields = {key: str(value).format(outside=folder.parent) for key, value in fields.items()}
    with pytest.raises(vk.ModelError, match=reason):
        vk.onnx.load(with_external_data(folder / "m.onnx", **fields))


@pytest.mark.parametrize("count", [500, pytest.param(5000, marks=pytest.mark.slow)])
def test_damaged_files_load_or_are_refused_quickly(count):
    command = [sys.executable, HERE / "onnx_damage.py", str(count), str(count)]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ran = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    loaded, refused = map(int, ran.stdout.split())
    assert loaded + refused == count
    assert min(loaded, refused) > count // 10
