"""Loading and calling models: arguments, shapes, devices and shape arithmetic."""

import gc
import pickle
import re
import subprocess
import sys
import weakref
from pathlib import Path

import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from model_files import Builder, classifier, one_op

import vkops as vk
from vkops._compiler.tracer import Tracer
from vkops.testing import assert_matches
from vkops.tflite._builtins import BUILTINS

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(scope="module")
def small():
    """A model's bytes, an input, and the output that LiteRT gives."""
    builder = classifier()
    data = builder.bytes()
    return data, builder.feeds[0], litert.invoke(litert.load(data), builder.feeds)[0]


def test_a_network_matches_litert(device):
    (scores,) = classifier().agree()
    assert scores.device is device
    assert scores.quant == vk.Quant(1 / 256, -128)


def test_a_released_pickle_opens_for_ever():
    # Never make this file again: it stands for users' files.
    model = pickle.loads(Path(__file__).with_name("released_model.pickle").read_bytes())
    assert type(model) is vk.tflite.Model
    assert model([1, 2, 3])[0].tolist() == [11, 22, 33]


def test_sources(small, tmp_path):
    data, x, expected = small
    path = tmp_path / "model.tflite"
    path.write_bytes(data)
    changing = bytearray(data)
    models = [vk.tflite.load(each) for each in (path, str(path), changing, memoryview(data))]
    changing[:] = bytes(len(data))
    for model in (*models, pickle.loads(pickle.dumps(models[0]))):
        assert model.inputs == {"t0": vk.Spec((1, 8, 8, 3), "uint8", vk.Quant(1 / 128, 128))}
        assert_matches(model(x)[0].numpy(), expected)
    with pytest.raises(FileNotFoundError):
        vk.tflite.load(tmp_path / "absent.tflite")
    with pytest.raises(vk.ArgumentError, match="path or bytes, not int"):
        vk.tflite.load(0)
    with pytest.raises(vk.ArgumentError, match=r"one of vk\.devices"):
        vk.tflite.load(data, device="gpu")


def test_kinds_of_argument(small):
    data, x, expected = small
    model = vk.tflite.load(data)
    quantized = vk.asarray(x, quant=model.inputs["t0"].quant)
    for argument in (x.tolist(), np.asfortranarray(x), vk.asarray(x), quantized):
        assert_matches(model(argument)[0].numpy(), expected)
    negate = vk.tflite.load(one_op("NEG", [X]).bytes())
    assert_matches(negate(X.astype(np.float64))[0], -X)


def test_bad_arguments(small):
    data, x, _ = small
    model = vk.tflite.load(data)
    for error, pattern, arguments in [
        (vk.ArgumentError, r"\['t0'\], but got 2", (x, x)),
        (vk.DTypeError, "is uint8, not float64; convert it with vk.quantize", (x / 2,)),
        (vk.DTypeError, "300 does not fit uint8", ([[[[300] * 3]]],)),
        (vk.DTypeError, "cannot make a tensor from str", ("cat.png",)),
        (vk.ShapeError, "add the batch axis", (x[0],)),
        (vk.ShapeError, r"op 2 \(CONV_2D\).*2 channels", (x[..., :2],)),
        (vk.QuantError, "vk.requantize", (vk.asarray(x, quant=vk.Quant(1)),)),
    ]:
        with pytest.raises(error, match=pattern):
            model(*arguments)


def test_other_sizes(small):
    x = np.random.default_rng(1).integers(0, 256, (3, 5, 11, 3), np.uint8)
    interpreter = litert.load(small[0])
    interpreter.resize_tensor_input(0, x.shape)
    interpreter.allocate_tensors()
    model = vk.tflite.load(small[0])
    earlier = model(small[1])[0]
    assert_matches(model(x)[0].numpy(), litert.invoke(interpreter, [x])[0])
    assert_matches(earlier.numpy(), small[2])


def test_a_placeholder_shape_need_not_fit_the_ops():
    builder = one_op(
        "MAX_POOL_2D", [X[:1, :1, :1, None]], filter_height=2, filter_width=2, padding="VALID"
    )
    with pytest.raises(vk.ModelError, match="window"):
        vk.tflite.load(builder.bytes())
    builder.graph.tensors[0].shapeSignature = [1, -1, -1, 1]
    assert vk.tflite.load(builder.bytes())(X[:1, :2, :, None])[0].tolist() == [[[[5], [6], [7]]]]


def test_devices(small, swiftshader, lavapipe):
    data, x, expected = small
    anywhere, pinned = vk.tflite.load(data), vk.tflite.load(data, device=swiftshader)
    there = vk.asarray(x, device=swiftshader)
    for (result,), device in [
        (anywhere(x), lavapipe),
        (anywhere(there), swiftshader),
        (pinned(x), swiftshader),
    ]:
        assert result.device is device
        assert_matches(result.numpy(), expected)
    with pytest.raises(vk.ArgumentError, match="to_device"):
        pinned(vk.asarray(x))


def test_a_model_is_a_function_of_ops(small):
    data, x, expected = small
    model = vk.tflite.load(data)
    assert vk.validate(model, vk.Spec((4, 9, 9, 3), "uint8")).output[0].shape == (4, 5)
    assert vk.compile(lambda x: vk.argmax(model(x)[0]))(x).item() == expected.argmax()
    assert_matches(model(x)[0].numpy(), expected)


def test_a_model_is_freed_without_the_garbage_collector(small):
    model = vk.tflite.load(small[0])
    model(small[1])
    gc.disable()
    try:
        compiled = weakref.ref(model._compiled_parts(small[1])[0][0])
        del model
        assert compiled() is None
    finally:
        gc.enable()


def flattening():
    """What converters write for a flatten and a resize by 1.5, when the sizes are left open."""
    b = Builder()
    x = b.input(X[..., None])
    shape = b.op("SHAPE", [x], "int32", out_type=schema.TensorType.INT32)
    sides = b.op("STRIDED_SLICE", [shape, *map(b.constant, ([1], [3], [1]))], "int32")
    size = b.op("MUL", [b.op("CAST", [sides], "float32"), b.constant(1.5)], "float32")
    size = b.op("CAST", [size], "int32")
    x = b.op("RESIZE_NEAREST_NEIGHBOR", [x, size], "float32")
    batch = b.op("GATHER", [shape, b.constant(0)], "int32")
    count = b.op("REDUCE_PROD", [size, b.constant([0])], "int32")
    x = b.op("RESHAPE", [x, b.op("PACK", [batch, count], "int32", values_count=2)], "float32")
    b.graph.outputs.append(size)
    return b


def test_shape_arithmetic_makes_no_dispatch():
    builder = flattening()
    builder.agree()
    model = vk.tflite.load(builder.bytes())
    flat, size = model(np.ones((5, 2, 7, 1), np.float32))
    assert (flat.shape, size.tolist()) == ((5, 30), [3, 10])
    assert len(model.explain(*builder.feeds)) == 1


def test_constants_are_folded_and_dead_ops_dropped():
    b = Builder()
    x = b.input(X)
    b.op("TRANSPOSE", [x, b.constant([2, 1, 0])], "float32")
    w = b.op("DEQUANTIZE", [b.constant(X.T.astype(np.float16))], "float32")
    b.op("ADD", [x, b.op("TRANSPOSE", [w, b.constant([2, 1, 0])], "float32")], "float32")
    b.agree()
    assert len(vk.tflite.load(b.bytes()).explain(X)) == 1


def test_outputs_may_repeat_and_names_may_clash():
    builder = one_op("NEG", [X])
    builder.graph.outputs = [1, 0, 1]
    for tensor in builder.graph.tensors:
        tensor.name = "x"
    model = vk.tflite.load(builder.bytes())
    assert list(model.outputs) == ["x", "x:1", "x:2"]
    assert_matches(model(X), [-X, X, -X])


def test_ops_may_be_listed_out_of_order(small):
    builder = classifier()
    builder.graph.operators.reverse()
    assert_matches(vk.tflite.load(builder.bytes())(small[1])[0].numpy(), small[2])


def test_data_may_follow_the_tables():
    builder = one_op("ADD", [X, X.tolist()])
    buffer = builder.model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 4096, X.nbytes
    data = builder.bytes().ljust(4096, b"\0") + X.tobytes()
    assert_matches(vk.tflite.load(data)(X)[0], 2 * X)
    with pytest.raises(vk.ModelError, match="truncated"):
        vk.tflite.load(data[:-1])


def test_loading_needs_the_extra_but_no_device_and_no_litert(small):
    script = """if True:
        import os, sys
        os.environ["VKOPS_DEVICE"] = "no such device"
        sys.modules["tflite"] = sys.modules["ai_edge_litert"] = None
        import vkops as vk
        data = sys.stdin.buffer.read()
        try:
            vk.tflite.load(data)
        except ImportError as error:
            print(error)
        del sys.modules["tflite"]
        print(vk.tflite.load(data))
    """
    root = Path(vk.__file__).parents[1]
    ran = subprocess.run(
        [sys.executable, "-c", script], input=small[0], capture_output=True, cwd=root
    )
    assert b'pip install "vkops[tflite]"' in ran.stdout
    assert b"Model(inputs={'t0'" in ran.stdout


def test_every_builtin_is_in_the_manual_and_in_a_test():
    manual = (Path(__file__).parents[2] / "docs" / "tflite.md").read_text()
    table = manual.split("## Builtin ops")[1].split("\n#")[0]
    rows = "".join(line for line in table.splitlines() if line.startswith("|"))
    assert set(re.findall(r"\b[A-Z][A-Z0-9_]+\b", rows)) == set(BUILTINS)
    folder = Path(__file__).parent
    sources = [folder.parent / "model_files.py", *folder.glob("test_builtins_*.py")]
    tests = "".join(path.read_text() for path in sources)
    assert [name for name in BUILTINS if f'"{name}"' not in tests] == []


def test_each_layer_is_labelled_while_it_is_traced(small, lavapipe, monkeypatch):
    data, x, _ = small
    heard, record = [], Tracer.record

    def listening(*arguments):
        heard.append(arguments[0].label or "")
        return record(*arguments)

    monkeypatch.setattr(Tracer, "record", listening)
    vk.tflite.load(data).explain(x)
    layers = [label for label in dict.fromkeys(heard) if label.startswith("op ")]
    builtins = "QUANTIZE PAD CONV_2D DEPTHWISE_CONV_2D ADD MEAN RESHAPE FULLY_CONNECTED SOFTMAX"
    named = [f"op {index} ({name})" for index, name in enumerate(builtins.split())]
    assert layers == [each for each in named if "RESHAPE" not in each]  # which is only a view
