"""Parameters and values that the package's node tests leave out, against ONNX Runtime."""

import hashlib

import numpy as np
import onnx
import pytest
from onnx_files import assert_as_runtime, floats, one_op, parsed

import vkops as vk

F, H = np.float32, np.float16
cases = pytest.mark.parametrize
pytestmark = pytest.mark.usefixtures("lavapipe")
WAYS = "asymmetric half_pixel pytorch_half_pixel align_corners half_pixel_symmetric".split()


@cases("way", WAYS)
@cases("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_nearest_picks_the_same_elements(way, rounding):
    x, options = np.arange(60, dtype=F), {"coordinate_transformation_mode": way}
    for scale in (0.2, 0.3, 0.6, 0.7, 1.1, 1.2, 2.6):
        assert_as_runtime(
            one_op("Resize", [x], [None, F([scale])], nearest_mode=rounding, **options), x
        )
    for size in (1, 7, 14, 25, 45, 82, 100):
        weights = [None, None, np.array([size])]
        assert_as_runtime(one_op("Resize", [x], weights, nearest_mode=rounding, **options), x)


def test_nearest_of_opset_10_rounds_up_as_it_shrinks():
    x = F([[1, 2, 3, 4], [5, 6, 7, 8]])
    assert vk.onnx.load(one_op("Resize", [x], [F([0.6, 0.6])], opset=10))(x)[0].tolist() == [[1, 3]]
    assert_as_runtime(one_op("Resize", [x], [F([1.7, 0.8])], opset=10), x)


@cases("mode", ["nearest", "linear"])
@cases(("batch", "scale"), [(0, 2), (1, 0.1)])
def test_resizing_to_nothing(mode, batch, scale):
    x = floats(batch, 2, 4, 4)
    assert_as_runtime(one_op("Resize", [x], [None, F([1, 1, scale, 2])], mode=mode), x)


@cases(
    ("op", "inputs", "expected"),
    [
        ("ReduceMean", [np.int32([2e9, 2e9])], [2_000_000_000]),
        ("ReduceMean", [np.int64([2**63 - 1, 2**63 - 3])], [2**63 - 2]),
        ("ReduceMean", [np.int64([-(2**63), -(2**63) + 1])], [-(2**63) + 1]),
        ("ReduceL2", [np.int32([2**30 + 1, 0])], [2**30 + 1]),
        ("Pow", [np.int64([3, 7]), F([20, 18])], [3**20, 7**18]),
        ("Pow", [F([-1, -2]), np.int64([16777217, 3])], [-1, -8]),
        ("Pow", [np.int32([2, -1, -3]), np.int64([-1, -3, 3])], [0, -1, -27]),
        ("MatMul", [np.int64([[2**40, 1]]), np.int64([[3], [4]])], [[3 * 2**40 + 4]]),
    ],
)
def test_integers_are_exact(op, inputs, expected):
    for model, given in ((one_op(op, inputs), inputs), (one_op(op, [], inputs), [])):
        assert vk.onnx.load(model)(*given)[0].tolist() == expected


def test_float16_does_not_overflow_between_ops():
    text = """g (float16[4] x) => (float16[4] y) { m = ReduceMean(x) d = Sub(x, m) s = Mul(d, d)
        v = ReduceMean(s) u = Mul(v, one) e = Add(u, tiny) r = Sqrt(e) y = Div(d, r) }"""
    (y,) = vk.onnx.load(parsed(text, one=H(1), tiny=H(1e-5)))(H([800, -800, 0, 0]))
    assert (y.dtype, y.tolist()) == (H, H([2**0.5, -(2**0.5), 0, 0]).tolist())
    a, b = np.full((1, 4), 160, H), np.full((4, 1), 160, H)
    assert vk.onnx.load(one_op("Gemm", [a, b], alpha=0.01))(a, b)[0].item() == 1024
    text = """g (float16[1, 4] a, float16[4, 1] b) => (float16[1, 1] y)
        { p = MatMul(a, b) y = Div(p, n) }"""
    assert vk.onnx.load(parsed(text, n=H(100)))(a, b)[0].item() == 1024


@cases(
    ("op", "inputs", "error"),
    [
        ("Gather", [F([1, 2]), np.array([2])], "out of range"),
        ("Gather", [F([1, 2]), np.array(-3)], "out of range"),
        ("GatherElements", [F([1, 2]), np.array([2])], "out of range"),
        ("GatherND", [F([1, 2]), np.array([[2]])], "out of range"),
        ("Div", [np.int32([1, 2]), np.int32([1, 0])], "divided by zero"),
        ("Mod", [np.uint8([1]), np.uint8([0])], "divided by zero"),
    ],
)
@cases("given", [0, 1, 2])
def test_what_has_no_value_is_an_error(op, inputs, error, given):
    with pytest.raises(vk.VkopsError, match=error):
        vk.onnx.load(one_op(op, inputs[:given], inputs[given:]))(*inputs[:given])[0].numpy()


def test_external_data_must_match_its_checksum(tmp_path):
    model, path = one_op("Add", [F([0, 0])], [F([1, 2])]), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    checksum = hashlib.sha1((tmp_path / "data").read_bytes()).hexdigest()
    model.graph.initializer[0].external_data.add(key="checksum", value=checksum)
    onnx.save(model, path)
    assert vk.onnx.load(path)([1, 1])[0].tolist() == [2, 3]
    (tmp_path / "data").write_bytes(F([1, 3]).tobytes())
    with pytest.raises(vk.ModelError, match="fails the model's checksum"):
        vk.onnx.load(path)


@cases(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_an_empty_sequence_ends_in_zeros(op, gates):
    x, states = floats(3, 2, 4), [floats(1, 2, 5)] * (1 + (op == "LSTM"))
    weights = [floats(1, gates * 5, 4), floats(1, gates * 5, 5), None, np.int32([0, 2]), *states]
    assert_as_runtime(one_op(op, [x], weights, results=1 + len(states), hidden_size=5), x)


def test_a_batch_norm_with_values_for_each_element():
    x, each = floats(2, 3, 4, 5), floats(3, 4, 5)
    weights = [each, each * 2, each * 3, each * each]
    assert_as_runtime(one_op("BatchNormalization", [x], weights, opset=7, spatial=0), x)


def test_a_call_checks_the_sizes_that_the_file_fixes():
    text = "g (float[n, 3, 2, 2] x) => (float[n, 12] y) { y = Reshape(x, shape) }"
    model = vk.onnx.load(parsed(text, shape=[-1, 12]))
    assert model(floats(5, 3, 2, 2))[0].shape == (5, 12)
    with pytest.raises(
        vk.ShapeError, match=r"shape \(\?, 3, 2, 2\), not \(1, 2, 2, 3\).*transpose"
    ):
        model(floats(1, 2, 2, 3))
    with pytest.raises(vk.ShapeError, match=r"not \(1, 3, 4, 2\)$"):
        model(floats(1, 3, 4, 2))


def test_an_input_with_an_initializer_can_be_given_by_name():
    text = "g (float[2] gain, float[2] x) => (float[2] y) { y = Mul(x, gain) }"
    model = vk.onnx.load(parsed(text, gain=F([2, 3])))
    assert list(model.inputs) == ["x"]
    assert model([1, 1], gain=[5, 7])[0].tolist() == [5, 7]
    assert model({"x": [1, 2], "gain": [1, 4]})[0].tolist() == [1, 8]
    assert model([1, 1])[0].tolist() == [2, 3]
    assert len(model.explain([1, 1], gain=[5, 7])) == 1
