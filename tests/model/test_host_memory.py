"""The host does not keep a model's weights, and still has them when it needs them again."""

import gc
import pickle
import tempfile
import tracemalloc

import numpy as np
import onnx
import pytest
from model_files import Const
from model_files import one_op as tflite_op
from onnx_files import floats, parsed

import vkops as vk

X, W = floats(1, 1024), floats(1024, 1024)


def saved_onnx(path, **options):
    text = "g (float[1, 1024] x) => (float[1, 1024] y) { y = MatMul(x, w) }"
    onnx.save(parsed(text, w=W), path, **options)
    return vk.onnx.load


def saved_apart(path):
    return saved_onnx(path, save_as_external_data=True)


def saved_tflite(path):
    path.write_bytes(tflite_op("FULLY_CONNECTED", [X, Const(W.T.copy()), None]).bytes())
    return vk.tflite.load


def assert_right(model):
    np.testing.assert_allclose(model(X)[0].numpy(), X @ W, atol=1e-3)


@pytest.mark.parametrize("save", [saved_onnx, saved_apart, saved_tflite])
def test_weights_leave_the_host_and_outlive_their_file(lavapipe, swiftshader, tmp_path, save):
    load = save(tmp_path / "model")
    assert_right(load(tmp_path / "model"))  # which imports all that is needed
    tracemalloc.start()
    try:
        assert_right(model := load(tmp_path / "model"))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < W.nbytes / 8
    finally:
        tracemalloc.stop()
    for each in tmp_path.iterdir():
        each.write_bytes(b"overwritten")
    with lavapipe:
        assert_right(model)
        assert_right(pickle.loads(pickle.dumps(model)))


def test_with_no_temporary_folder_they_stay_in_memory(lavapipe, tmp_path, monkeypatch):
    load = saved_onnx(tmp_path / "model")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert_right(load(tmp_path / "model"))
