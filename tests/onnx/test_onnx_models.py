"""Whole .onnx models: shapes, control flow, functions, and the arguments of `load`."""

import pickle

import numpy as np
import onnx
import pytest
from onnx_files import assert_as_runtime, floats, parsed

import vkops as vk

pytestmark = pytest.mark.usefixtures("lavapipe")

HEADS = """g (float[batch, tokens, 6] x) => (float[batch, 2, tokens, 3] y, int64[] count) {
    shape = Shape(x)
    front = Slice(shape, zero, two)
    width = Gather(shape, two)
    size = Div(width, two)
    heads = Concat<axis = 0>(front, two, size)
    split = Reshape(x, heads)
    y = Transpose<perm = [0, 2, 1, 3]>(split)
    count = ReduceProd<keepdims = 0>(shape)
}"""
LAYERS = """g (float[N, 4] x, float[N, 3] shift) => (float[N, 3] y) {
    product = MatMul(x, w)
    moved = Add(product, shift)
    y = Relu(moved)
}"""
STRANGE = """g (float[2] x) => (float[2] y) {
    early = Neg(x)
    scaled = own.Scale<by = 3.0, unit = "m">(early)
    y = own.Other(scaled)
}"""


def layers():
    return parsed(LAYERS, w=floats(4, 3))


def test_symbolic_sizes_are_worked_out_on_the_host():
    file = parsed(HEADS, zero=[0], two=[2])
    model = vk.onnx.load(file)
    assert model.inputs == {"x": vk.Spec((1, 1, 6), "float32")}
    assert model.outputs == {"y": vk.Spec((1, 2, 1, 3), "float32"), "count": vk.Spec((), "int64")}
    for x in floats(2, 5, 6), floats(3, 4, 6):
        assert_as_runtime(file, x, loaded=model)
        assert len(model.explain(x)) == 1


def test_a_model_loads_whose_ops_refuse_sizes_of_one():
    file = parsed("g (float[N] x) => (float[3] v, int64[3] i) { v, i = TopK(x, k) }", k=[3])
    assert_as_runtime(file, floats(5))


def test_an_input_without_a_shape_takes_any_rank():
    model = vk.onnx.load(parsed("g (float[] x) => (float[] y) { y = Neg(x) }"))
    assert [model(x)[0].tolist() for x in ([1.0], [[2.0]])] == [[-1], [[-2]]]


def test_float64_inside_a_model():
    text = (
        "g (float[2] x) => (float[2] y) { d = Cast<to = 11>(x) e = Mul(d, w) y = Cast<to = 1>(e) }"
    )
    assert_as_runtime(parsed(text, w=np.float64([0.1, 3])), floats(2))


def test_a_branch_may_depend_on_values_and_read_the_enclosing_graph():
    file = parsed(
        """g (float[3] x) => (float[?] y) {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        y = If(positive) <
            then_branch = a () => (float[3] same) { same = Mul(x, total) },
            else_branch = b () => (float[6] both) { both = Concat<axis = 0>(x, x) }>
    }""",
        zero=np.float32(0),
    )
    model = vk.onnx.load(file)
    for sign in 1, -1, 1:
        assert_as_runtime(file, np.float32([1, 2, 3]) * sign, loaded=model)


@pytest.mark.parametrize(("rounds", "start"), [(100, 1), (3, 1), (0, 1), (100, 60)])
def test_a_loop_stops_by_count_or_by_value(rounds, start):
    file = parsed(
        """g (int64 rounds, float[1] x) => (float[1] last, float[?, 1] all, int64[?] at) {
        last, all, at = Loop(rounds, yes, x) <body = b (int64 i, bool go, float[1] v)
            => (bool more, float[1] next, float[1] seen, int64 place) {
                next = Add(v, v)
                more = Less(next, limit)
                seen = Identity(v)
                place = Identity(i)
            }>
    }""",
        yes=True,
        limit=np.float32(50),
    )
    assert_as_runtime(file, np.int64(rounds), np.float32([start]))


def test_a_scan_follows_its_axes_and_directions():
    file = parsed("""g (float[2] first, float[2, 3] x) => (float[2] last, float[2, 3] all) {
        last, all = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1],
            scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2] s, float[2] v) => (float[2] t, float[2] u) {
                t = Add(s, v)
                u = Neg(t)
            }>
    }""")
    assert_as_runtime(file, floats(2), floats(2, 3))


@pytest.mark.parametrize("bound", ["SequenceLength(rows)", "Cast<to = 7>(total)"])
def test_a_loop_carries_a_sequence(bound):
    file = parsed(
        f"""g (float[N, 2] x, float total) => (float[?, 2] y, float[?, 2] z) {{
        rows = SplitToSequence<keepdims = 0>(x)
        count = {bound}
        none = SequenceEmpty()
        all = Loop(count, yes, none) <body = b (int64 i, bool go, seq(float[2]) some)
            => (bool again, seq(float[2]) more) {{
                row = SequenceAt(rows, i)
                more = SequenceInsert(some, row, zero)
                top = ReduceMax<keepdims = 0>(row)
                again = Less(top, limit)
            }}>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
        pairs = SplitToSequence(x, two)
        fewer = SequenceErase(pairs, zero)
        scaled = SequenceMap(fewer, total) <body = m (float[?, 2] a, float k) => (float[?, 2] c) {{
            c = Mul(a, k)
        }}>
        z = ConcatFromSequence<axis = 0>(scaled)
    }}""",
        yes=True,
        zero=0,
        two=2,
        limit=np.float32(6),
    )
    assert_as_runtime(file, np.arange(10, dtype=np.float32).reshape(5, 2), np.float32(2))


def test_a_size_may_depend_on_values():
    file = parsed(
        """g (float[N] x) => (float[?] y) {
        places = NonZero(x)
        count = Shape<start = 1>(places)
        y = Expand(one, count)
    }""",
        one=np.float32(1),
    )
    model = vk.onnx.load(file)
    for x in [0, 1, 2], [0, 0, 5]:
        assert_as_runtime(file, np.float32(x), loaded=model)


def test_the_files_functions_nest_and_take_attributes():
    file = parsed(
        """g (float[4] x) => (float[4] y, float[4] z) {
        y = own.Twice<slope = 0.5>(x)
        z = own.Once(y)
    }
    <domain: "own", opset_import: ["" : 21, "own" : 1]>
    Twice <slope> (x) => (y) { t = own.Once<a = @slope>(x) y = own.Once<a = @slope>(t) }
    <domain: "own", opset_import: ["" : 21]>
    Once <a: float = 3.0> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }""".replace(
            "<a = ", "<a: float = "
        )
    )
    y, z = vk.onnx.load(file)([-8.0, -4, 0, 4])
    assert (y.tolist(), z.tolist()) == ([-2, -1, 0, 4], [-6, -3, 0, 4])


def test_random_ops_draw_anew_on_each_call_and_repeat_after_a_reset():
    text = "g (float[N] x) => (float[N] y) { y = RandomNormalLike<seed = 4.0, mean = 9.0>(x) }"
    model, x = vk.onnx.load(parsed(text)), np.zeros(4096, np.float32)
    first, second = (model(x)[0].numpy() for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((9, 1), abs=0.1)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    model.reset()
    np.testing.assert_array_equal(model(x)[0].numpy(), first)


def test_inputs_go_by_name_and_outputs_stop_early():
    x, shift = floats(2, 4), floats(2, 3)
    whole, part = vk.onnx.load(layers()), vk.onnx.load(layers(), outputs=["product"])
    assert part.outputs == {"product": vk.Spec((1, 3), "float32")}
    (product,) = part(x=x)
    np.testing.assert_allclose(product.numpy(), x @ floats(4, 3), atol=1e-6)
    assert whole(shift=shift, x=x)[0].tolist() == vk.relu(product + shift).tolist()
    with pytest.raises(vk.ArgumentError, match=r"no tensor 'prodcut'.*product"):
        vk.onnx.load(layers(), outputs=["prodcut"])


def scale(x, by, unit):
    return x * by * {"m": 1, "km": 1000}[unit]


def test_missing_ops_are_named_and_can_be_supplied_or_avoided():
    with pytest.raises(vk.ModelError, match=r"lacks: own.Other, own.Scale; .*outputs=\['early'\]"):
        vk.onnx.load(parsed(STRANGE))
    model = vk.onnx.load(parsed(STRANGE), outputs=["scaled"], ops={"own.Scale": scale})
    for each in model, pickle.loads(pickle.dumps(model)):
        assert each([1.0, 2.0])[0].tolist() == [-3, -6]


def test_a_supplied_op_replaces_ours():
    model = vk.onnx.load(layers(), ops={"Relu": lambda x: vk.full_like(x, 7)})
    assert model(floats(1, 4), floats(1, 3))[0].tolist() == [[7, 7, 7]]
    noise = parsed("g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }")
    assert vk.onnx.load(noise, ops={"RandomNormalLike": lambda x: -x})([1.0, 2])[0].tolist() == [
        -1,
        -2,
    ]


def test_a_model_runs_inside_compile_and_validate():
    model, x, shift = vk.onnx.load(layers()), floats(2, 4), floats(2, 3)
    doubled = vk.compile(lambda x, shift: model(x, shift)[0] * 2)
    assert doubled(x, shift).tolist() == (model(x, shift)[0] * 2).tolist()
    assert vk.validate(model, x, shift).output == (vk.Spec((2, 3), "float32"),)


def test_a_pickle_holds_the_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(layers(), path, save_as_external_data=True, location="weights", size_threshold=0)
    saved = pickle.dumps(vk.onnx.load(path))
    (tmp_path / "weights").unlink()
    assert_as_runtime(layers(), floats(2, 4), floats(2, 3), loaded=pickle.loads(saved))


def test_the_backend_runs_models_and_single_nodes():
    backend, x = vk.onnx.Backend, np.int64([3, -(2**40)])
    assert issubclass(backend, onnx.backend.base.Backend)
    assert [backend.supports_device(name) for name in ("CPU", "CUDA")] == [True, False]
    assert [backend.is_compatible(each) for each in (layers(), parsed(STRANGE))] == [True, False]
    results = backend.run_node(onnx.helper.make_node("Mul", ["x", "two"], ["y"]), [x, np.int64(2)])
    np.testing.assert_array_equal(results["y"], x * 2, strict=True)
    (y,) = backend.run_model(layers(), {"x": floats(2, 4) * 0, "shift": floats(2, 3)})
    np.testing.assert_array_equal(y, np.maximum(floats(2, 3), 0), strict=True)
